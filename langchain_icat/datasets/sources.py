"""FORWARDER"""

from langchain_icat.datasets.loading import Source as Source
from langchain_icat.datasets.loading import open_source as open_source
