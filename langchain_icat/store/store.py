"""FORWARDER"""

from langchain_icat.store.chroma import ChromaExampleStore as ChromaExampleStore
from langchain_icat.store.example_store import ExampleStore as ExampleStore
