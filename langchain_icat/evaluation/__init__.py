"""Compare your own applications, or ways of prompting, on the same cases.

`compare` makes the trials, scores them and writes the report. `evaluate` builds an application for
each of its methods, and hands those to `compare`.
"""

from langchain_icat.evaluation.comparison import compare
from langchain_icat.evaluation.experiment import estimate_cost, evaluate

__all__ = ["compare", "estimate_cost", "evaluate"]
