"""FORWARDER"""

from langchain_icat.datasets.rows import DataError as DataError
from langchain_icat.datasets.rows import Row as Row
