"""FORWARDER"""

from langchain_icat.store.folder import open_folder as open_folder
