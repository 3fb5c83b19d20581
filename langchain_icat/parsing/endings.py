"""Tell from a message's metadata how the provider ended the reply."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage


class EndingKind(IntEnum):
    """How a reply ended. Where a message's fields disagree, the highest wins."""

    UNKNOWN = 0
    NORMAL = 1
    TOKEN_LIMIT = 2
    CONTEXT_WINDOW = 3
    REFUSAL = 4


class Ending(NamedTuple):
    """How a reply ended, and the provider's own word for it."""

    kind: EndingKind = EndingKind.NORMAL
    reason: str = ""


# The first that is set counts: beside finish_reason, vLLM's stop_reason is the stop token itself.
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "completionReason")
_REASONS = {
    EndingKind.NORMAL: "stop stop_sequence stop_token stop_criteria_met end end_turn end_of_turn "
    "endoftext eos eos_token eosfound stopstringfound completed complete finish finished normal "
    "tool_call tool_calls tool_use function_call",
    EndingKind.TOKEN_LIMIT: "length max_tokens max_output_tokens max_new_tokens token_limit",
    EndingKind.CONTEXT_WINDOW: "context_exceeded model_context_window_exceeded model_length",
    EndingKind.REFUSAL: "refusal content_filter content_filtered guardrail_intervened safety "
    "recitation blocklist prohibited_content spii language",
}
_KINDS = {reason: kind for kind, reasons in _REASONS.items() for reason in reasons.split()}
_KNOWN = re.compile("|".join(sorted(_KINDS, key=len, reverse=True)))
_UNFINISHED = ("incomplete", "failed", "cancelled", "in_progress", "queued")
_NOT_BLOCKED = (None, 0, "", "BLOCK_REASON_UNSPECIFIED", "BLOCKED_REASON_UNSPECIFIED")


def find_ending(message: BaseMessage) -> Ending:
    """Return how `message` ended. One that gives no reason at all counts as ended normally."""
    for refusal in filter(None, _refusals(message)):
        return Ending(EndingKind.REFUSAL, str(refusal))
    metadata = message.response_metadata
    incomplete = _at(metadata, "incomplete_details", "reason")  # OpenAI's Responses API
    if incomplete or metadata.get("status") in _UNFINISHED:
        return _classified(incomplete or metadata["status"])
    # LangChain's "other" says only that it does not know the provider's word.
    reasons = (_own_reason(metadata), metadata.get("normalized_finish_reason"))
    endings = [_classified(reason) for reason in reasons if reason]
    return max(endings, key=lambda ending: ending.kind, default=Ending())


def _refusals(message: BaseMessage) -> Iterator[Any]:
    yield message.additional_kwargs.get("refusal")
    for block in message.content if isinstance(message.content, list) else ():
        if "refusal" in (_at(block, "type"), _at(block, "value", "type")):
            yield _at(block, "refusal") or _at(block, "value", "refusal") or "refusal"
    blocked = _at(message.response_metadata, "prompt_feedback", "block_reason")
    yield blocked not in _NOT_BLOCKED and blocked


def _own_reason(value: Any, depth: int = 3) -> Any:
    """Return the provider's reason, also where it is nested, as in `choices[0].finish_reason`."""
    fields = value[0] if isinstance(value, list) and value else value
    if not (depth and isinstance(fields, Mapping)):
        return None
    nested = (_own_reason(field, depth - 1) for field in fields.values())
    return next(filter(None, [*map(fields.get, _REASON_KEYS), *nested]), None)


def _classified(reason: Any) -> Ending:
    word = str(getattr(reason, "name", reason))
    # Merging chunks runs their reasons together, as in "stopstop".
    known = [] if _KNOWN.sub("", word.lower()) else _KNOWN.findall(word.lower())
    return Ending(max((_KINDS[each] for each in known), default=EndingKind.UNKNOWN), word)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
