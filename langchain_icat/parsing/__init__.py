"""Read a model's reply into sub-questions, a rationale and a final answer."""

from langchain_icat.parsing.errors import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.output_parser import DecompositionOutputParser
from langchain_icat.parsing.reading import parse_reply, read_reply
from langchain_icat.parsing.streaming import ReplyStream
from langchain_icat.parsing.thoughts import visible_text

__all__ = [
    "DecompositionOutputParser",
    "MissingAnswerError",
    "RefusalError",
    "ReplyStream",
    "TruncatedReplyError",
    "parse_reply",
    "read_reply",
    "visible_text",
]
