"""FORWARDER"""

from langchain_icat.store.connection import ROWS_AT_ONCE as ROWS_AT_ONCE
from langchain_icat.store.connection import Connection as Connection
