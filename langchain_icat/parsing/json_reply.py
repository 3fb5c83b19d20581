"""Read a reply that is a JSON object, fenced or not, with or without prose around it."""

import json
import re
from typing import Any

from langchain_icat.parsing.cleaning import is_placeholder
from langchain_icat.records import Decomposition, Step

# Keys in order of preference, lower-cased and without separators.
_ANSWER_KEYS = ("finalanswer", "answer")
_RATIONALE_KEYS = ("rationale", "reasoning", "explanation", "solution")
_STEPS_KEYS = ("steps", "subquestions", "decomposition")
_SUB_QUESTION_KEYS = ("question", "subquestion", "q")
_SUB_ANSWER_KEYS = ("answer", "subanswer", "a")

_START = re.compile(r"(?:\[\s*+)?\{\s*+[\"']")
_QUESTION_KEY = re.compile(r"question[\"']\s*+:", re.IGNORECASE)
_LAST_FIELD = re.compile(
    r"""["'](?P<final>final[_ ]?)?answer["']\s*+:\s*+"""
    r"""(?:"(?P<a>[^"\n]*+)"|'(?P<b>[^'\n]*+)'|(?P<c>[-\d.]++))[\s,]*+(?:\}|$)""",
    re.IGNORECASE,
)
# Numbers stay as written: 1.20 is not 1.2, and a long one is not a ValueError.
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)


def read_json_reply(text: str) -> Decomposition | None:
    """Return the parts of the first JSON object in `text`, or `None` if it is not a reply."""
    start = _START.search(text)
    if start is None:
        return None
    try:
        value, _ = _DECODER.raw_decode(text, start.start())
    except (ValueError, RecursionError):
        return _read_malformed(text, start.start())
    fields = {"steps": value} if isinstance(value, list) else value
    entries = _lookup(fields, _STEPS_KEYS)
    entries = entries if isinstance(entries, list) else []
    steps = [
        Step(question=question, answer=_text(_lookup(entry, _SUB_ANSWER_KEYS)) or None)
        for entry in entries
        if isinstance(entry, dict) and (question := _text(_lookup(entry, _SUB_QUESTION_KEYS)))
    ]
    rationale = _lookup(fields, _RATIONALE_KEYS) or entries
    answer = _text(_lookup(fields, _ANSWER_KEYS))
    if not answer and not steps:
        return None
    return Decomposition(
        steps=steps,
        rationale=_text(rationale, separator="\n"),
        answer="" if is_placeholder(answer) else answer,
    )


def _read_malformed(text: str, start: int) -> Decomposition | None:
    """Save the answer from JSON with a bad escape, a stray quote or a trailing comma."""
    has_steps = _QUESTION_KEY.search(text, start)
    for field in _LAST_FIELD.finditer(text, start):
        # Among steps, a plain "answer" may be a sub-answer; an open number may be cut short.
        if (field["final"] or not has_steps) and (not field["c"] or field[0].endswith("}")):
            answer = (field["a"] or field["b"] or field["c"] or "").strip()
            return Decomposition(answer="" if is_placeholder(answer) else answer)
    return Decomposition() if has_steps else None


def _lookup(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    by_plain_key = {re.sub(r"[-_ ]", "", key.lower()): value for key, value in fields.items()}
    return next((by_plain_key[key] for key in keys if key in by_plain_key), None)


def _text(value: Any, separator: str = ", ") -> str:
    if isinstance(value, list):
        return separator.join(item.strip() for item in value if isinstance(item, str))
    if isinstance(value, bool):
        return json.dumps(value)
    return value.strip() if isinstance(value, str) else ""
