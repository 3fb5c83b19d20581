"""The ways of prompting that `evaluate` compares, one row each, and their applications."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseLLM
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda

from langchain_icat import selectors
from langchain_icat.chains.chain import create_icat_chain
from langchain_icat.chains.prompt import Conversation, Template
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.datasets.loading import Case
from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.evaluation.trials import TRIAL_EVENT
from langchain_icat.examples.keys import MAX_QUESTION_CHARACTERS
from langchain_icat.examples.layout import Layout
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.values import choices_text
from langchain_icat.journal.format_1 import inner_models
from langchain_icat.journal.replies import Journal, RecordedModel
from langchain_icat.leaks import FixedSelector, asked, other_questions, transfer_example
from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.messages import EndingKind, find_ending, reply_text, visible_text
from langchain_icat.parsing.output_parser import read_reply
from langchain_icat.records import ICATResult, ScoredExample

_MAX_CLUSTERED = 1000
_PASSAGES_A_STEP = 3

Row = dict[str, Any]
# Returns the transfer examples for a question's text, nearest first.
Selection = Callable[[str], list[ScoredExample]]


@dataclass
class Experiment:
    """What all the methods of an evaluation share.

    Attributes:
        name: What the report calls the target.
        cases: The sample that is asked.
        questions: All of the target's questions, which begin with the sample's.
        is_plain: Whether a selector's examples are shown as bare inputs and outputs.
    """

    name: str
    methods: list[str]
    cases: list[Case]
    questions: list[EvaluationQuestion]
    pool: list[Row]
    demonstrations: list[Row]
    k: int
    seed: int
    is_plain: bool
    instruction: str
    encoders: Mapping[str, TokenEncoder]
    _default_encoder: TokenEncoder = field(default_factory=TransformerEncoder)
    _stores: dict[int, Any] = field(default_factory=dict)

    def encoder(self, method: str) -> TokenEncoder:
        """Return a method's own encoder, or the default."""
        return self.encoders.get(method, self._default_encoder)

    def selector(
        self, kind: type[selectors.StoreSelector], method: str, **options: Any
    ) -> selectors.StoreSelector:
        """Return a selector over the pool. Methods that share an encoder share a store."""
        encoder = self.encoder(method)
        if id(encoder) in self._stores:
            return kind(self._stores[id(encoder)], **options)
        selector = kind.from_examples(self.pool, encoder=encoder, **options)
        self._stores[id(encoder)] = selector.store
        return selector


# Where a method's examples come from

ExampleSource = Callable[[Experiment, str, Journal], Selection]


def _fixed(examples: Iterable[Row]) -> Selection:
    return partial(other_questions, [ScoredExample(example, None) for example in examples])


def _selected(
    kind: type[selectors.StoreSelector], options: Callable[[Experiment], Row] = lambda _: {}
) -> ExampleSource:
    def make(experiment: Experiment, name: str, _: Journal) -> Selection:
        selector = experiment.selector(kind, name, exclude_question=True, **options(experiment))
        layout = Layout.of(experiment.pool)
        if isinstance(selector, selectors.TunedExampleSelector):
            selector.tune()

        def select(question: str, count: int = experiment.k) -> list[ScoredExample]:
            found = selector.select_with_scores(question, k=count)
            flat = (ScoredExample(transfer_example(layout.read(row)), far) for row, far in found)
            kept = other_questions(flat, question)
            is_enough = len(kept) >= experiment.k or len(found) < count
            return kept[: experiment.k] if is_enough else select(question, 2 * count)

        # A pool that cannot be indexed should fail once, here, and not for every question.
        select(experiment.questions[0].question)
        return select

    return make


def _demonstrated(style: Callable[[str], str]) -> ExampleSource:
    """The experiment's demonstrations, with their reasoning rewritten by `style`."""
    return lambda experiment, *_: _fixed(
        {**each, "reasoning": style(each.get("reasoning", ""))}
        for each in experiment.demonstrations
    )


def _as_prose(reasoning: str) -> str:
    parts = read_reply(reasoning)
    from_steps = " ".join(f"{step.question} {step.answer or ''}".strip() for step in parts.steps)
    return parts.rationale or from_steps


