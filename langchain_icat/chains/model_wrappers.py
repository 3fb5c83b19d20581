"""FORWARDER"""

from langchain_icat.chains.models import Model as Model
from langchain_icat.chains.models import map_models as map_models
