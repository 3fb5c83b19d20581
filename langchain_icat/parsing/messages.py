"""What a model's message says, without its thoughts, and how the provider ended it."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, BaseMessageChunk

from langchain_icat.examples.reply_format import FENCE, SPECIAL_TOKEN, THOUGHT_END, THOUGHT_START

# In a fence under one of our labels, any tag or token is text.
_QUOTATION = rf"(?:(?m:^)\[Final Answer\]:|\A\[Rationale\]:(?=\n```)){FENCE.pattern}"
_THOUGHT = re.compile(
    rf"(?P<thought>(?:{THOUGHT_START})(?s:.*?)(?:{THOUGHT_END}|(?P<open>\Z)))"
    rf"|(?P<unopened>{THOUGHT_END})|{_QUOTATION}"
)
_TOKEN = re.compile(rf"(?P<token>{SPECIAL_TOKEN})|{_QUOTATION}")
_ENDS_TURN = re.compile(
    r"(?i)turn|im_|eo[sdmt]|text|sentence|user|assistant|header|inst|\bend\b|</s>"
)
# As in "the <eos> token ends it".
_SPOKEN_OF = re.compile(rf"[ `'\"](?:{SPECIAL_TOKEN})(?: [a-z]|[`'\".,])")


class TextBlocks:
    """Picks the reply's text out of a message, or out of its chunks one after another."""

    def __init__(self) -> None:
        # The pieces of a streamed block share an index, and only the first has all its fields.
        self._blocks: dict[Any, dict[str, Any]] = {}
        self._last: tuple[dict[str, Any], str] | None = None

    def read(self, message: BaseMessage) -> str:
        """Return the text that `message` adds to the reply."""
        parts = []
        for piece in [message.content] if isinstance(message.content, str) else message.content:
            if isinstance(piece, str):
                parts.append(piece)
            elif piece.get("type") == "text":
                unnumbered = piece.get("id") if isinstance(message, BaseMessageChunk) else object()
                block = self._blocks.setdefault(piece.get("index", unnumbered), {})
                block.update(piece.get("extras") or {}, **piece)
                if piece.get("text") and block.get("phase") != "commentary":
                    parts += [self._gap_before(block, piece["text"]), piece["text"]]
        return "".join(parts)

    def _gap_before(self, block: dict[str, Any], text: str) -> str:
        (last, last_text), self._last = self._last or (block, ""), (block, text)
        # Anthropic starts a block in mid-sentence for each passage that it cites.
        is_cited = any(each.get("citations") or each.get("annotations") for each in (last, block))
        is_apart = last_text[-1:].isspace() or text[0].isspace()
        return "" if last is block or is_cited or is_apart else "\n\n"


def reply_text(message: BaseMessage) -> str:
    """Return a message's text blocks as paragraphs, without thought blocks or commentary."""
    return TextBlocks().read(message)


def visible_text(text: str) -> str:
    """Return the model's own turn in `text`, without its thoughts and its special tokens.

    A thought is a `<think>` block, all that precedes a `</think>` which nothing opened (some chat
    templates put the opening tag in the prompt), or all that follows a `<think>` left open.
    """
    return split_turn(text)[0]


def split_turn(text: str) -> tuple[str, bool]:
    """Return `visible_text`, and whether a token ended the turn."""
    text = _without_thoughts(text)
    parts: list[str] = []
    start = 0
    for found in _TOKEN.finditer(text):
        if not (token := found["token"]):
            continue
        ends_turn = _ENDS_TURN.search(token)
        if ends_turn and _SPOKEN_OF.match(text, found.start() - 1):
            continue
        before = text[start : found.start()]
        if parts or before.strip():
            parts.append(before)
        if ends_turn and parts:
            return "".join(parts), True
        start = found.end()
    return "".join([*parts, text[start:]]), False


def _without_thoughts(text: str) -> str:
    parts: list[str] = []
    start = 0
    for found in _THOUGHT.finditer(text):
        if found["open"] is not None and "answer" in _line_before(found).lower():
            break  # As in "Answer: use <think> tags".
        if found["thought"]:
            parts.append(text[start : found.start()])
        elif found["unopened"]:
            parts.clear()
        else:
            continue
        start = found.end()
    return "".join([*parts, text[start:]]).lstrip() if start else text


def _line_before(found: re.Match[str]) -> str:
    return found.string[: found.start()].rpartition("\n")[2].rpartition(">")[2]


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
