"""StrategyQA, MuSiQue, MoreHopQA, 2WikiMultihopQA and SubQA: questions with sub-questions."""

import re

from pydantic import BaseModel

from langchain_icat.datasets.public_sets.record import Answer, Line, NativeRecord
from langchain_icat.datasets.public_sets.relations import relation_question
from langchain_icat.datasets.questions import EvaluationQuestion, Passage


class Hop(BaseModel):
    """A sub-question as MuSiQue, MoreHopQA and SubQA give it."""

    question: Line
    answer: Answer
    paragraph_support_title: Line | None = None


class StrategyQaRecord(NativeRecord):
    """Sub-questions have no answers, so the facts follow them as the rationale."""

    kind = "yes-no"
    question: Line
    answer: bool
    facts: list[Line]
    decomposition: list[Line]

    def gold(self) -> EvaluationQuestion:
        return EvaluationQuestion(self.question, "yes" if self.answer else "no")

    def steps(self) -> list[tuple[str, str]]:
        earlier = [f"the answer to question {n}" for n in range(1, len(self.decomposition) + 1)]
        # Those words bring their own article. "#!" is "#1" typed with Shift held down.
        texts = (re.sub(r"\ban? (?=#\d\b)", "", t.replace("#!", "#1")) for t in self.decomposition)
        return [(_fill_placeholders(text, earlier), "") for text in texts]

    def working(self) -> str:
        return " ".join(re.sub(r"(?<=[\w)])$", ".", fact) for fact in self.facts if fact)


class Paragraph(BaseModel):
    """One of the paragraphs that come with a MuSiQue question."""

    title: Line
    paragraph_text: str
    is_supporting: bool = False


class MusiqueRecord(NativeRecord):
    """Steps point to earlier answers as `#1`, and many are relations: `Green >> performer`."""

    kind = "multi-hop"
    question: Line
    answer: Answer
    question_decomposition: list[Hop]
    answer_aliases: tuple[Line, ...] = ()
    paragraphs: tuple[Paragraph, ...] = ()

    def gold(self) -> EvaluationQuestion:
        found = tuple(Passage(p.title, p.paragraph_text, p.is_supporting) for p in self.paragraphs)
        return EvaluationQuestion(self.question, self.answer, self.answer_aliases, passages=found)

    def steps(self) -> list[tuple[str, str]]:
        steps: list[tuple[str, str]] = []
        for hop in self.question_decomposition:
            subject, arrow, relation = hop.question.partition(">>")
            text = relation_question(subject, relation) if arrow else hop.question
            steps.append((_fill_placeholders(text, [answer for _, answer in steps]), hop.answer))
        return steps


class HotpotRecord(NativeRecord):
    """HotpotQA's layout, which MoreHopQA, 2WikiMultihopQA and SubQA build on."""

    kind = "multi-hop"
    question: Line
    answer: Answer
    supporting_facts: tuple[tuple[Line, int], ...] = ()
    context: tuple[tuple[Line, list[Line]], ...] = ()

    def gold(self) -> EvaluationQuestion:
        titles = self.supporting_titles()
        found = (Passage(title, " ".join(lines), title in titles) for title, lines in self.context)
        return EvaluationQuestion(self.question, self.answer, passages=tuple(found))

    def supporting_titles(self) -> set[str]:
        return {title for title, _ in self.supporting_facts}


class MoreHopQaRecord(HotpotRecord):
    """A two-hop question with one more step of calculation or common sense."""

    previous_question: str
    question_decomposition: list[Hop]

    def supporting_titles(self) -> set[str]:
        return {hop.paragraph_support_title or "" for hop in self.question_decomposition}

    def steps(self) -> list[tuple[str, str]]:
        return [(hop.question, hop.answer) for hop in self.question_decomposition]


class TwoWikiRecord(HotpotRecord):
    """There are no sub-questions, but each evidence triple is the answer to one."""

    type: str
    evidences: list[tuple[Line, Line, Line]]

    def steps(self) -> list[tuple[str, str]]:
        triples = dict.fromkeys(self.evidences)
        return [(relation_question(subject, relation), end) for subject, relation, end in triples]

    def example(self, gold: EvaluationQuestion) -> dict[str, str]:
        kind = "comparison" if "comparison" in self.type else self.kind
        return super().example(gold) | {"kind": kind}


class SubQaRecord(HotpotRecord):
    """A HotpotQA question, joined with its two sub-questions from the set's other files."""

    subqa_steps: list[Hop]

    def steps(self) -> list[tuple[str, str]]:
        return [(hop.question, hop.answer) for hop in self.subqa_steps]


def _fill_placeholders(text: str, earlier: list[str]) -> str:
    # A number that no step has is part of a name, as in "#9 Dream".
    by_mark = {f"#{n}": words for n, words in enumerate(earlier, start=1)}
    return re.sub(r"# ?(\d+)", lambda mark: by_mark.get(f"#{mark[1]}", mark[0]), text)
