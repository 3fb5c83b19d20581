"""Examples and evaluation questions, from public data sets and from users' own files."""

from langchain_icat.datasets.export import write_examples
from langchain_icat.datasets.loading import load_examples, load_questions
from langchain_icat.datasets.questions import EvaluationQuestion, Passage
from langchain_icat.datasets.ranking import rank_transfer_sets
from langchain_icat.datasets.rows import DataError

__all__ = [
    "DataError",
    "EvaluationQuestion",
    "Passage",
    "load_examples",
    "load_questions",
    "rank_transfer_sets",
    "write_examples",
]
