"""FORWARDER"""

from langchain_icat.datasets.rows import column_name as column_name
