"""Find where a reply states its final answer. If it does so twice, the two must agree."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from langchain_icat.parsing.answer_text import (
    LEAD_IN,
    NUMBER,
    QUOTATION,
    SENTENCE,
    VALUE,
    exact_answer,
    loose_answer,
)
from langchain_icat.parsing.steps import (
    ANSWER_LABEL,
    COLON,
    END,
    OPEN,
    OWN_LABEL,
    after_label,
    read_steps,
)
from langchain_icat.records import Decomposition, Step

FINAL_MARKER = re.compile(
    r"^[ \t]*+(?:\[Final Answer\]:|\*\*\[Final Answer\](?::\*\*|\*\*:))", re.MULTILINE
)
FINAL_LABEL = (
    rf"{OPEN}(?:step \d[:.] \**+)?(?:final[ _]?answer|最终答案)(?:{END}|\]|\**+ [-–—=] )"
    rf"|^[ \t]*+<(?:final_)?answer>|^#### ?(?={NUMBER}[ \r]*+$)"
)
_PHRASE = (
    r"(?:\b|(?<=\\n))(?:the|my) (?:(?:final |correct )?answer|correct (?:option|choice))"
    r"(?: \([^()\n]{1,30}\)| to (?:the|this|your) question)? (?-i:is)\b"
    # These go on to speak about the answer: "is not 5", "is found by adding".
    r"(?! (?-i:not|also|in|to|\w++(?<=ed|en|nd) (?:by|on|in|to|from|as))\b| ?\})"
    r"(?: therefore| (?:probably|most likely|technically)(?= (?:yes|no)\b))?(?:\**+ ?:)?"
    rf"|\[?final answer{COLON}|<answer>(?! tag)"
)
_MARKER = re.compile(
    rf"(?P<own>(?-i:{FINAL_MARKER.pattern}))|(?P<final>{FINAL_LABEL})|(?P<label>{ANSWER_LABEL})"
    rf"|(?P<phrase>{_PHRASE})|(?P<box>(?=\\boxed\{{(?!\}})|#### ?{NUMBER}\s*+\Z)(?:#### ?)?)",
    re.IGNORECASE | re.MULTILINE,
)
# What a model writes where the answer should be when it repeats its instructions.
_PLACEHOLDER = re.compile(
    r"(?im)\** *+(?:[<\[]?(?:the|your) (?:final )?answer(?: here)?[>\]]?|[.…*_?]{1,9}+)[ \r]*+$"
    r"(?!\s*+(?:[-$\\*\d`]))"
    rf"|\s*+(?:{OWN_LABEL.pattern}|\Z)"
)
# These read the words before a phrase. It must open a clause, unlike "I doubt the answer is 5".
_THEREFORE = r"(?i:\b(?:so|thus|therefore|hence)\b)"
_OPENS_CLAUSE = re.compile(rf"(?i)(?:^|[,;:]|\band|{_THEREFORE})[^\w\"']*+$")
_CONDITION = re.compile(
    r"(?i)\b(?:if|unless|suppose|assuming|otherwise)\b|\b(?:not|least|most|than|over|under)\W*+$"
)
_SENTENCE_BREAK = re.compile(r"(?s).*(?:[.!?][*_\"”]{0,2}(?:\s|$)|\n|\\n(?![a-z]))")
_LONGEST_LEAD = 200  # characters; looking no further back keeps reading linear
_LONGEST_VALUE = 3  # words
_WORD = re.compile(r"-?\d++(?:\.\d++)?|\w++")

_CODE = re.compile(rf"{QUOTATION}|(?m:^) *+```.*+\n(?s:.*?)\n *+```")
# The start of another problem, as a prompt would put it.
_NEXT_PROBLEM = re.compile(r"^(?:#++ |\*\*)?(Question|Q|User|Human|Context)\**+:", re.MULTILINE)

_JSON_START = re.compile(r'^[ \t]*+(?:```json ?)?(?=\{\s*+")', re.MULTILINE)
_JSON_FIELD = re.compile(r"(?i)answer|question|step|reason|rationale|explanation|thought|solution")
# With one backslash, \frac, \boxed and \text are valid JSON for a control character and a word.
_ESCAPE = re.compile(r'(\\(?:[\\"/nr]|u[0-9a-fA-F]{4}|t(?!ext|imes)))|\\')
# Numbers stay as written: 1.20 is not 1.2.
_JSON = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)


class Reading(NamedTuple):
    """What a reply says."""

    reasoning: Decomposition
    answer: str | None = None
    is_stated: bool = False  # whether it announces an answer, readable or not
    has_ended: bool = False  # whether the model went on past the end of its turn


class _Statement(NamedTuple):
    """A label or a phrase that announces the answer."""

    kind: str  # a group of `_MARKER`
    start: int  # where its line or its sentence starts
    end: int  # where the answer starts
    lead: str = ""  # the words before a phrase or a box in its sentence


def read_turn(text: str) -> Reading:
    """Return the parts of a reply that holds no thoughts."""
    if OWN_LABEL.match(text.lstrip()) and not FINAL_MARKER.search(text):
        # Models without a newline token, such as T5, write the whole format on one line.
        text = re.sub(rf"(?<=\S) (?={OWN_LABEL.pattern})", "\n", text)
    return _read_json(text) or _read_text(text)


def _read_text(text: str) -> Reading:
    masked = _CODE.sub(_masked, text)
    found = list(_statements(masked))
    end = _end_of_turn(masked, found)
    text, run_on, found = text[:end], text[end:], [each for each in found if each.start < end]
    # Our marker beats any other final label, which beats the phrases that follow the steps.
    labels = [s for kind in ("own", "final") for s in found if s.kind == kind]
    start = labels[0].start if labels else read_steps(masked[:end])[1]
    says_final = (s for s in found if not labels and "final" in text[s.start : s.end].lower())
    if not (found := [each for each in found if each.start >= start] or [*says_final]):
        return Reading(read_steps(text)[0])
    answer = _agreed_answer(text, found)
    if answer is None and len(labels) == 1 and _words(text[found[0].end : found[-1].start]):
        answer = _answer(text, found[0], end)
    if answer and run_on and not OWN_LABEL.search(run_on):
        # Without our labels, "Question: ..." may be more of a long answer, or a remark on it.
        is_long = labels and (re.search(r"\n|: ", answer) or SENTENCE.match(answer))
        answer = None if is_long or re.match(r".*\? +\w", run_on) else answer
    # In "The answer is \boxed{19}", the phrase is no reasoning.
    closing = next(each for each in found if not _WORD.search(text, each.end, found[-1].start))
    reasoning = read_steps(text[: start if labels else closing.start])[0]
    return Reading(reasoning, answer, is_stated=True, has_ended=bool(run_on))


def _masked(code: re.Match[str]) -> str:
    """Blank out a block of code, unless it holds the reply itself."""
    if code["fence"] is None and "final answer" in code[0].lower():
        return code[0]
    return code[0].partition("`")[0].ljust(len(code[0]), "x")


def _statements(text: str) -> Iterator[_Statement]:
    last = _Statement("", 0, 0)
    for marker in _MARKER.finditer(text):
        kind, (start, end) = marker.lastgroup or "", marker.span()
        if _PLACEHOLDER.match(text, end):
            continue
        if kind not in ("phrase", "box"):
            yield (last := _Statement(kind, start, end))
            continue
        earliest = max(last.end, start - _LONGEST_LEAD)
        before = _SENTENCE_BREAK.match(text, earliest, start)
        lead = text[before.end() if before else earliest : start]
        if last.kind and not before and earliest == last.end:
            # In "Answer: Yes, but on Sundays, the answer is no", the phrase is part of the answer.
            counts = not re.search(r"[\d,(]|\\boxed" if kind == "box" else r"\w{3}", lead)
        else:
            counts = kind == "box" or bool(_OPENS_CLAUSE.search(lead))
        if counts and not _CONDITION.search(lead):
            yield (last := _Statement(kind, start - len(lead), end, lead))


def _end_of_turn(text: str, statements: list[_Statement]) -> int:
    """Return where a model that has begun its reply goes on to invent another problem."""
    # "Context:" may also open a remark, unless a question comes after it.
    last_question = text.rfind("Question:")
    problems = [
        each.start()
        for each in _NEXT_PROBLEM.finditer(text)
        if each[1] != "Context" or each.start() < last_question
    ]
    # Where such a line comes before any answer, the model labels its steps so.
    if problems and statements and statements[0].start < problems[0]:
        return problems[0]
    own = OWN_LABEL.search(text)
    final = (each.start for each in statements if each.kind == "final")
    begun = min([own.start() if own else len(text), *final])
    return next((problem for problem in problems if problem > begun), len(text))


def _agreed_answer(text: str, statements: list[_Statement]) -> str | None:
    """Return the last statement's answer, if each earlier one gives that, or none, or working."""
    last = statements[-1]
    if (answer := _answer(text, last, len(text))) is None:
        return None
    words = _words(answer)
    # "So the answer is correct" replaces nothing.
    may_replace = VALUE.fullmatch(answer) or not answer[:1].islower()
    for earlier, following in pairwise(statements):
        said = LEAD_IN.sub("", text[earlier.end : following.start])
        opening = re.split(r"\n|\. ", said.strip(), maxsplit=1)[0]
        # A label that is not ours may stand over the question or the working.
        is_heading = earlier.kind in ("final", "label") and len(opening.split()) > _LONGEST_VALUE
        if earlier.kind in ("own", "final") and not is_heading:
            gives_way = _words(_answer(text, earlier, following.start) or "") == words
        else:
            # Two labels that each have an answer on their own line contradict each other.
            is_rival = last.kind in ("final", "label") and said.partition("\n")[0].strip()
            is_apart = not is_rival and (last.kind == "box" or not _words(last.lead))
            concludes = re.search(_THEREFORE, last.lead) or (is_heading and is_apart)
            # "120" agrees with "120 feet".
            agrees = (given := _words(opening)) and words[: len(given)] == given
            gives_way = bool(agrees or opening.endswith("?") or (concludes and may_replace))
        if _words(said) and not (gives_way and words):
            return None
    return answer


