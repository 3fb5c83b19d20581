"""FORWARDER"""

from langchain_icat.chains.chain import create_icat_chain as create_icat_chain
from langchain_icat.chains.models import prepare_model as prepare_model
