"""FORWARDER"""

from langchain_icat.chains.models import generation_settings as generation_settings
from langchain_icat.chains.models import text_pipeline as text_pipeline
