"""FORWARDER"""

from langchain_icat.encoders.transformer import layered_vectors as layered_vectors
