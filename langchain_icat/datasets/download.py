"""FORWARDER"""

from langchain_icat.datasets.catalog import local_file as local_file
