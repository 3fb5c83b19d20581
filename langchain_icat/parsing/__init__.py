"""Read a model's reply into sub-questions, a rationale and a final answer."""

from langchain_icat.parsing.errors import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.output_parser import DecompositionOutputParser

__all__ = [
    "DecompositionOutputParser",
    "MissingAnswerError",
    "RefusalError",
    "TruncatedReplyError",
]
