"""FORWARDER"""

from langchain_icat.scoring.normalisation import is_numeric as is_numeric
