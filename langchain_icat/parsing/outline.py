"""Sort a reply's lines into steps, prose and mentions of the answer, one line at a time."""

import re
from dataclasses import dataclass, field

from langchain_icat.parsing.cleaning import is_placeholder
from langchain_icat.parsing.markers import OWN_LABEL_MID_LINE, Label, Rank, Role, find_label
from langchain_icat.parsing.mentions import Mention, find_phrase
from langchain_icat.parsing.rendering import FORMAT_INSTRUCTIONS
from langchain_icat.records import Step

_INSTRUCTION_LINES = frozenset(FORMAT_INSTRUCTIONS.splitlines())
_SELF_ASK_OPENING = "Are follow up questions needed here"
_SELF_TALK = re.compile(r"\b(?:I|we|me|wait|but|so|or|hmm|this|that|it|answer)\b", re.IGNORECASE)


@dataclass
class _Draft:
    label: Label
    question: list[str]
    answer: list[str] = field(default_factory=list)
    has_answer_label: bool = False

    def to_step(self) -> Step:
        answer = "\n".join(self.answer).strip()
        return Step(question="\n".join(self.question).strip(), answer=answer or None)


class Outline:
    """The structure of a reply so far.

    Attributes:
        lines: The lines read, up to where the model ran on.
        prose: The lines that belong to no step, by their index in `lines`.
        mentions: The markers that may give the final answer, in order.
        has_run_on: Whether the model went on past its answer; later lines are ignored.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.prose: dict[int, str] = {}
        self.mentions: list[Mention] = []
        self.has_run_on = False
        self._drafts: list[_Draft] = []
        self._numbered: dict[int | None, _Draft] = {}
        self._open: _Draft | None = None
        self._in_own_rationale = False
        self._has_final_label = False
        self._steps_state_answers = False
        self._expects_sub_answer_phrase = False
        self._has_seen_new_question = False
        self.suspected_run_on: int | None = None

    def steps(self) -> list[Step]:
        """Return the steps so far."""
        return [step for draft in self._drafts if (step := draft.to_step()).question]

    def echoed_answer(self) -> str:
        """Return the answer of a lone `Question:` and `Answer:` pair: it is no sub-question."""
        if len(self._drafts) == 1 and self._drafts[0].label.role is Role.QUESTION:
            return self._drafts[0].answer[0] if self._drafts[0].has_answer_label else ""
        return ""

    def add_line(self, line: str) -> None:
        """Read one more line, given without its newline."""
        for position, part in enumerate(OWN_LABEL_MID_LINE.split(line.removesuffix("\r"))):
            if self.has_run_on or part.strip() in _INSTRUCTION_LINES:
                continue
            label = find_label(part)
            if self._starts_run_on(label, part):
                self.has_run_on = True
                continue
            self.lines.append(part)
            if label is None or (self._in_own_rationale and not self._ends_rationale(label)):
                self._add_text(part, label)
            else:
                self._add_labelled(label, part, starts_line=position == 0)

    def _ends_rationale(self, label: Label) -> bool:
        return label.is_own or label.role is Role.FINAL or "[" in self.lines[-1][:6]

    def _starts_run_on(self, label: Label | None, line: str) -> bool:
        if label is None:
            if self._is_unlabelled_question(line):
                self._suspect_run_on()
            return False
        restarts = label.role is Role.SUB_QUESTION and label.number == 1
        if label.role in (Role.QUESTION, Role.PROMPT):
            self._has_seen_new_question = bool(self._drafts)
            if self.mentions and self._in_own_rationale and not self._has_final_label:
                # Our own rationale may hold any text, so only what follows can tell.
                self._suspect_run_on()
                return False
            return bool(self.mentions)
        if label.role is Role.SUB_QUESTION or (label.role is Role.RATIONALE and label.is_own):
            if self._in_own_rationale and not label.is_own:
                return False
            if self.suspected_run_on is not None or self._has_final_label:
                return True
            return (
                restarts
                and 1 in self._numbered
                and (bool(self.mentions) or self._has_seen_new_question)
            )
        return False

    def _is_unlabelled_question(self, line: str) -> bool:
        """Tell an invented next question, a paragraph after the answer, from second thoughts."""
        return (
            bool(self.mentions)
            and bool(self.mentions[-1].text.strip())
            and self.mentions[-1].line == len(self.lines) - 2
            and not self.lines[-1].strip()
            and line.rstrip().endswith("?")
            and not _SELF_TALK.search(line)
        )

    def _suspect_run_on(self) -> None:
        if self.suspected_run_on is None:
            self.suspected_run_on = len(self.lines)

    def _add_labelled(self, label: Label, line: str, *, starts_line: bool) -> None:
        awaits_answer = self._open is not None and not self._open.has_answer_label
        if label.role in (Role.SUB_QUESTION, Role.QUESTION):
            self._open_step(label)
        elif label.role is Role.SUB_ANSWER or (label.role is Role.ANSWER and awaits_answer):
            self._answer_step(label, line)
        elif label.role is Role.RATIONALE:
            self._open = None
            self._in_own_rationale = label.is_own
            self._expects_sub_answer_phrase = False
            self.lines[-1] = label.text
            self._add_text(label.text, None)
        elif label.role is Role.FINAL:
            self._add_final(label, Rank.OWN if label.is_own and starts_line else Rank.LABEL)
        else:
            self._open = None
            self._add_text(line, label)

    def _open_step(self, label: Label) -> None:
        if self.mentions:
            # The model is still decomposing, so what it called the answer was a sub-answer.
            self._steps_state_answers = bool(self._drafts)
            self.mentions.clear()
        self._expects_sub_answer_phrase = self._steps_state_answers
        self._in_own_rationale = False
        planned = self._numbered.get(label.number) if label.number else None
        if planned is not None and not planned.answer and not label.is_own:
            self._open = planned
            return
        self._open = self._numbered[label.number] = _Draft(label, [label.text])
        self._drafts.append(self._open)

    def _answer_step(self, label: Label, line: str) -> None:
        draft = self._numbered.get(label.number, self._open) if label.number else self._open
        if draft is None or draft.has_answer_label:
            self.prose[len(self.lines) - 1] = line
            return
        if draft.label.is_own:
            draft.question += draft.answer
        draft.answer = [label.text] if label.text else []
        draft.has_answer_label = True
        self._open = draft
        self._note_phrase_in_step(draft, line)

    def _add_final(self, label: Label, rank: Rank) -> None:
        self._open = None
        if is_placeholder(label.text):
            return
        index = len(self.lines) - 1
        self.prose[index] = self.lines[index]
        if rank is Rank.OWN and not self._has_final_label:
            self.suspected_run_on = None
        self._has_final_label |= label.is_own or not self._in_own_rationale
        self.mentions.append(Mention(rank, index, 0, label.text, is_label=True))

    def _add_text(self, line: str, label: Label | None) -> None:
        index, draft = len(self.lines) - 1, self._open
        if draft is not None and not draft.answer:
            if line.strip():
                (draft.answer if any(draft.question) else draft.question).append(line.strip())
                self._note_phrase_in_step(draft, line)
            return
        mention = find_phrase(line, index) or _labelled_mention(label, index)
        if mention and self._expects_sub_answer_phrase and "final" not in line.lower():
            self._expects_sub_answer_phrase, mention = False, None
        if draft is not None and mention is None and line.strip():
            draft.answer.append(line)
            return
        self._open = None
        if mention:
            self.mentions.append(mention)
        if not line.startswith(_SELF_ASK_OPENING):
            self.prose[index] = line

    def _note_phrase_in_step(self, draft: _Draft, line: str) -> None:
        """Inside a step, a phrase counts only if it says "final" or the step is an echo."""
        self._expects_sub_answer_phrase &= find_phrase(line, 0) is None
        is_echo = draft.label.role is Role.QUESTION and len(self._drafts) == 1
        may_count = is_echo or "final answer" in line.lower()
        if may_count and (mention := find_phrase(line, len(self.lines) - 1)):
            self.mentions.append(mention)


def _labelled_mention(label: Label | None, index: int) -> Mention | None:
    if label is not None and label.role is Role.ANSWER:
        return Mention(Rank.WEAK, index, 0, label.text, is_label=True)
    return None
