"""Sort a reply's lines into steps, prose and claims of the answer, one line at a time."""

import re
from dataclasses import dataclass, field

from langchain_icat.examples.marked_answer import OWN_LABEL, PLACEHOLDER
from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.examples.special_tokens import END_OF_TURN
from langchain_icat.parsing.claims import QUOTED_MARKER, Claim, Rank, find_claims
from langchain_icat.parsing.labels import Label, Role, find_label
from langchain_icat.records import Decomposition, Step

CALLED_FINAL = re.compile(r"final answer|^ *+####", re.IGNORECASE)

_END_OF_TURN, _OWN_LABEL = re.compile(END_OF_TURN), re.compile(OWN_LABEL)
# Models without a newline token, such as T5, write the whole format on one line.
_LABEL_MID_LINE = re.compile(rf"(?<=[^\s*#>-]) (?={OWN_LABEL})")
_INSTRUCTION_LINES = frozenset(FORMAT_INSTRUCTIONS.splitlines())
_CODE_FENCE = re.compile(r"\s*+```(?!(?:text|plaintext|txt|markdown|md|latex|math|json)\b)\w")
_SELF_TALK = re.compile(r"\b(?:I|we|me|wait|but|so|or|hmm|this|that|answer)\b", re.IGNORECASE)


@dataclass
class Draft:
    """A step that may get more lines. `line` is the index of its first."""

    label: Label
    line: int
    question: list[str]
    answer: list[str] = field(default_factory=list)
    answer_label: Label | None = None
    answer_line: int = 0

    def step(self) -> Step:
        """Return the step, without bold marks or a bullet that only set it off."""
        question, answer = ("\n".join(lines).strip() for lines in (self.question, self.answer))
        if question.endswith("?**") and not self.label.is_own:
            question = question.removeprefix("**").removesuffix("**")
        if len(self.answer) == 1 and not self.answer_label:
            answer = re.sub(r"^[-*] +", "", answer)
        return Step(question=question, answer=answer or None)


