"""FORWARDER"""

from langchain_icat.chains.prompt import Conversation as Conversation
