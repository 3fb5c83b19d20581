"""FORWARDER"""

from langchain_icat.parsing.output_parser import ReplyStream as ReplyStream