class Outline:
    """The structure of a reply so far, up to where the model runs on past its answer."""

    def __init__(self, text: str | None = None, *, may_run_on: bool = True) -> None:
        self.lines: list[str] = []
        self.drafts: list[Draft] = []
        self.claims: list[Claim] = []
        self.has_run_on = False
        self._prose: dict[int, str] = {}
        self._numbered: dict[int | None, Draft] = {}
        self._open: Draft | None = None  # the step that unlabelled lines belong to
        self._may_run_on = may_run_on
        self._in_own_rationale = self._in_code = self._has_final_label = False
        # Whether steps end in "the answer is ...", and whether the last is yet to.
        self._steps_claim = self._claim_is_due = False
        for line in () if text is None else text.split("\n"):
            self.add_line(line)

    @property
    def is_echo(self) -> bool:
        """Whether the only step is a plain `Question:`, which repeats the user's."""
        return len(self.drafts) == 1 and self.drafts[0].label.role is Role.QUESTION

    def reasoning(self, end: int | None = None) -> Decomposition:
        """Return the steps, and the prose up to the claim's sentence on the line `end`."""
        lines = [line for index, line in self._prose.items() if end is None or index < end]
        lead = next((c.lead for c in self.claims if c.line == end and end in self._prose), "")
        lines += re.findall(r"\A.*[.!?](?=\s)", lead)
        steps = [step for step in map(Draft.step, self.drafts) if step.question]
        rationale = "\n".join(lines).strip().removesuffix("\n---").rstrip()
        return Decomposition(steps=steps, rationale=rationale)

    def add_line(self, line: str) -> None:
        """Read one more line, given without its newline."""
        line, *after_end = _END_OF_TURN.split(line.removesuffix("\r"), maxsplit=1)
        # Alone in a sentence, our final label counts only as much as a phrase.
        is_sentence = _OWN_LABEL.findall(line) == ["[Final Answer]:"] or QUOTED_MARKER.search(line)
        for part in [line] if is_sentence else _LABEL_MID_LINE.split(line):
            if self.has_run_on or part.strip() in _INSTRUCTION_LINES:
                continue
            label = find_label(part)
            if part.lstrip().startswith("```") or (label and label.is_own):
                self._in_code = bool(_CODE_FENCE.match(part))
            label = None if self._in_code else label
            self.has_run_on = self._may_run_on and self._starts_run_on(part, label)
            if not self.has_run_on:
                self.lines.append(part)
                self._add(part, label)
        self.has_run_on |= bool(after_end)

    def _starts_run_on(self, line: str, label: Label | None) -> bool:
        last = self.claims[-1] if self.claims else None
        if label is None:
            # An invented next question stands a paragraph after the answer, as second thoughts do.
            is_next = last and last.text and last.line == len(self.lines) - 2
            is_asking = line.rstrip().endswith("?") and not _SELF_TALK.search(line)
            return bool(is_next and is_asking and not self.lines[-1].strip())
        if label.role in (Role.QUESTION, Role.PROMPT):
            return bool(last)
        if label.role is not Role.SUB_QUESTION or (self._in_own_rationale and not label.is_own):
            return self._has_final_label and label.role is Role.RATIONALE and label.is_own
        restarts = label.number == 1 and 1 in self._numbered
        is_new = restarts and (last or self.drafts[-1].label.role is Role.QUESTION)
        return self._has_final_label or bool(is_new)

    def _add(self, line: str, label: Label | None) -> None:
        index = len(self.lines) - 1
        # Our own rationale may hold any text, so only a bracket or a final label ends it.
        is_text = self._in_own_rationale and "[" not in line.lstrip()[:6]
        if label is None or (is_text and label.role is not Role.FINAL):
            self._add_text(line, label)
        elif label.role in (Role.SUB_QUESTION, Role.QUESTION):
            self._add_question(label)
        elif draft := self._waiting_for(label):
            draft.question += draft.answer if draft.label.is_own else []
            draft.answer, draft.answer_label = [label.text] if label.text else [], label
            draft.answer_line, self._open = index, draft
            self._claim_in_step(draft, label.text)
        elif label.role is Role.SUB_ANSWER:
            self._prose[index] = line
        elif label.role is Role.RATIONALE:
            self._open, self._in_own_rationale, self._claim_is_due = None, label.is_own, False
            self._add_text(label.text, None)
        elif label.role is not Role.FINAL:
            self._open = None
            self._add_text(line, label)
        elif not (label.text.strip("*_") and re.fullmatch(PLACEHOLDER, label.text)):
            self._open, self._prose[index] = None, line
            self._has_final_label |= label.is_own or not self._in_own_rationale
            self.claims += find_claims(label.text, index, Rank.LABEL)

    def _add_question(self, label: Label) -> None:
        if self.claims:
            # The model is still decomposing, so what it called the answer was a sub-answer.
            self._steps_claim, self.claims = bool(self.drafts), []
        self._claim_is_due, self._in_own_rationale = self._steps_claim, False
        # Some models list their questions first, and repeat each before its answer.
        self._open = self._numbered.get(label.number) if label.number else None
        if self._open is None or self._open.answer or label.is_own:
            self._open = Draft(label, len(self.lines) - 1, [label.text])
            self._numbered[label.number] = self._open
            self.drafts.append(self._open)

    def _waiting_for(self, label: Label) -> Draft | None:
        draft = self._numbered.get(label.number, self._open) if label.number else self._open
        is_answer = label.role in (Role.SUB_ANSWER, Role.ANSWER)
        return draft if is_answer and draft and not draft.answer_label else None

    def _add_text(self, line: str, label: Label | None) -> None:
        draft, index = self._open, len(self.lines) - 1
        if draft and not (draft.answer or line.strip()):
            return
        is_below_label = draft and draft.answer_label and not draft.answer_label.text
        if draft and line.strip() and (is_below_label or not draft.answer):
            (draft.answer if any(draft.question) else draft.question).append(line.strip())
            self._claim_in_step(draft, line)
            return
        if label and label.role is Role.ANSWER:
            claims = find_claims(label.text, index, Rank.WEAK)
        else:
            claims = [] if self._in_code else find_claims(line, index)
        is_in_step = self._claim_is_due or (draft and not self.drafts[-1].answer)
        if claims and is_in_step and not CALLED_FINAL.search(line):
            self._claim_is_due, claims = False, []
        if draft and line.strip() and not claims:
            draft.answer.append(line)
            return
        self._open = None
        self.claims += claims
        if not line.startswith("Are follow up questions needed here"):
            self._prose[index] = line

    def _claim_in_step(self, draft: Draft, line: str) -> None:
        """Inside a step, a claim gives the sub-answer unless something shows otherwise."""
        if claims := find_claims(line, len(self.lines) - 1):
            is_last = draft is self.drafts[-1] and len(self.drafts) > 1 and claims[-1].concludes
            concludes_steps = is_last and not (draft.answer_label or self._steps_claim)
            is_final = concludes_steps or self.is_echo or CALLED_FINAL.search(line)
            self.claims += claims if is_final else []
            self._steps_claim, self._claim_is_due = self._steps_claim or not is_final, False
