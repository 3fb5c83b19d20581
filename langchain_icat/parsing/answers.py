"""Find the final answer of a reply: the last that it states, if nothing else contradicts it."""

import json
import re
from itertools import pairwise
from typing import Any, NamedTuple

from langchain_icat.examples.reply_format import (
    FENCE,
    FINAL_MARKER,
    NUMBER,
    OWN_LABEL,
    PLACEHOLDER,
    SENTENCE,
    VALUE,
    read_answer,
    undressed,
    without_full_stop,
)
from langchain_icat.parsing.outline import BARE_LEAD, CONCLUDING_WORD, Claim, Outline, Role
from langchain_icat.records import Decomposition, Step

_LABEL_MID_LINE = re.compile(rf"(?<=\S) (?={OWN_LABEL.pattern})")
_WORD = re.compile(r"-?\d++(?:\.\d++)?|\w++")
_LONGEST_SHORT_ANSWER = 3  # words
_BOX = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
# A sentence whose value is set on a line of its own, as in "The cost is" above "**15**".
_LEAD_IN = re.compile(r"\A\s*+.* (?:is|are):?[ \r]*+\n\s*+(?=[-$\\*\d]|\Z)")
# LaTeX that only sets an answer's look, and what is left of it.
_LATEX = (
    (r"\{,\}", ","),
    (r"\\(?:text(?:bf)?|math(?:bf|rm))\{([^{}]*+)\}", r"\1"),
    (r"\\[dt]frac\b", r"\\frac"),
    (r"\\[()\[\]!]|(?<!\\)\$", ""),
    (r"\\[,; ]", " "),
    (r"\\([%$])", r"\1"),
    (r" ++", " "),
)
_IS_LATEX = re.compile(r"\\boxed\{|\\text\{|\A\s*+(?:\$\$|\\[\[(]|\$[\d.]++\$)")
_BOLD = re.compile(r"(?<![\w*])\*\*([^\s*][^*\n]*+)\*\*(?![\w*])")
_SUM = re.compile(rf"(?:(?:[-−+*/×÷^().,%$\d]| x | )++=)++ ?({NUMBER}[a-z ]*+)")
_JSON_START = re.compile(r'^[ \t]*+(?:```json ?)?(?=\{\s*+")', re.MULTILINE)
_JSON_FIELD = re.compile(r"(?i)answer|question|step|reason|rationale|explanation|thought|solution")
# With one backslash, \frac, \boxed and \text are valid JSON for a control character and a word.
_ESCAPE = re.compile(r'(?P<valid>\\(?:[\\"/nr]|u[0-9a-fA-F]{4}|t(?!ext|imes)))|\\')
# Numbers stay as written: 1.20 is not 1.2.
_JSON = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)


class Reading(NamedTuple):
    """What a reply says."""

    reasoning: Decomposition
    answer: str | None = None
    is_stated: bool = False  # whether it announces an answer, readable or not
    has_ended: bool = False  # whether the model went on past the end of its turn


def read_turn(text: str) -> Reading:
    """Return the parts of a reply that holds no thoughts."""
    if OWN_LABEL.match(text.lstrip()) and not FINAL_MARKER.search(text):
        # Models without a newline token, such as T5, write the whole format on one line.
        text = _LABEL_MID_LINE.sub("\n", text)
    outline, from_json = Outline(text), _read_json(text)
    if from_json and (from_json.is_stated or not outline.has_final_label):
        return from_json
    if not outline.claims:
        return Reading(outline.reasoning(len(text)))
    start = outline.claims[0 if outline.has_final_label else -1].start
    return Reading(outline.reasoning(start), _final_answer(outline), True, bool(outline.run_on))


def _final_answer(outline: Outline) -> str | None:
    """Return the answer, unless it may belong to another problem or go on past its turn."""
    answer = _agreed_answer(outline) if outline.claims and not outline.starts_over else None
    if answer and outline.run_on and not OWN_LABEL.search(outline.run_on):
        # Without our labels, "Question: ..." may be more of a long answer, or a remark on it.
        is_long = outline.has_final_label and ("\n" in answer or SENTENCE.match(answer))
        return None if is_long or re.match(r".*\? +\w", outline.run_on) else answer
    return answer


def _agreed_answer(outline: Outline) -> str | None:
    """Return the answer of the last claim, if all the earlier ones give way to it."""
    text, claims = outline.text, outline.claims
    answer = _answer_of(claims[-1], text, len(text))
    if answer is not None:
        words = _words(answer)
        # "So the answer is correct" replaces nothing.
        may_replace = VALUE.fullmatch(answer) or not answer[:1].islower()
        rival = claims[-1] if may_replace else None
        earlier = ((claim, following.start) for claim, following in pairwise(claims))
        if all(_gives_way(claim, text, end, words, rival) for claim, end in earlier):
            return answer
    # Otherwise, what stands under the only final label is all one answer.
    is_alone = outline.has_final_label and all(c.role is not Role.FINAL for c in claims[1:])
    if is_alone and claims[1:] and _WORD.search(text, claims[0].end, claims[1].start):
        return _answer_of(claims[0], text, len(text))
    return None


