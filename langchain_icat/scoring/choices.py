"""FORWARDER"""

from langchain_icat.scoring.matching import picked_choice as picked_choice
from langchain_icat.scoring.matching import picked_letter as picked_letter
