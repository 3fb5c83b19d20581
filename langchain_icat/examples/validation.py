"""FORWARDER"""

from langchain_icat.examples.values import MAX_DEPTH as MAX_DEPTH
from langchain_icat.examples.values import MESSAGE_MARK as MESSAGE_MARK
from langchain_icat.examples.values import as_mapping as as_mapping
from langchain_icat.examples.values import json_example as json_example
from langchain_icat.examples.values import with_messages as with_messages
