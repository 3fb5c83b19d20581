"""Read a reply that is a JSON object, fenced or not, with or without prose around it."""

import json
import re
from typing import Any, NamedTuple

from langchain_icat.examples.marked_answer import PLACEHOLDER, undressed
from langchain_icat.parsing.latex import boxed_answer
from langchain_icat.parsing.revisions import DOUBT
from langchain_icat.records import Decomposition, Step

_START = re.compile(r"(?:\[\s{0,20}+)?\{\s*+[\"']")
_KNOWN_KEY = re.compile(
    r"""["'](?:(?:final[_ ]?)?answer|rationale|reasoning|steps|(?:sub_?)?questions?)["']\s*+:""",
    re.IGNORECASE,
)
_SIGN_OF_STEPS = re.compile(r"""\[\s*+\{|sub[-_ ]?question["']""", re.IGNORECASE)
_LAST_FIELD = re.compile(
    r"""["'](?P<final>final[_ ]?)?answer["']\s*+:\s*+"""
    r"""(?:"(?P<a>[^"\n]*+)"|'(?P<b>[^'\n]*+)'|(?P<c>[-\d.]++))[\s,]*+(?:\}|```|$)""",
    re.IGNORECASE,
)
# Numbers stay as written: 1.20 is not 1.2, and a long one is not a ValueError.
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)
# With one backslash, \frac, \boxed and \text are valid JSON for a control character and a word.
_LATEX_ESCAPE = re.compile(r"[\f\b]|\t(?=ext|imes|heta|frac)")


class JsonReply(NamedTuple):
    """The parts of a JSON reply, and the indices of the lines that it takes up."""

    result: Decomposition
    lines: range


def read_json_reply(text: str) -> JsonReply | None:
    """Return the first JSON reply in `text` that has an answer which the model does not doubt."""
    chosen, first, last = None, 0, 0
    position, is_doubted = 0, False
    while opening := _START.search(text, position):
        start = opening.start()
        is_doubted |= chosen is not None and bool(DOUBT.search(text[position:start]))
        try:
            value, end = _DECODER.raw_decode(text, start)
            result, position = _read_value(value), end
        except (ValueError, RecursionError):
            result, end = _read_malformed(text, start)
            # Trying again from each later brace would take quadratic time.
            position = len(text)
        if result is not None and (chosen is None or not chosen.answer or is_doubted):
            chosen, first, last, is_doubted = result, start, end, False
    if chosen is None:
        return None
    return JsonReply(chosen, range(text.count("\n", 0, first), text.count("\n", 0, last) + 1))


def _read_value(value: Any) -> Decomposition | None:
    # A list or a sub-question holds steps, unless it only wraps the reply.
    if isinstance(value, list):
        value = value[0] if len(value) == 1 and not _question(value[0]) else {"steps": value}
    if _lookup(value, "subquestion") and not _lookup(value, "finalanswer"):
        value = {"steps": [value]}
    entries = _lookup(value, "steps", "subquestions", "decomposition")
    entries = entries if isinstance(entries, list) else []
    steps = [
        Step(question=question, answer=_text(_lookup(entry, "answer", "subanswer", "a")) or None)
        for entry in entries
        if isinstance(entry, dict) and (question := _question(entry))
    ]
    prose = _lookup(value, "rationale", "reasoning", "explanation", "solution") or entries
    answer = _clean(_text(_lookup(value, "finalanswer", "answer")))
    result = Decomposition(steps=steps, rationale=_text(prose, separator="\n"), answer=answer)
    return None if result == Decomposition() else result


def _read_malformed(text: str, start: int) -> tuple[Decomposition | None, int]:
    """Save the answer from JSON with a bad escape or a stray comma, and say where that ends."""
    has_steps = _SIGN_OF_STEPS.search(text, start)
    for field in _LAST_FIELD.finditer(text, start):
        # Among steps, a plain "answer" may be a sub-answer; an open number may be cut short.
        if (field["final"] or not has_steps) and (not field["c"] or field[0].endswith("}")):
            answer = field["a"] or field["b"] or field["c"] or ""
            return Decomposition(answer=_clean(answer)), field.end()
    is_closed = text.count("{", start) == text.count("}", start)
    end = text.rfind("}") if is_closed else len(text)
    return (Decomposition() if _KNOWN_KEY.search(text, start, end) else None), end


def _clean(answer: str) -> str:
    answer = _LATEX_ESCAPE.sub(lambda control: json.dumps(control[0])[1:-1], answer)
    return "" if re.fullmatch(PLACEHOLDER, answer) else boxed_answer(answer) or undressed(answer)


def _question(fields: dict[str, Any]) -> str:
    return _text(_lookup(fields, "question", "subquestion", "q"))


def _lookup(fields: dict[str, Any], *keys: str) -> Any:
    by_plain_key = {re.sub(r"[-_ ]", "", key.lower()): value for key, value in fields.items()}
    return next((by_plain_key[key] for key in keys if key in by_plain_key), None)


def _text(value: Any, separator: str = ", ") -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return separator.join(map(str.strip, value))
    if isinstance(value, bool):
        return json.dumps(value)
    return value.strip(" \r\n") if isinstance(value, str) else ""