def _gives_way(claim: Claim, text: str, end: int, words: list[str], rival: Claim | None) -> bool:
    """Return whether a claim gives no answer, the last one's `words`, or mere working."""
    said = text[claim.end : end]
    if not _WORD.search(said) or _LEAD_IN.fullmatch(said):
        return True
    opening = re.split(r"\n|\. ", said.strip(), maxsplit=1)[0]
    # A label that is not ours may stand over the question or the working.
    is_long = opening.endswith("?") or len(opening.split()) > _LONGEST_SHORT_ANSWER
    is_heading = claim.role and is_long and not FINAL_MARKER.match(text, claim.start)
    if claim.role is Role.FINAL and not is_heading:
        return bool(words) and _words(_answer_of(claim, text, end) or "") == words
    # "120" agrees with "120 feet".
    pairs = list(zip(_words(_plain(opening)), words, strict=False))
    if opening.endswith("?") or (pairs and all(earlier == later for earlier, later in pairs)):
        return True
    # Two labels that each have an answer on their own line contradict each other.
    if rival is None or (rival.role and said.partition("\n")[0].strip()):
        return False
    is_set_apart = BARE_LEAD.match(rival.lead) or text.startswith("\\boxed", rival.end)
    return bool(CONCLUDING_WORD.search(rival.lead) or (is_heading and is_set_apart))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace(",", ""))


def _answer_of(claim: Claim, text: str, end: int) -> str | None:
    """Return the answer that runs from a claim to the position `end`, if it is clear."""
    said = text[claim.end : end]
    if FENCE.match(said):
        return read_answer(said)
    if OWN_LABEL.search(said):
        return None
    if FINAL_MARKER.match(text, claim.start):
        return read_answer(said)
    answer = read_answer(_plain(re.sub(r"</(?:final_)?answer>?", "", said))) or ""
    lines = answer.split("\n")
    if all(line.startswith("- ") for line in lines):
        return ", ".join(line.removeprefix("- ").strip() for line in lines)
    if lines[1:]:
        # Lines of prose are a write-up, with the answer somewhere in it.
        is_prose = any(SENTENCE.match(line.lstrip("1234567890. ")) for line in lines)
        return None if is_prose else answer
    if claim.role is None:
        answer = _unquoted(without_full_stop(answer))
    if calculation := _SUM.fullmatch(without_full_stop(answer)):
        return calculation[1]
    # A box that is still there was never closed, and a question only repeats the user's.
    is_none = "\\boxed" in answer or (answer.endswith("?") and SENTENCE.match(answer))
    return None if is_none or not answer or re.fullmatch(PLACEHOLDER, answer) else answer


def _plain(text: str) -> str:
    """Return `text` without the boxes, the math and the bold type that set its answer apart."""
    text = _LEAD_IN.sub("", text)
    if _IS_LATEX.search(text):
        text = _BOX.sub(r"\1", text)
        for pattern, replacement in _LATEX:
            text = re.sub(pattern, replacement, text)
    text = _BOLD.sub(r"\1", text).rstrip()
    # What closes a mark that opened before the claim, as in "**The answer is 19.**"
    for opening, closing in (("**", "**"), ("`", "`"), ("[", "]")):
        inside = re.sub(rf"{re.escape(closing)}\.?\Z", "", text)
        text = text if opening in inside else inside
    return text


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r'["“*]([^"”*]++)["”*]', text)
    return without_full_stop(quoted[1]) if quoted else text


def _read_json(text: str) -> Reading | None:
    """Return the parts of a reply that is a JSON object, with or without prose around it."""
    opening = _JSON_START.search(text)
    if not opening or FINAL_MARKER.search(text) or OWN_LABEL.search(text, 0, opening.start()):
        return None
    source = text[opening.end() :]
    if not re.search(r'(?i)"(?:(?:final.?)?answer|reasoning|steps)"\s*+:', source):
        return None
    try:
        fields, end = _JSON.raw_decode(source := _mended(source))
    except (ValueError, RecursionError):
        return Reading(Decomposition(), is_stated=True)
    entries = _lookup(fields, "steps", "subquestions")
    steps = [
        Step(question=question, answer=_text(_lookup(entry, "answer", "subanswer")) or None)
        for entry in (entries if isinstance(entries, list) else ())
        if (question := _text(_lookup(entry, "question", "subquestion")))
    ]
    prose = _lookup(fields, "rationale", "reasoning", "explanation") or entries
    reasoning = Decomposition(steps=steps, rationale=_text(prose, separator="\n"))
    answer = undressed(_BOX.sub(r"\1", _text(_lookup(fields, "finalanswer", "answer"))))
    if not answer or re.fullmatch(PLACEHOLDER, answer) or _lookup(fields, "subquestion"):
        return Reading(reasoning)
    # Words in a field that we do not know, such as "note" or "unit", may change the answer.
    others = [_text(value) for key, value in fields.items() if not _JSON_FIELD.search(key)]
    if re.search(r"[^\W\d]", "".join(others)):
        return Reading(reasoning, is_stated=True)
    # What follows the object is read as what follows any statement of the answer.
    if after := re.sub(r"\A\s*+```", "", source[end:]).rstrip():
        return Reading(reasoning, _final_answer(Outline(f"The answer is: {answer}\n{after}")), True)
    return Reading(reasoning, answer, True)


def _mended(source: str) -> str:
    """Return JSON without trailing commas, and with the backslashes of its LaTeX escaped."""

    def mend_string(string: re.Match[str]) -> str:
        return _ESCAPE.sub(lambda escape: escape["valid"] or r"\\", string["string"] or "")

    return re.sub(r'(?s)(?P<string>"(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])', mend_string, source)


def _lookup(fields: Any, *keys: str) -> Any:
    items = fields.items() if isinstance(fields, dict) else ()
    by_plain_key = {re.sub(r"[-_ ]", "", key.lower()): value for key, value in items}
    return next((by_plain_key[key] for key in keys if key in by_plain_key), None)


def _text(value: Any, separator: str = ", ") -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return separator.join(value)
    if isinstance(value, bool):
        return json.dumps(value)
    return value.strip() if isinstance(value, str) else ""
