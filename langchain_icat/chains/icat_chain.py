"""FORWARDER"""

from langchain_icat.chains.chain import ICATChain as ICATChain
