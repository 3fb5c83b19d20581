"""Tell from a message's metadata how the provider ended the reply."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage


class EndingKind(IntEnum):
    """How a reply ended. Where a message's fields disagree, the highest wins."""

    NORMAL = 0
    UNKNOWN = 1
    TOKEN_LIMIT = 2
    CONTEXT_WINDOW = 3
    REFUSAL = 4


class Ending(NamedTuple):
    """How a reply ended, and the provider's own word for it."""

    kind: EndingKind
    reason: str


_REASON_PATHS = (
    ("finish_reason",),  # OpenAI chat, Gemini, Hugging Face and most others
    ("incomplete_details", "reason"),  # OpenAI Responses
    ("stop_reason",),  # Anthropic, Bedrock
    ("stopReason",),  # Bedrock Converse
    ("done_reason",),  # Ollama
    ("normalized_finish_reason",),  # LangChain's own, where a client sets it
)
_UNFINISHED_STATUSES = ("incomplete", "failed", "cancelled", "in_progress", "queued")
_NOT_BLOCKED = (None, 0, "", "BLOCK_REASON_UNSPECIFIED", "BLOCKED_REASON_UNSPECIFIED")

_REASONS = {
    EndingKind.NORMAL: (
        "stop stop_sequence end_turn completed complete eos eos_token "
        "tool_call tool_calls tool_use function_call"
    ),
    EndingKind.TOKEN_LIMIT: "length max_tokens max_output_tokens",
    EndingKind.CONTEXT_WINDOW: "context_exceeded model_context_window_exceeded model_length",
    EndingKind.REFUSAL: (
        "refusal content_filter content_filtered guardrail_intervened safety recitation "
        "blocklist prohibited_content spii language"
    ),
}
_KINDS = {reason: kind for kind, reasons in _REASONS.items() for reason in reasons.split()}


def find_ending(message: BaseMessage) -> Ending:
    """Return how `message` ended. One that gives no reason at all counts as ended normally."""
    return max(
        _endings(message), key=lambda ending: ending.kind, default=Ending(EndingKind.NORMAL, "")
    )


def _endings(message: BaseMessage) -> Iterator[Ending]:
    metadata = message.response_metadata
    if refusal := message.additional_kwargs.get("refusal"):
        yield Ending(EndingKind.REFUSAL, str(refusal))
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict) and "refusal" in (
            block.get("type"),
            _at(block, "value", "type"),
        ):
            words = block.get("refusal") or _at(block, "value", "refusal") or "refusal"
            yield Ending(EndingKind.REFUSAL, str(words))
    if (block_reason := _at(metadata, "prompt_feedback", "block_reason")) not in _NOT_BLOCKED:
        yield Ending(EndingKind.REFUSAL, str(block_reason))
    for path in _REASON_PATHS:
        # vLLM reports the stop string or token itself as stop_reason, next to finish_reason.
        is_secondary = path == ("stop_reason",) and metadata.get("finish_reason")
        if (reason := _at(metadata, *path)) and not is_secondary:
            reason = str(getattr(reason, "name", reason))
            yield Ending(_classify(reason.lower()), reason)
    if metadata.get("status") in _UNFINISHED_STATUSES:
        yield Ending(EndingKind.UNKNOWN, metadata["status"])


def _classify(reason: str) -> EndingKind:
    """Look up a reason, or several run together: merging chunks concatenates their strings."""
    kinds = []
    while reason:
        known = max((word for word in _KINDS if reason.startswith(word)), key=len, default=None)
        if known is None:
            return EndingKind.UNKNOWN
        kinds.append(_KINDS[known])
        reason = reason.removeprefix(known)
    return max(kinds, default=EndingKind.UNKNOWN)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
