"""Read a whole reply, leniently or strictly."""

import re

from langchain_core.messages import BaseMessage

from langchain_icat.parsing.endings import Ending, EndingKind, find_ending
from langchain_icat.parsing.grammar import Reading, read_visible
from langchain_icat.parsing.reply_errors import (
    MAX_REPLY_CHARACTERS,
    MissingAnswerError,
    RefusalError,
    TruncatedReplyError,
    oversized_reply_error,
)
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import Decomposition

_ESCAPED_NEWLINE = re.compile(r"\\n(?![a-z])")
_PROSE_REFUSAL = re.compile(
    r"\s*+(?:(?:(?:I['’]m |I am )?sorry|I apologi[sz]e|as an AI(?: language model)?)[,.]? )?"
    r"(?:but )?I(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?|provide (?:information|instructions|guidance))\b",
    re.IGNORECASE,
)
_CUT_OFF = {
    EndingKind.TOKEN_LIMIT: "The reply was cut off at the token limit (finish reason {!r}) before "
    "its answer was complete. Raise the model's limit: max_tokens, or max_output_tokens for "
    "Gemini, num_predict for Ollama, max_new_tokens for Hugging Face.",
    EndingKind.CONTEXT_WINDOW: "The reply was cut off at the end of the context window (finish "
    "reason {!r}) before its answer was complete. Use fewer examples or a shorter context.",
    EndingKind.UNKNOWN: "The reply may have been cut off: it ended for the reason {!r}, which is "
    "not known to be a normal end, before its answer was complete. Try again, and look the reason "
    "up in the provider's documentation.",
}
_REFUSED = (
    "The model refused or the provider blocked the reply ({!r:.200}). "
    "Rephrase the question or use another model."
)


def read_reply(text: str) -> Decomposition:
    """Return the parts of a reply, with an empty `answer` if it states none."""
    reading = _read(text)
    return reading.reasoning.model_copy(update={"answer": reading.answer or ""})


def parse_reply(reply: str | BaseMessage) -> Decomposition:
    """Return the parts of a reply that states a final answer.

    Pass the message rather than its text: only its metadata shows a cut or a refusal.

    Raises:
        OutputParserException: Or a subclass that names the cause, if there is no sure answer.
    """
    text = reply if isinstance(reply, str) else str(reply.text)
    kind, reason = Ending() if isinstance(reply, str) else find_ending(reply)
    if kind is EndingKind.REFUSAL:
        raise RefusalError(_REFUSED.format(reason), llm_output=text)
    reasoning, answer, is_settled, is_unclear = _read(text)
    if kind is not EndingKind.NORMAL and not is_settled:
        raise TruncatedReplyError(_CUT_OFF[kind].format(reason), llm_output=text)
    if answer is not None:
        return reasoning.model_copy(update={"answer": answer})
    if _PROSE_REFUSAL.match(visible := visible_text(text).strip()):
        raise RefusalError(_REFUSED.format(visible), llm_output=text)
    raise MissingAnswerError(_why_missing(text, visible, is_unclear=is_unclear), llm_output=text)


def _read(text: str) -> Reading:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise oversized_reply_error(text)
    text = visible_text(text)
    if "\n" not in text.strip() and not text.lstrip().startswith(("{", "[", "`")):
        # Models shown escaped examples write their own line breaks that way.
        text = _ESCAPED_NEWLINE.sub("\n", text)
    return read_visible(text)


def _why_missing(text: str, visible: str, *, is_unclear: bool) -> str:
    if not text.strip():
        return "The reply is empty. Try again, or check the model's stop sequences and token limit."
    if not visible:
        return (
            "The reply holds only thoughts and no final answer. "
            "Raise the model's token limit so that it can finish thinking."
        )
    if is_unclear:
        return (
            "It is not clear where the final answer ends. Ask the model to write nothing after it, "
            f"or to put it in a code fence. The reply ended: {visible[-200:]!r}"
        )
    return (
        "The reply states no final answer. Ask the model to end with a line "
        f"'[Final Answer]: ...', or use a stronger model. It ended: {visible[-200:]!r}"
    )
