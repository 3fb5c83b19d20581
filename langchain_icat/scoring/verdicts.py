"""FORWARDER"""

from langchain_icat.scoring.metrics import Scores as Scores
from langchain_icat.scoring.metrics import score as score
