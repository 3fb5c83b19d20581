"""FORWARDER"""

from langchain_icat.frechet.gaussian import fit_gaussian as fit_gaussian
