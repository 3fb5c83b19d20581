"""Sort a reply's lines into steps, prose and mentions of the answer, one line at a time."""

import re

from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.parsing.cleaning import is_placeholder
from langchain_icat.parsing.drafts import Draft, Drafts
from langchain_icat.parsing.markers import (
    END_OF_TURN,
    OWN_LABEL_MID_LINE,
    Label,
    Rank,
    Role,
    find_label,
)
from langchain_icat.parsing.mentions import Mention, Stance, find_mentions

_INSTRUCTION_LINES = frozenset(FORMAT_INSTRUCTIONS.splitlines())
_SELF_ASK_OPENING = "Are follow up questions needed here"
_STAGE = re.compile(r"[#*\s]{0,8}+(?:Step|Part) (\d{1,3})\b(?!.{1,20}(?i:check|verif))")
_CODE_FENCE = re.compile(r"\s*+```(?!(?:text|plaintext|txt|markdown|md|latex|math|json)\b)\w")
_NUMBER = re.compile(r"[-+$]{0,2}\d[\d,./]*+%?(?: [a-z]++)?")
_SELF_TALK = re.compile(r"\b(?:I|we|me|wait|but|so|or|hmm|this|that|answer)\b", re.IGNORECASE)


class Outline:
    """The structure of a reply so far.

    Attributes:
        lines: The lines read, up to where the model ran on.
        drafts: The steps.
        prose: The lines that belong to no step, by their index in `lines`.
        mentions: The markers that may give the final answer, in order.
        has_run_on: Whether the model went on past its answer; later lines are ignored.
        suspected_run_on: The index of a line from which it seems to have. Our own final label,
            if it is yet to come, lifts the suspicion.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.drafts = Drafts()
        self.prose: dict[int, str] = {}
        self.mentions: list[Mention] = []
        self.has_run_on = False
        self.suspected_run_on: int | None = None
        self._in_own_rationale = False
        self._in_code = False
        self._has_final_label = False
        self._has_seen_new_question = False
        self._steps_state_answers = False
        self._expects_sub_answer_phrase = False
        self._stage = 0
        self._mentions_before_stage = 0

    def add_line(self, line: str) -> None:
        """Read one more line, given without its newline."""
        line, *after_end = END_OF_TURN.split(line.removesuffix("\r"), maxsplit=1)
        for position, part in enumerate(OWN_LABEL_MID_LINE.split(line)):
            if self.has_run_on or part.strip() in _INSTRUCTION_LINES:
                continue
            label = self._find_label(part)
            if self._starts_run_on(label, part):
                self.has_run_on = True
                continue
            self.lines.append(part)
            if label is None or (self._in_own_rationale and not _ends_rationale(label, part)):
                self._add_text(part, label)
            else:
                self._add_labelled(label, part, starts_line=position == 0)
        self.has_run_on |= bool(after_end)

    @property
    def _index(self) -> int:
        return len(self.lines) - 1

    def _find_label(self, line: str) -> Label | None:
        """Return the line's label, unless it is code such as `answer: int = 0`."""
        label = find_label(line)
        if line.lstrip().startswith("```") or (label and label.is_own):
            self._in_code = bool(_CODE_FENCE.match(line))
        return None if self._in_code else label

    def _starts_run_on(self, label: Label | None, line: str) -> bool:
        if label is None:
            if self._is_unlabelled_question(line):
                self._suspect_run_on()
            return False
        if label.role in (Role.QUESTION, Role.PROMPT):
            self._has_seen_new_question = bool(self.drafts.all)
            if self.mentions and self._in_own_rationale and not self._has_final_label:
                # Our own rationale may hold any text, so only what follows can tell.
                self._suspect_run_on()
                return False
            return bool(self.mentions)
        if label.role is Role.SUB_QUESTION or (label.role is Role.RATIONALE and label.is_own):
            if self._in_own_rationale and not label.is_own:
                return False
            if self._follows_empty_label():
                self._has_final_label = False
            if self.suspected_run_on is not None or self._has_final_label:
                return True
            return self.drafts.restarts(label) and bool(
                self.mentions or self._has_seen_new_question
            )
        return False

    def _follows_empty_label(self) -> bool:
        """Some models open with an empty final label, and only then start to work."""
        if len(self.mentions) != 1 or self.drafts.all or self.mentions[0].text:
            return False
        return not any(map(str.strip, self.lines[self.mentions[0].line + 1 :]))

    def _is_unlabelled_question(self, line: str) -> bool:
        """Tell an invented next question, a paragraph after the answer, from second thoughts."""
        return (
            bool(self.mentions)
            and bool(self.mentions[-1].text)
            and self.mentions[-1].line == self._index - 1
            and not self.lines[-1].strip()
            and line.rstrip().endswith("?")
            and not _SELF_TALK.search(line)
        )

    def _suspect_run_on(self) -> None:
        if self.suspected_run_on is None:
            self.suspected_run_on = len(self.lines)

    def _add_labelled(self, label: Label, line: str, *, starts_line: bool) -> None:
        awaits_answer = self.drafts.open is not None and not self.drafts.open.answer_label
        if label.role in (Role.SUB_QUESTION, Role.QUESTION):
            self._add_question(label)
        elif label.role is Role.SUB_ANSWER or (label.role is Role.ANSWER and awaits_answer):
            if draft := self.drafts.answer(label):
                self._note_phrases_in_step(draft, label.text)
            else:
                self.prose[self._index] = line
        elif label.role is Role.RATIONALE:
            self.drafts.open = None
            self._in_own_rationale = label.is_own
            self._expects_sub_answer_phrase = False
            self._add_text(label.text, None)
        elif label.role is Role.FINAL:
            self._add_final(label, Rank.OWN if label.is_own and starts_line else Rank.LABEL)
        else:
            self.drafts.open = None
            self._add_text(line, label)

    def _add_question(self, label: Label) -> None:
        if self.mentions:
            # The model is still decomposing, so what it called the answer was a sub-answer.
            self._steps_state_answers = bool(self.drafts.all)
            self.mentions.clear()
        self._expects_sub_answer_phrase = self._steps_state_answers
        self._in_own_rationale = False
        self.drafts.ask(label, self._index)

    def _add_final(self, label: Label, rank: Rank) -> None:
        self.drafts.open = None
        if label.text.strip("*_") and is_placeholder(label.text):
            return
        self.prose[self._index] = self.lines[-1]
        if rank is Rank.OWN and not self._has_final_label:
            self.suspected_run_on = None
        self._has_final_label |= label.is_own or not self._in_own_rationale
        self.mentions += find_mentions(label.text, self._index, rank)

    def _add_text(self, line: str, label: Label | None) -> None:
        draft = self.drafts.open
        if draft is not None and draft.owns_next_line and line.strip():
            (draft.answer if any(draft.question) else draft.question).append(line.strip())
            self._note_phrases_in_step(draft, line)
            return
        if draft is not None and not draft.answer:
            return
        self._note_stage(line)
        mentions = [] if self._in_code else _mentions_in(line, label, self._index)
        # Earlier steps ended with such a phrase, or a later question still waits for its answer.
        is_in_step = self._expects_sub_answer_phrase or (draft and not self.drafts.all[-1].answer)
        if mentions and is_in_step and not _is_called_final(line, mentions):
            self._expects_sub_answer_phrase, mentions = False, []
        if draft is not None and not mentions and line.strip():
            draft.answer.append(line)
            return
        self.drafts.open = None
        self.mentions += mentions
        if not line.startswith(_SELF_ASK_OPENING):
            self.prose[self._index] = line

    def _note_stage(self, line: str) -> None:
        """Forget the answer of "Step 1" once "Step 2" begins."""
        if stage := _STAGE.match(line):
            if 0 < self._stage < int(stage[1]) and not self._has_final_label:
                del self.mentions[self._mentions_before_stage :]
            self._stage, self._mentions_before_stage = int(stage[1]), len(self.mentions)

    def _note_phrases_in_step(self, draft: Draft, line: str) -> None:
        """Inside a step, a phrase gives the sub-answer unless something shows otherwise."""
        mentions = find_mentions(line, self._index)
        if not mentions:
            return
        concludes_steps = (
            not (draft.answer_label or self._steps_state_answers)
            and len(self.drafts.all) > 1
            and draft is self.drafts.all[-1]
            and mentions[-1].stance is Stance.CONCLUSION
        )
        self._expects_sub_answer_phrase = False
        if concludes_steps or self.drafts.is_echo or _is_called_final(line, mentions):
            self.mentions += mentions
        else:
            self._steps_state_answers = True


def _ends_rationale(label: Label, line: str) -> bool:
    return label.role is Role.FINAL or "[" in line[:6] or label.is_own


def _is_called_final(line: str, mentions: list[Mention]) -> bool:
    return "final answer" in line.lower() or mentions[0].stance is Stance.HASHES


def _mentions_in(line: str, label: Label | None, index: int) -> list[Mention]:
    if label is not None and label.role is Role.ANSWER:
        return find_mentions(label.text, index, Rank.WEAK)
    if label is not None and label.role is Role.HASHES and _NUMBER.fullmatch(label.text):
        return [Mention(Rank.STRONG, Stance.HASHES, index, label.text)]
    return find_mentions(line, index)
