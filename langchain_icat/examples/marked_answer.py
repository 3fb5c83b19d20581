"""FORWARDER"""

from langchain_icat.examples.reply_format import FINAL_MARKER as FINAL_MARKER
