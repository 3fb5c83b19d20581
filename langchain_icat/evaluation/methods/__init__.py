"""The ways of prompting that `evaluate` compares, and the data that they share."""

from langchain_icat.evaluation.methods.table import METHODS

__all__ = ["METHODS"]
