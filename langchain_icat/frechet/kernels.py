"""FORWARDER"""

from langchain_icat.frechet.search import best_kernel as best_kernel
