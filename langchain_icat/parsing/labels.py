"""FORWARDER"""

from langchain_icat.parsing.outline import Role as Role
from langchain_icat.parsing.outline import find_label as find_label