def _as_self_ask(reasoning: str) -> str:
    """Return reasoning in the format of Press et al."""
    parts = read_reply(reasoning)
    lines = [f"Are follow up questions needed here: {'Yes' if parts.steps else 'No'}."]
    for step in parts.steps:
        lines.append(f"Follow up: {step.question}")
        lines += [f"Intermediate answer: {step.answer}"] if step.answer else []
    if parts.rationale and not any(step.answer for step in parts.steps):
        lines.append(parts.rationale)
    return "\n".join(lines)


def _auto_cot(experiment: Experiment, name: str, journal: Journal) -> Selection:
    """The model's own reasoning on the central question of each k-means cluster."""
    from scipy.cluster.vq import kmeans, vq

    questions = experiment.questions[-_MAX_CLUSTERED:]
    encoded = experiment.encoder(name).encode([each.question for each in questions])
    vectors = np.array([np.mean(np.asarray(tokens), axis=0) for tokens in encoded])
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    count, rng = min(experiment.k, len(questions)), np.random.default_rng(experiment.seed)
    nearest = vq(kmeans(vectors, count, iter=5, rng=rng)[0], vectors)[0]
    central = [asked(questions[index]) for index in sorted(set(nearest.tolist()))]
    examples, failure = [], None
    for question in central:
        model = RecordedModel(journal, name, None, experiment.instruction, f"{name}/demonstration")
        try:
            result = create_icat_chain(model, FixedSelector([]), prompt=_ZERO_SHOT).invoke(question)
        except Exception as error:
            failure = failure if isinstance(error, OutputParserException) else error
        else:
            reasoning = _as_prose(result.text)
            examples.append({**question, "reasoning": reasoning, "answer": result.answer})
    if failure and not examples:
        return partial(_fail, failure)
    if len(examples) < len(central):
        warnings.warn(
            f"{name} has {len(examples)} of its {len(central)} demonstrations: the model's "
            "replies for the others failed or were unreadable.",
            stacklevel=1,
        )
    return _fixed(examples)


def _fail(error: Exception, _: str) -> list[ScoredExample]:
    raise RuntimeError(f"No demonstration could be made: {error}") from error


# The methods


def _prompt(instruction: str, request: str = "") -> ChatPromptTemplate:
    # Every method ends the same way and has the same parser, so that none loses by its format.
    ending = (
        "Always end with one line that holds only the short answer:\n[Final Answer]: the answer"
    )
    return ChatPromptTemplate(
        [SystemMessage(f"{instruction}\n{ending}"), ("human", "{question}" + request)]
    )


_DIRECT = _prompt("Answer the question directly, as in the examples.")
_ZERO_SHOT = _prompt(
    "Work out the answer step by step, and write each step down before you answer.",
    "\nLet's think step by step, and give the final answer only after the steps.",
)
_COT = _prompt("Answer the question, thinking step by step as in the examples.")
_SELF_ASK = _prompt("Answer the question, asking yourself follow-ups as in the examples.")
_PLAIN = "Reply to the last input as in the examples, with the output and nothing else."


@dataclass(frozen=True)
class Method:
    """Where a method's examples come from, and its prompt if that is not ICAT's."""

    examples: ExampleSource
    prompt: Template | None = None
    is_grounded: bool = False


METHODS = {
    "few-shot": Method(_demonstrated(lambda _: ""), _DIRECT),
    "zero-shot-cot": Method(lambda *_: _fixed([]), _ZERO_SHOT),
    "few-shot-cot": Method(_demonstrated(_as_prose), _COT),
    "self-ask": Method(_demonstrated(_as_self_ask), _SELF_ASK),
    "auto-cot": Method(_auto_cot, _COT),
    "static-random": Method(
        _selected(
            selectors.RandomExampleSelector, lambda e: {"seed": e.seed, "per_question": False}
        )
    ),
    "static": Method(
        _selected(
            selectors.StaticExampleSelector,
            lambda e: {"questions": [each.question for each in e.questions]},
        )
    ),
    "random": Method(_selected(selectors.RandomExampleSelector, lambda e: {"seed": e.seed})),
    "knn": Method(_selected(selectors.KNNExampleSelector)),
    "mmr": Method(_selected(selectors.MMRExampleSelector)),
    "ftd": Method(_selected(selectors.FTDExampleSelector)),
    "tuned": Method(_selected(selectors.TunedExampleSelector, lambda e: {"seed": e.seed})),
    "grounded": Method(_selected(selectors.FTDExampleSelector), is_grounded=True),
}


# A method as an application


