"""Compare your own applications, or ways of prompting, on the same cases."""

from langchain_icat.evaluation.comparison import compare, estimate_cost, evaluate

__all__ = ["compare", "estimate_cost", "evaluate"]
