"""Compare prompting methods on a public set or on your own questions."""

from langchain_icat.evaluation.evaluate_methods import estimate_cost, evaluate

__all__ = ["estimate_cost", "evaluate"]
