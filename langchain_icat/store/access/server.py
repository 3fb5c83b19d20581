"""FORWARDER"""

from langchain_icat.store.connection import is_address as is_address
from langchain_icat.store.connection import without_password as without_password
from langchain_icat.store.server import Server as connect  # noqa: F401
