"""FORWARDER"""

from langchain_icat.parsing.messages import EndingKind as EndingKind
from langchain_icat.parsing.messages import find_ending as find_ending
