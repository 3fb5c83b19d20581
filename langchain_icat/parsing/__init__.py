"""Read a model's reply into sub-questions, a rationale and a final answer."""

from langchain_icat.parsing.output_parser import (
    DecompositionOutputParser,
    MissingAnswerError,
    RefusalError,
    TruncatedReplyError,
)

__all__ = [
    "DecompositionOutputParser",
    "MissingAnswerError",
    "RefusalError",
    "TruncatedReplyError",
]
