"""FORWARDER"""

from langchain_icat.store.connection import MissingCollectionError as MissingCollectionError
from langchain_icat.store.connection import QuotaExceededError as QuotaExceededError
