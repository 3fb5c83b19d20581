"""What a model's message says, without its thoughts, and how the provider ended it."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, BaseMessageChunk

from langchain_icat.parsing.answer_text import QUOTATION

_THINK = r"(?i:(?:\w++:)?think|thinking|thought|scratchpad)"
_THOUGHT_TAGS = (
    (rf"<{_THINK}>", rf"</{_THINK}>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>final.{0,20}?<\|message\|>"),  # gpt-oss
    (r"\Aanalysis(?=[^\W_]|[\[…])", "assistantfinal"),  # gpt-oss without its special tokens
    (r"\A<reasoning>", "</reasoning>"),  # gpt-oss on Bedrock
)
_THOUGHT_START, THOUGHT_END = ("|".join(tags) for tags in zip(*_THOUGHT_TAGS, strict=True))
# A tag in the middle of a sentence, as in "wrap it in <think> and </think>", is only spoken of.
_THOUGHT = re.compile(
    rf"{QUOTATION}|\w [`'\"]?(?:{_THOUGHT_START}).*+"
    rf"|(?P<thought>(?:{_THOUGHT_START})(?s:.*?)(?:{THOUGHT_END}|\Z))|(?P<unopened>{THOUGHT_END})"
)
# Tokenizers set most control tokens between bars. Within a line, </s> is HTML.
_SPECIAL_TOKEN = (
    r"[<\[][|｜]/?[A-Za-z][\w▁:-]{1,40}+[|｜][>\]]|<\|\w{2,40}+>|<\w{2,40}+\|>|<(?:start|end)_of_\w++>"
    r"|<(?:\w++:)?(?i:bos|eo[sdmt]|pad)(?:_TOKEN)?>|\[(?:EOS|PAD|/?INST)\]"
    r"|<(?:SPECIAL|extra_id)_\d++>|\[e~\["  # Nemotron and T5; MiniMax
    r"|</s>(?= ?(?:<s>|<pad>|</s>|[\r\n]|\Z))"
)
_TOKEN = re.compile(rf"(?P<token>{_SPECIAL_TOKEN})|{QUOTATION}")
_ENDS_TURN = re.compile(
    r"(?i)turn|im_|eo[sdmt]|text|sentence|user|assistant|header|inst|\bend\b|</s>|_\d++>|e~"
)
_SPOKEN_OF = re.compile(rf"[ `'\"](?:{_SPECIAL_TOKEN})(?: [a-z]|[`'\".,])")


def reply_text(message: BaseMessage) -> str:
    """Return a message's text blocks as paragraphs, without thought blocks or commentary."""
    if isinstance(message.content, str):
        return message.content
    text, commentary, was_cited = "", "", False
    is_chunk = isinstance(message, BaseMessageChunk)
    for piece in message.content:
        block: dict[str, Any] = {"type": "text", "text": piece} if isinstance(piece, str) else piece
        said = block.get("text", "") if block.get("type") == "text" else ""
        if "commentary" in (block.get("phase"), _at(block, "extras", "phase")):
            commentary = said
        elif said:
            # Anthropic starts a block in mid-sentence for each passage that it cites, and a
            # stream leaves the pieces of a block apart unless they have an index.
            is_cited = bool(block.get("citations") or block.get("annotations"))
            is_piece = block is not piece or (is_chunk and "index" not in block)
            is_joined = is_cited or was_cited or is_piece or not text[-1:].strip()
            text += said if is_joined or said[0].isspace() else f"\n\n{said}"
            was_cited = is_cited
    # OpenAI's models may give the whole reply as commentary, and then only repeat its answer.
    repeats = commentary.rstrip(" .\n").endswith("[Final Answer]: " + text.strip(" .*\n"))
    return commentary if repeats else text


def visible_text(text: str) -> str:
    """Return the model's own turn in `text`, without its thoughts and its special tokens.

    A thought is a `<think>` block, all that precedes a `</think>` which nothing opened (some chat
    templates put the opening tag in the prompt), or all that follows a `<think>` left open.
    """
    return split_turn(text)[0]


def split_turn(text: str) -> tuple[str, bool]:
    """Return `visible_text`, and whether a token ended the turn."""
    ends = [found.end() for found in _THOUGHT.finditer(text) if found["unopened"]]
    spoken = _THOUGHT.sub(lambda f: "" if f["thought"] else f[0], text[max(ends, default=0) :])
    text = text if spoken == text else spoken.lstrip()
    parts: list[str] = []
    start = 0
    for found in _TOKEN.finditer(text):
        ends_turn = _ENDS_TURN.search(found["token"] or "")
        if not found["token"] or (ends_turn and _SPOKEN_OF.match(text, found.start() - 1)):
            continue
        if (before := text[start : found.start()]).strip() or parts:
            parts.append(before)
        if ends_turn and parts:
            return "".join(parts), True
        start = found.end()
    return "".join([*parts, text[start:]]), False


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
_UNFINISHED = ("incomplete", "failed", "cancelled", "in_progress", "queued")


def find_ending(message: BaseMessage) -> Ending:
    """Return how `message` ended. One that gives no reason at all counts as ended normally."""
    metadata = message.response_metadata
    blocks = message.content if isinstance(message.content, list) else []
    refusals = [_at(e, "refusal") or _at(e, "value", "refusal") for e in blocks]
    refusals += [message.additional_kwargs.get("refusal")]
    refusals += [_at(metadata, "prompt_feedback", "block_reason")]
    if refusal := next((e for e in refusals if e and "REASON_UNSPECIFIED" not in str(e)), None):
        return Ending(EndingKind.REFUSAL, str(refusal))
    incomplete = _at(metadata, "incomplete_details", "reason")  # OpenAI's Responses API
    if incomplete or metadata.get("status") in _UNFINISHED:
        return _classified(incomplete or metadata["status"])
    # LangChain's "other" says only that it does not know the provider's word.
    reasons = (_own_reason(metadata), metadata.get("normalized_finish_reason"))
    endings = [_classified(reason) for reason in reasons if reason]
    return max(endings, key=lambda ending: ending.kind, default=Ending())


def _own_reason(value: Any, depth: int = 3) -> Any:
    """Return the provider's reason, also where it is nested, as in `choices[0].finish_reason`."""
    fields = value[0] if isinstance(value, list) and value else value
    if not (depth and isinstance(fields, Mapping)):
        return None
    nested = (_own_reason(field, depth - 1) for field in fields.values())
    return next(filter(None, [*map(fields.get, _REASON_KEYS), *nested]), None)


def _classified(reason: Any) -> Ending:
    # Merging chunks runs their reasons together, as in "stopstop".
    word = re.sub(r"^(.+?)\1+$", r"\1", str(getattr(reason, "name", reason)))
    return Ending(_KINDS.get(word.lower(), EndingKind.UNKNOWN), word)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
