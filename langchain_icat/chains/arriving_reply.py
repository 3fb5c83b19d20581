"""FORWARDER"""

from langchain_icat.chains.models import token_usage as token_usage
from langchain_icat.chains.plan import ArrivingReply as ArrivingReply
