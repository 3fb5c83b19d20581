"""FORWARDER"""

from langchain_icat.chains.prompt import Template as Template
