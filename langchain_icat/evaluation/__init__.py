"""Compare your own applications, or ways of prompting, on the same cases.

`compare` gets its contestants from `apps/`, and `evaluate` from `methods/`. Both hand them to
`runner`, which makes the trials, has them judged, and writes the summary and the report.
"""

from langchain_icat.evaluation.compare_apps import compare
from langchain_icat.evaluation.evaluate_methods import estimate_cost, evaluate

__all__ = ["compare", "estimate_cost", "evaluate"]
