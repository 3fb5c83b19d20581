"""FORWARDER"""

from langchain_icat.frechet.gaussian import centre as centre
from langchain_icat.frechet.gaussian import frechet_term_distance as frechet_term_distance
from langchain_icat.frechet.gaussian import token_matrix as token_matrix
