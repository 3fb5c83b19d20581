"""FORWARDER"""

from langchain_icat.datasets.rows import written_value as written_value
