"""FORWARDER"""

from langchain_icat.parsing.output_parser import parse_reply as parse_reply
from langchain_icat.parsing.output_parser import read_reply as read_reply
