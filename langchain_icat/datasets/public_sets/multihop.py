"""StrategyQA, MuSiQue, MoreHopQA, 2WikiMultihopQA and SubQA: questions with sub-questions."""

import re

from pydantic import BaseModel, Field

from langchain_icat.datasets.public_sets.record import Answer, Line, NativeRecord, as_question
from langchain_icat.datasets.public_sets.relations import relation_question
from langchain_icat.datasets.questions import EvaluationQuestion, Passage
from langchain_icat.examples.reply_format import render_reasoning
from langchain_icat.records import Step

TitledSentences = list[tuple[Line, list[Line]]]


class Hop(BaseModel):
    """A sub-question as MuSiQue, MoreHopQA and SubQA give it."""

    question: Line
    answer: Answer
    paragraph_support_title: Line | None = None

    def step(self) -> Step:
        return Step(question=as_question(self.question), answer=self.answer or None)


class MultiHopRecord(NativeRecord):
    """A question that is answered by way of others."""

    question: Line

    def example_kind(self) -> str:
        return "multi-hop"


class StrategyQaRecord(MultiHopRecord):
    """Sub-questions have no answers, so the facts follow them as the rationale."""

    answer: bool
    facts: list[Line]
    decomposition: list[Line]

    def example_kind(self) -> str:
        return "yes-no"

    def gold(self) -> EvaluationQuestion:
        return EvaluationQuestion(self.question, "yes" if self.answer else "no")

    def reasoning(self) -> str:
        earlier = [f"the answer to question {n}" for n in range(1, len(self.decomposition) + 1)]
        steps = []
        for text in self.decomposition:
            # Those words bring their own article. "#!" is "#1" typed with Shift held down.
            text = re.sub(r"\ban? (?=#\d\b)", "", text.replace("#!", "#1"))
            steps.append(Step(question=as_question(_fill_placeholders(text, earlier))))
        facts = [re.sub(r"(?<=[\w)])$", ".", fact) for fact in self.facts if fact]
        return render_reasoning(steps, " ".join(facts))


class Paragraph(BaseModel):
    """One of the paragraphs that come with a MuSiQue question."""

    title: Line
    paragraph_text: str
    is_supporting: bool = False


class MusiqueRecord(MultiHopRecord):
    """Steps point to earlier answers as `#1`, and many are relations: `Green >> performer`."""

    answer: Answer
    question_decomposition: list[Hop]
    answer_aliases: list[Line] = Field(default_factory=list)
    paragraphs: list[Paragraph] = Field(default_factory=list)

    def gold(self) -> EvaluationQuestion:
        passages = tuple(
            Passage(item.title, item.paragraph_text, item.is_supporting) for item in self.paragraphs
        )
        aliases = tuple(self.answer_aliases)
        return EvaluationQuestion(self.question, self.answer, aliases, passages=passages)

    def reasoning(self) -> str:
        answers: list[str] = []
        steps = []
        for hop in self.question_decomposition:
            subject, arrow, relation = hop.question.partition(">>")
            text = relation_question(subject, relation) if arrow else hop.question
            question = as_question(_fill_placeholders(text, answers))
            steps.append(Step(question=question, answer=hop.answer or None))
            answers.append(hop.answer)
        return render_reasoning(steps)


class MoreHopQaRecord(MultiHopRecord):
    """A two-hop question with one more step of calculation or common sense."""

    answer: Answer
    previous_question: str
    question_decomposition: list[Hop]
    context: TitledSentences = Field(default_factory=list)

    def gold(self) -> EvaluationQuestion:
        supporting = {hop.paragraph_support_title or "" for hop in self.question_decomposition}
        passages = _passages(self.context, supporting)
        return EvaluationQuestion(self.question, self.answer, passages=passages)

    def reasoning(self) -> str:
        return render_reasoning([hop.step() for hop in self.question_decomposition])


class HotpotRecord(MultiHopRecord):
    """HotpotQA's layout, which 2WikiMultihopQA and SubQA build on."""

    answer: Answer
    supporting_facts: list[tuple[Line, int]] = Field(default_factory=list)
    context: TitledSentences = Field(default_factory=list)

    def gold(self) -> EvaluationQuestion:
        passages = _passages(self.context, {title for title, _ in self.supporting_facts})
        return EvaluationQuestion(self.question, self.answer, passages=passages)


class TwoWikiRecord(HotpotRecord):
    """There are no sub-questions, but each evidence triple is the answer to one."""

    type: str
    evidences: list[tuple[Line, Line, Line]]

    def example_kind(self) -> str:
        return "comparison" if "comparison" in self.type else "multi-hop"

    def reasoning(self) -> str:
        steps = [
            Step(question=as_question(relation_question(subject, relation)), answer=answer or None)
            for subject, relation, answer in dict.fromkeys(self.evidences)
        ]
        return render_reasoning(steps)


class SubQaRecord(HotpotRecord):
    """A HotpotQA question, joined with its two sub-questions from the set's other files."""

    subqa_steps: list[Hop]

    def reasoning(self) -> str:
        return render_reasoning([hop.step() for hop in self.subqa_steps])


def _fill_placeholders(text: str, earlier: list[str]) -> str:
    # A number that no step has is part of a name, as in "#9 Dream".
    by_mark = {f"#{n}": words for n, words in enumerate(earlier, start=1)}
    return re.sub(r"# ?(\d+)", lambda mark: by_mark.get(f"#{mark[1]}", mark[0]), text)


def _passages(context: TitledSentences, supporting: set[str]) -> tuple[Passage, ...]:
    return tuple(
        Passage(title, " ".join(sentences), title in supporting) for title, sentences in context
    )
