"""Read the reasoning of a reply into sub-questions, their answers and a rationale."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from langchain_icat.records import Decomposition, Step

OWN_LABEL = re.compile(r"\[(?:(?:Question|Answer) \d{1,6}|Rationale|Final Answer)\]:")
# Markdown, an emoji or a bracket may dress a label, and small models mistype our brackets.
OPEN = r"^[^\w\n\"'{|/]{0,12}+(?:\d{1,3}[.)] [*_ ]{0,4}+)?[\[_]{0,3}+"
COLON = r"[*_\])}>】]{0,4} ?[:：]"
END = rf"(?:{COLON}|[*_\]]{{0,4}}[ \r]*+$)"
ANSWER_LABEL = rf"{OPEN}(?:(?:correct )?answer{END}|(?:答案|(?-i:A)(?!\))){COLON})"

_NUMBERED = rf" ?#?\d{{1,6}}(?:{END}|[*_]{{0,4}}(?:[)\]]|\.(?!\d)| [-–—] ))"
_SUB = r"(?:sub[- ]?|follow[- ]?up |intermediate )"
# To support a new label, add a row.
_LABELS = {
    "question": (
        rf"{OPEN}{_SUB}?question(?:{_NUMBERED}|{COLON})",
        # In a reply about a table, "Q1: $5M" is the first quarter.
        rf"{OPEN}{_SUB}?q{_NUMBERED}(?=[^?\n]*+\?|[^\d\n]*+$)",
        rf"{OPEN}(?:follow[- ]?up|(?-i:Q)){COLON}",
        r"^[#* ]{0,8}(?:step )?\d{1,3}[.:)]\**+ (?=[^?\n]++\?\**+[ \r]*+$)",
    ),
    "answer": (
        rf"{OPEN}(?:answer to {_SUB}?question|{_SUB}?a(?:nswer)?){_NUMBERED}",
        rf"{OPEN}{_SUB}answer{COLON}",
        ANSWER_LABEL,
    ),
    "rationale": (rf"{OPEN}(?:rationale|reasoning){END}", r"^Are follow up questions needed.*"),
}
_LABEL = re.compile(
    "|".join(f"(?P<{role}>{'|'.join(forms)})" for role, forms in _LABELS.items()), re.I | re.M
)
_NEXT_OWN_LABEL = re.compile(rf"^\**+{OWN_LABEL.pattern}|\Z", re.MULTILINE)


@dataclass
class _Draft:
    """A step whose labelled answer may be yet to come."""

    label: str
    question: str
    below: str = ""
    answer: str | None = None

    def step(self) -> Step:
        question, answer = self.question, self.answer
        if answer is None:
            answer = self.below if "\n" in self.below else self.below.removeprefix("- ")
        elif self.below:
            question += f"\n{self.below}"
        bare = question.strip("*") if question.endswith("?**") else question
        return Step(question=bare, answer=answer or None)


def read_steps(text: str) -> tuple[Decomposition, int]:
    """Return the steps and the rationale, and the position from which no step goes on.

    A step's answer has a label, or else stands below its question. It ends with its paragraph.
    """
    drafts: list[_Draft] = []
    numbered: dict[str, _Draft] = {}
    prose, end, last = [], 0, None
    for role, label, said, section_end in sections(text):
        number = "".join(re.findall(r"\d+", label)[-1:])
        draft = numbered.get(number) if number else None
        if role == "question":
            question, _, below = said.lstrip().partition("\n")
            # Some models list their questions first, and repeat each before its answer.
            if draft is None or draft.below or draft.answer:
                drafts.append(draft := _Draft(label, question.strip()))
            last = numbered[number] = draft
            draft.below, rest = _first_paragraph(below)
            end = section_end - len(rest)
        elif role == "answer" and (draft := draft or last) and draft.answer is None:
            draft.answer, rest = _first_paragraph(said)
            line, _, below = said.partition("\n")
            after = below if line.strip() else rest
            end = section_end - len(after) if draft is drafts[-1] else section_end
        else:
            rest = label + said if role == "answer" else said
        prose.append(rest)
    if len(drafts) == 1 and re.fullmatch(r"(?i)\W*+q(?:uestion)?\W*+", drafts[0].label):
        end = 0  # A lone `Question:` repeats the user's, so its answer is the final one.
    steps = [draft.step() for draft in drafts if draft.question]
    rationale = "".join(prose).strip().removesuffix("\n---").rstrip()
    return Decomposition(steps=steps, rationale=rationale), end


def sections(text: str) -> Iterator[tuple[str, str, str, int]]:
    """Yield each label's role, the label, its text and its end, after the text before any."""
    role, label, start = "", "", 0
    while True:
        # Under our own label, a rationale may hold any words.
        own = _NEXT_OWN_LABEL.search(text, start) if label == "[Rationale]:" else None
        following = _LABEL.search(text, own.start() if own else start)
        end = following.start() if following else len(text)
        yield role, label, after_label(label, text[start:end]), end
        if not following:
            return
        role, label, start = following.lastgroup or "", following[0], following.end()


def after_label(label: str, text: str) -> str:
    """Return the text after a label, without the end of a mark that the label left open."""
    label = label.lstrip().removeprefix("* ")
    marks = [mark for mark in ("**", "__", "*", "`") if label.count(mark) % 2]
    marks += ["]"] if re.search(r"(?<!\\)\[[^\[\])}>]*+$", label) else []
    if not marks:
        return text
    closing = re.escape(marks[0])
    return re.sub(rf"(?m)\A{closing}|{closing}(?=\.?[ \r]*+$)", "", text, count=1)


def _first_paragraph(text: str) -> tuple[str, str]:
    first, *rest = re.split(r"\n[ \t\r]*+\n", text.lstrip(), maxsplit=1)
    return first.strip(), "".join(rest)