def _answer(text: str, statement: _Statement, end: int) -> str | None:
    said = text[statement.end : end]
    if statement.kind == "own":
        return exact_answer(said)
    said = after_label(text[statement.start : statement.end], said)
    return loose_answer(said, ends_sentence=statement.kind in ("phrase", "box"))


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub(r"\\[a-z]++|,|\{,\}", "", text.lower()))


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
    answer = _text(_lookup(fields, "finalanswer", "answer"))
    # Words in a field that we do not know, such as "note" or "unit", may change the answer.
    others = "".join(
        str(value or "") for key, value in fields.items() if not _JSON_FIELD.search(key)
    )
    if _lookup(fields, "subquestion") or re.search(r"[^\W\d]", others):
        return Reading(reasoning, is_stated=bool(answer))
    # What follows the object is read as what follows any statement of the answer.
    after = re.sub(r"\A\s*+```", "", source[end:]).rstrip()
    if "\n" in answer and not after:
        return Reading(reasoning, answer, is_stated=True)
    stated = f"{'Answer' if after else '[Final Answer]'}: {answer}\n{after}" if answer else after
    return _read_text(stated)._replace(reasoning=reasoning)


def _mended(source: str) -> str:
    """Return JSON without trailing commas, and with the backslashes of its LaTeX escaped."""

    def mend_string(string: re.Match[str]) -> str:
        return _ESCAPE.sub(lambda escape: escape[1] or r"\\", string[1] or "")

    return re.sub(r'(?s)("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])', mend_string, source)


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
