"""Why a reply gave no answer. Each error carries the raw reply as `llm_output`."""

from langchain_core.exceptions import OutputParserException

MAX_REPLY_CHARACTERS = 1_000_000


class MissingAnswerError(OutputParserException):
    """The model finished without a final answer, or with one whose end is unclear."""


class TruncatedReplyError(OutputParserException):
    """The reply was cut off before its answer was complete."""


class RefusalError(OutputParserException):
    """The model declined to answer, or the provider blocked the reply."""


def oversized_reply_error(text: str) -> OutputParserException:
    """Return the error for a reply past `MAX_REPLY_CHARACTERS`."""
    return OutputParserException(
        f"The reply is longer than the parser's limit of {MAX_REPLY_CHARACTERS:,} characters. "
        "The model is probably looping: set a token limit on it.",
        llm_output=text,
    )
