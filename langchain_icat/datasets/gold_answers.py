"""FORWARDER"""

from langchain_icat.datasets.loading import own_questions as own_questions
