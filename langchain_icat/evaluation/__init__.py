"""Compare your own applications, or ways of prompting, on the same cases."""

from langchain_icat.evaluation.compare_apps import compare
from langchain_icat.evaluation.evaluate_methods import estimate_cost, evaluate

__all__ = ["compare", "estimate_cost", "evaluate"]
