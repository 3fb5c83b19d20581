"""FORWARDER"""

from langchain_icat.parsing.messages import visible_text as visible_text
