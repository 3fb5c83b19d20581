"""Sort a reply's lines into steps, prose and statements of the answer."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from langchain_icat.examples.reply_format import (
    FENCE,
    FINAL_MARKER,
    NEXT_PROBLEM,
    NUMBER,
    OWN_LABEL,
    PLACEHOLDER,
    starts_over,
)
from langchain_icat.records import Decomposition, Step


class Role(Enum):
    """What a label introduces."""

    SUB_QUESTION = auto()
    SUB_ANSWER = auto()
    RATIONALE = auto()
    FINAL = auto()
    ANSWER = auto()  # the open sub-question's answer if there is one, otherwise the final one
    QUESTION = auto()  # a sub-question, or the user's question repeated


class Label(NamedTuple):
    """A label that opens a line, and the rest of that line."""

    role: Role
    number: int | None
    text: str


class Claim(NamedTuple):
    """A label or a phrase that announces the answer, and its place in the reply."""

    start: int  # where its line or its sentence starts
    end: int  # where the answer starts
    role: Role | None = None  # None for a phrase
    lead: str = ""  # the words before a phrase in its sentence


# Markdown, an emoji or a bracket may dress a label, and small models mistype our brackets.
_OPEN = r"[^\w\"'{|/]{0,12}+(?:\d{1,3}[.)] [*_ ]{0,4}+)?[\[_]{0,3}+"
_COLON = r"[*_\])}>】]{0,4} ?[:：]"
_END = rf"(?:{_COLON}|[*_\]]{{0,4}}$)"
_NUMBERED = rf" ?#?(?P<number>\d{{1,6}})(?:{_END}|[*_]{{0,4}}(?:[)\]]|\.(?!\d)| [-–—] ))"
_SUB = r"(?:sub[- ]?|follow[- ]?up |intermediate )"
# To support a new label, add a row.
_LABELS = tuple(
    (role, re.compile(pattern, re.IGNORECASE))
    for role, pattern in (
        (Role.FINAL, rf"{_OPEN}(?:step \d[:.] \**+)?final[ _]?answer(?:{_END}|\]|\**+ [-–—=] )"),
        (Role.FINAL, rf"<(?:final_)?answer>|{_OPEN}最终答案{_END}"),
        (Role.SUB_QUESTION, rf"{_OPEN}{_SUB}?question{_NUMBERED}"),
        # In a reply about a table, "Q1: $5M" is the first quarter.
        (Role.SUB_QUESTION, rf"{_OPEN}{_SUB}?q{_NUMBERED}(?=[^?]*+\?|\D*+$)"),
        (Role.SUB_QUESTION, rf"{_OPEN}(?:{_SUB}question|follow[- ]?up){_COLON}"),
        (Role.SUB_ANSWER, rf"{_OPEN}(?:answer to {_SUB}?question|{_SUB}?a(?:nswer)?){_NUMBERED}"),
        (Role.SUB_ANSWER, rf"{_OPEN}{_SUB}answer{_COLON}"),
        (Role.RATIONALE, rf"{_OPEN}(?:rationale|reasoning){_END}"),
        (Role.ANSWER, rf"{_OPEN}(?:(?:correct )?answer{_END}|(?:答案|(?-i:A)(?!\))){_COLON})"),
        (Role.QUESTION, rf"{_OPEN}(?:question|(?-i:Q)){_COLON}"),
        (Role.SUB_QUESTION, r"[#* ]{0,8}(?:step )?(?P<number>\d{1,3})[.:)]\**+ (?=[^?]++\?\**+$)"),
    )
)
_PHRASE = re.compile(
    r"(?:\b|(?<=\\n))(?:the|my) (?:(?:final |correct )?answer|correct (?:option|choice))"
    r"(?: \([^()]{1,30}\)| to (?:the|this|your) question)? (?-i:is)\b"
    # These go on to speak about the answer: "is not 5", "is found by adding".
    r"(?! (?-i:not|also|in|to|\w++(?<=ed|en|nd) (?:by|on|in|to|from|as)) | ?\})"
    r"\**+(?: therefore| (?:probably|most likely|technically)(?= (?:yes|no)\b))? ?:?"
    rf"|\[?final answer{_COLON}|<answer>(?! tag)|(?=\\boxed\{{(?!\}}))|#### ?(?={NUMBER}\s*+$)",
    re.IGNORECASE,
)
CONCLUDING_WORD = re.compile(r"(?i)\b(?:so|thus|therefore|hence)\b")
# These four read a phrase's lead. It must open a clause, unlike "I doubt that the answer is 5".
_OPENS_CLAUSE = re.compile(rf"{CONCLUDING_WORD.pattern}\W*+$|(?:^|[,;:]|\band)[^\w\"'`]*+$")
BARE_LEAD = re.compile(r"(?i)\W*+(?:(?:so|thus|therefore|hence)\W*+)?$")
_LEAD_TO_BOX = re.compile(rf"{BARE_LEAD.pattern}| *+[a-z](?!.*(?:, | \(|\"))")
_CONDITION = re.compile(r"(?i)\b(?:if|unless|suppose|assuming|otherwise)\b")
_SENTENCE_BREAK = re.compile(r".*(?:[.!?][*_\"”]{0,2}(?:\s|$)|\\n(?![a-z]))")
_LONGEST_LEAD = 200  # characters; looking no further back keeps reading linear
_LINE = re.compile(r".*+\n|.++")
_FENCED_RATIONALE = re.compile(rf"\[Rationale\]:(?=\n```){FENCE.pattern}")


def find_label(line: str) -> Label | None:
    """Return the label that `line` starts with, if any."""
    line = line.strip()
    for role, pattern in _LABELS:
        if label := pattern.match(line):
            text = line[label.end() :].strip()
            # Emphasis that opens before the label closes after it, or at the end of the line.
            for mark in ("**", "__", "*", "`"):
                if label[0].removeprefix("* ").count(mark) % 2:
                    text = text[len(mark) :] if text.startswith(mark) else text.removesuffix(mark)
                    break
            if re.search(r"\[[^\])}>]*+$", label[0]):
                text = text.removesuffix("]")
            number = label.groupdict().get("number")
            return Label(role, int(number) if number else None, text.strip())
    return None


@dataclass
class _Draft:
    """A step that may get more lines."""

    label: Label
    question: list[str]
    answer: list[str] = field(default_factory=list)
    is_labelled: bool = False  # whether its answer has a label

    def step(self) -> Step:
        question, answer = ("\n".join(lines).strip() for lines in (self.question, self.answer))
        if question.endswith("?**"):
            question = question.strip("*")
        if len(self.answer) == 1 and not self.is_labelled:
            answer = answer.removeprefix("- ")
        return Step(question=question, answer=answer or None)


class Outline:
    """The steps, prose and claims of a reply that holds no thoughts.

    Attributes:
        text: The reply, up to where the model runs on to another problem.
        run_on: The rest of it.
        starts_over: Whether our marker comes only after the model has turned to another problem.
        claims: The claims outside steps. From a final label on, earlier ones are left out.
    """

    def __init__(self, text: str) -> None:
        self.text, self.run_on = text, ""
        self.claims: list[Claim] = []
        self._drafts: list[_Draft] = []
        self._numbered: dict[int | None, _Draft] = {}
        self._open: _Draft | None = None  # the step that unlabelled lines belong to
        self._prose: dict[int, str] = {}  # by where each line starts
        self._in_rationale = self._in_code = False
        self._read()

    @property
    def has_final_label(self) -> bool:
        """Whether the first claim is a label such as `Final answer:`."""
        return bool(self.claims) and self.claims[0].role is Role.FINAL

    @property
    def _is_in_echo(self) -> bool:
        """Whether a lone `Question:` is open: it repeats the user's, so its answer is final."""
        is_alone = len(self._drafts) == 1 and self._open is not None
        return is_alone and self._drafts[0].label.role is Role.QUESTION

    def reasoning(self, end: int) -> Decomposition:
        """Return the steps, and the prose before the position `end`."""
        prose = [line[: end - start] for start, line in self._prose.items() if start < end]
        steps = [step for step in map(_Draft.step, self._drafts) if step.question]
        rationale = "\n".join(prose).strip().removesuffix("\n---").rstrip()
        return Decomposition(steps=steps, rationale=rationale)

    def _read(self) -> None:
        text, start = self.text, 0
        quoted = _FENCED_RATIONALE.match(text)
        if quoted and FINAL_MARKER.match(text, quoted.end() + 1):
            self._prose[0], start = quoted["fenced"], quoted.end() + 1
        marker = FINAL_MARKER.search(text, start)
        self.starts_over = bool(marker and starts_over(text[start : marker.start()]))
        self._marker = marker.start() if marker else -1
        last_question = text.rfind("Question:")
        while found := _LINE.match(text, start):
            line = found[0].rstrip("\r\n")
            # "Context:" may also open a remark, unless a question comes after it.
            is_next = NEXT_PROBLEM.match(line) and ("Context" not in line or start < last_question)
            if is_next and self.claims and start > self._marker and not self._is_in_echo:
                self.text, self.run_on = text[:start], text[start:]
                return
            if marker and start == self._marker and (fence := FENCE.match(text, marker.end())):
                self.claims, found = [Claim(start, marker.end(), Role.FINAL)], fence
            elif not line.startswith("Are follow up questions needed here"):
                self._add_line(line, start)
            start = found.end()

    def _add_line(self, line: str, start: int) -> None:
        is_own = bool(OWN_LABEL.match(line.lstrip("* \t")))
        if is_own or line.lstrip().startswith("```"):
            self._in_code = not (is_own or self._in_code)
        label = None if self._in_code else find_label(line)
        if label and label.role is Role.FINAL and start < self._marker:
            self._add_prose(line, start)  # Our own marker beats it.
        elif label and label.role is Role.FINAL:
            self._open, self._in_code = None, label.text.startswith("```")
            if start == self._marker or not re.fullmatch(PLACEHOLDER, label.text):
                self.claims = self.claims if self.has_final_label else []
                self._claim(line, start, label)
        elif self.has_final_label or (self._in_rationale and not is_own):
            self._add_prose(line, start, label)
        elif label and label.role is Role.RATIONALE:
            self._open, self._in_rationale = None, is_own
            self._add_prose(label.text, start + line.rfind(label.text))
        elif label and label.role in (Role.SUB_QUESTION, Role.QUESTION):
            self._add_question(label)
        elif not self._add_to_step(line, start, label):
            self._open = None
            self._add_prose(line, start, label)

    def _add_question(self, label: Label) -> None:
        # The model is still decomposing, so what it called the answer was a sub-answer.
        self.claims, self._in_rationale = [], False
        # Some models list their questions first, and repeat each before its answer.
        self._open = self._numbered.get(label.number) if label.number else None
        if self._open is None or self._open.answer:
            self._open = self._numbered[label.number] = _Draft(label, [label.text])
            self._drafts.append(self._open)

    def _add_to_step(self, line: str, start: int, label: Label | None) -> bool:
        """Add a line to the step that it belongs to, and return whether there is one."""
        number = label.number if label else None
        draft = self._numbered.get(number, self._open) if number else self._open
        if draft is None:
            return False
        is_complete = draft is self._drafts[-1] and draft.is_labelled and draft.answer[0]
        if label and label.role in (Role.SUB_ANSWER, Role.ANSWER):
            if draft.is_labelled:
                return False
            draft.question += draft.answer if OWN_LABEL.match(line) else []
            draft.answer, draft.is_labelled, self._open = [label.text], True, draft
        elif not line.strip():
            return not any(draft.answer)
        elif is_complete and _phrases(line, start):
            return False
        elif any(draft.question):
            draft.answer.append(line if any(draft.answer) else line.strip())
        else:
            draft.question.append(line)
        if self._is_in_echo or re.search(r"(?i)final answer|^####", line):
            self._claim(line, start, label if self._is_in_echo else None)
        return True

    def _add_prose(self, line: str, start: int, label: Label | None = None) -> None:
        self._prose[start] = line
        if not self._in_code:
            self._claim(line, start, label)

    def _claim(self, line: str, start: int, label: Label | None) -> None:
        """Add the claims of a line: that of its label, and then its phrases."""
        if label is None or label.role not in (Role.FINAL, Role.ANSWER):
            self.claims += _phrases(line, start)
            return
        # After our own marker, even white space may be part of the answer.
        marker = FINAL_MARKER.match(self.text, start)
        length = marker.end() - start if marker else line.rfind(label.text)
        claim = Claim(start, start + length, label.role)
        self.claims.append(claim)
        for phrase in _phrases(line[length:], claim.end):
            # In "Answer: Yes, but on Sundays, the answer is no", the phrase is part of the answer.
            lead = _LEAD_TO_BOX if line.startswith("\\boxed", phrase.end - start) else BARE_LEAD
            if phrase.start > claim.end or lead.match(phrase.lead):
                self.claims.append(phrase)


def _phrases(line: str, start: int) -> list[Claim]:
    """Return the first phrase of each sentence of a line that starts at the position `start`."""
    claims: list[Claim] = []
    taken = -1
    for phrase in _PHRASE.finditer(line):
        earliest = max(0, phrase.start() - _LONGEST_LEAD)
        previous = _SENTENCE_BREAK.match(line, earliest, phrase.start())
        sentence = previous.end() if previous else earliest
        lead = line[sentence : phrase.start()]
        is_symbol = not phrase[0].strip("# ")
        is_claim = is_symbol or (_OPENS_CLAUSE.search(lead) and not _CONDITION.search(lead))
        if is_claim and sentence > taken:
            claims.append(Claim(start + sentence, start + phrase.end(), lead=lead))
            taken = phrase.start()
    return claims