def method_inputs(number: int, question: EvaluationQuestion) -> Row:
    """Return what a method's application gets of the sample's question with this number."""
    # Which passages support the answer is gold data.
    passages = [(each.title, each.text) for each in question.passages]
    return {"number": number, "asked": asked(question), "passages": passages}


def method_app(experiment: Experiment, name: str, journal: Journal) -> Callable[[Row], str]:
    """Return the application that answers by one method, with every reply in the journal."""
    method = METHODS[name]
    select = method.examples(experiment, name, journal)

    def answer(inputs: Row) -> str:
        question, older_scope = inputs["asked"], f"{name}/{inputs['number']}"
        model = RecordedModel(journal, name, question, experiment.instruction, older_scope)
        examples = select(question["question"])
        index = (
            _Passages(inputs["passages"], experiment.encoder(name)) if method.is_grounded else None
        )
        result = None
        try:
            if experiment.is_plain and not (method.prompt or index):
                reply = model.invoke(_plain_prompt(question, examples))
                result = _plain_result(reply, isinstance(inner_models(journal.model)[0], BaseLLM))
            else:
                retriever = RunnableLambda(index.search) if index else None
                shown = FixedSelector(examples)
                chain = create_icat_chain(model, shown, prompt=method.prompt, retriever=retriever)
                result = chain.invoke(question)
            return result.answer
        finally:
            # No callback hears of a saved reply, and it should count as it did when it was new.
            result = result or ICATResult(text="\n".join(map(reply_text, model.replies)))
            told = {
                **model.usage(),
                "seconds": model.seconds,
                "is_replayed": model.is_replayed,
                "result": result.model_copy(update={"examples": examples}),
                "retrieved": index.retrieved(question["question"]) if index else None,
            }
            dispatch_custom_event(TRIAL_EVENT, told)

    return answer


def _plain_prompt(question: Row, examples: Sequence[ScoredExample]) -> Conversation:
    """Return the examples as turns, with the nearest last, and then the question."""

    def turn(row: Row) -> HumanMessage:
        extras = row.get("context", ""), choices_text(row.get("choices", []))
        text = row["question"]
        return HumanMessage(render_question(text, *extras) if any(extras) else text)

    messages: list[BaseMessage] = [SystemMessage(_PLAIN)]
    for example, _ in reversed(examples):
        messages += [turn(example), AIMessage(example["answer"])]
    return Conversation(messages=[*messages, turn(question)])


def _plain_result(reply: AIMessage, is_completion: bool) -> ICATResult:
    """Return the whole reply as the answer, unless it was refused or cut off."""
    text, ending = reply_text(reply), find_ending(reply)
    answer = visible_text(text).strip()
    if ending.kind is EndingKind.REFUSAL:
        raise RefusalError(f"The model refused ({ending.reason[:200]!r}).", llm_output=text)
    if is_completion and "\n\n" in answer:
        # A completion model goes on to invent the next example.
        answer = answer.partition("\n\n")[0]
    elif ending.kind is not EndingKind.NORMAL:
        message = f"The reply was cut off (finish reason {ending.reason!r}). Raise the token limit."
        raise TruncatedReplyError(message, llm_output=text)
    if not answer:
        raise MissingAnswerError("The reply is empty.", llm_output=text)
    return ICATResult(answer=answer, text=text, usage=reply.usage_metadata)


class _Passages:
    """A question's own passages, by the cosine of their sentence vectors."""

    def __init__(self, passages: Sequence[tuple[str, str]], encoder: TokenEncoder) -> None:
        self._passages = passages
        texts = ["\n".join(each).strip()[:MAX_QUESTION_CHARACTERS] for each in passages]
        rows = [{"query": text, "number": number} for number, text in enumerate(texts) if text]
        self._selector = selectors.KNNExampleSelector.from_examples(rows, encoder=encoder)
        self._found: set[int] = set()

    def search(self, query: str) -> list[Document]:
        """Return the passages for one step."""
        numbers = self._nearest(query, _PASSAGES_A_STEP)
        self._found.update(numbers)
        found = (self._passages[number] for number in numbers)
        return [Document(text, metadata={"title": title}) for title, text in found]

    def retrieved(self, question: str) -> dict[str, list[int]]:
        """Return what the steps found, and as many passages for the whole question at once."""
        at_once = self._nearest(question, len(self._found))
        return {"found_by_steps": sorted(self._found), "found_at_once": at_once}

    def _nearest(self, query: str, count: int) -> list[int]:
        return [row["number"] for row, _ in self._selector.select_with_scores(query, k=count)]
