"""The ways of prompting that `evaluate` compares, one row each, and their applications."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from scipy.cluster.vq import kmeans, vq

from langchain_icat import selectors
from langchain_icat.chains.chain import create_icat_chain
from langchain_icat.chains.prompt import Conversation, Template
from langchain_icat.datasets.loading import Case, Source
from langchain_icat.encoders.transformer import Encoder
from langchain_icat.evaluation import leaks
from langchain_icat.evaluation.experiment import Experiment
from langchain_icat.evaluation.journal import Journal
from langchain_icat.evaluation.leaks import Chosen, Row
from langchain_icat.evaluation.trials import Application, Runner, raise_failure
from langchain_icat.examples.keys import MAX_QUESTION_CHARACTERS
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.values import choices_text
from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.messages import EndingKind, find_ending, reply_text, visible_text
from langchain_icat.parsing.output_parser import read_reply
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.store.encoding import encoding_by

_MAX_CLUSTERED = 1000
_PASSAGES_A_STEP = 3

# Returns the transfer examples for a question's text, nearest first.
Selection = Callable[[str], list[ScoredExample]]
# Makes the selection of the method with a name.
ExampleSource = Callable[[Experiment, str, Journal], Selection]


def _fixed(examples: Iterable[Row]) -> Selection:
    return partial(leaks.other_questions, [ScoredExample(example, None) for example in examples])


def _selected(
    kind: type[selectors.StoreSelector], own_options: Callable[[Experiment], Row] = lambda _: {}
) -> ExampleSource:
    def make(experiment: Experiment, name: str, _: Journal) -> Selection:
        options = {"exclude_question": True, "tenant_key": None, **own_options(experiment)}
        encoder, k = experiment.encoder(name), experiment.k
        if id(encoder) in experiment.stores:
            selector = kind(experiment.stores[id(encoder)], **options)
        else:
            selector = kind.from_examples(experiment.pool, encoder=encoder, **options)
            experiment.stores[id(encoder)] = selector.store
        if isinstance(selector, selectors.TunedExampleSelector):
            selector.tune()
        # A pool that cannot be indexed should fail once, here, and not for every question.
        selector.warm_up()
        layout = selector.layout()
        copies = Counter(leaks.question_key(layout.read(row).input) for row in experiment.pool)

        def select(question: str) -> list[ScoredExample]:
            spare = copies[leaks.question_key(question)]
            found = selector.select_with_scores(question, k=k + spare)
            flat = (ScoredExample(leaks.transfer_example(layout.read(r)), far) for r, far in found)
            return leaks.other_questions(flat, question)[:k]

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
    cases = experiment.questions[-_MAX_CLUSTERED:]
    encoded = encoding_by(experiment.encoder(name)).questions(
        [case.gold.question for case in cases]
    )
    vectors = np.array([tokens[:, -1].mean(axis=0) for tokens in encoded])
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    count, rng = min(experiment.k, len(cases)), np.random.default_rng(experiment.seed)
    nearest = vq(kmeans(vectors, count, iter=5, rng=rng)[0], vectors)[0]
    central = {number: leaks.asking(cases[number]) for number in sorted(set(nearest.tolist()))}
    zero_shot = method_app(experiment, "zero-shot-cot", journal)
    trials = Runner().run({f"{name}/demonstration": zero_shot}, central)
    # Without one of them, every reply would be paid for again once it is there.
    raise_failure(trials)
    examples = [
        leaks.asked(cases[trial.number].gold)
        | {"reasoning": _as_prose(trial.result.text), "answer": trial.result.answer}
        for trial in trials
        if trial.status == "answered"
    ]
    if len(examples) < len(trials):
        lost = len(trials) - len(examples)
        warnings.warn(f"{name} lacks {lost} demonstrations, which were unreadable.", stacklevel=1)
    return _fixed(examples)


def _prompt(instruction: str, request: str = "") -> ChatPromptTemplate:
    # Every method ends the same way and has the same parser, so that none loses by its format.
    end = "Always end with one line that holds only the short answer:\n[Final Answer]: the answer"
    system = SystemMessage(f"{instruction}\n{end}")
    return ChatPromptTemplate([system, ("human", "{question}" + request)])


_DIRECT = _prompt("Answer the question directly, as in the examples.")
_ZERO_SHOT = _prompt(
    "Work out the answer step by step, and write each step down before you answer.",
    "\nLet's think step by step, and give the final answer only after the steps.",
)
_COT = _prompt("Answer the question, thinking step by step as in the examples.")
_SELF_ASK = _prompt("Answer the question, asking yourself follow-ups as in the examples.")
_PLAIN = "Reply to the last input as in the examples, with the output and nothing else."


class Method(NamedTuple):
    """Where a method's examples come from, and its prompt if that is not ICAT's."""

    examples: ExampleSource
    prompt: Template | None = None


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
            lambda e: {"questions": [case.gold.question for case in e.questions]},
        )
    ),
    "random": Method(_selected(selectors.RandomExampleSelector, lambda e: {"seed": e.seed})),
    "knn": Method(_selected(selectors.KNNExampleSelector)),
    "mmr": Method(_selected(selectors.MMRExampleSelector)),
    "ftd": Method(_selected(selectors.FTDExampleSelector)),
    "tuned": Method(_selected(selectors.TunedExampleSelector, lambda e: {"seed": e.seed})),
    "grounded": Method(_selected(selectors.FTDExampleSelector)),
}


def read_experiment(target: Source | None, **options: Any) -> Experiment:
    """Return the experiment that the options of `evaluate` describe, if its methods can run."""
    experiment = Experiment(target, **options)
    for name in [*(experiment.methods or [""]), *experiment.encoders]:
        if name not in METHODS:
            raise ValueError(f"There is no method {name!r}. Choose among {', '.join(METHODS)}.")
    if "grounded" in experiment.methods and not any(c.gold.passages for c in experiment.sample):
        raise ValueError(
            "The method 'grounded' retrieves from each question's passages, and the target has "
            "none. Use a file with passages, or leave the method out."
        )
    return experiment


def method_cases(experiment: Experiment) -> list[Case]:
    """Return the sample as the methods get it. Which passages support an answer is gold data."""
    return [
        leaks.asking(case, passages=[(each.title, each.text) for each in case.gold.passages])
        for case in experiment.sample
    ]


def method_app(experiment: Experiment, name: str, journal: Journal) -> Application:
    """Return the application that answers by one method, with every reply in the journal."""
    select, prompt = METHODS[name].examples(experiment, name, journal), METHODS[name].prompt
    model = journal.bind(instruction=experiment.instruction)

    def ask(inputs: Row, chosen: Chosen) -> ICATResult:
        question, retriever = inputs["asked"], None
        if name == "grounded":
            retriever = _retriever(inputs["passages"], experiment.encoder(name))
        elif experiment.is_plain and not prompt:
            reply = model.invoke(_plain_prompt(question, chosen.examples))
            return _plain_result(reply, journal.is_completion)
        return create_icat_chain(model, chosen, prompt=prompt, retriever=retriever).invoke(question)

    return lambda inputs: leaks.answer_with(
        select(inputs["asked"]["question"]), partial(ask, inputs)
    )


def _retriever(
    passages: Sequence[tuple[str, str]], encoder: Encoder
) -> RunnableLambda[str, list[Document]]:
    """Return a retriever of a question's own passages, by the cosine of sentence vectors."""
    documents = [Document(text, metadata={"title": title}) for title, text in passages]
    texts = ["\n".join(each).strip()[:MAX_QUESTION_CHARACTERS] for each in passages]
    rows = [{"query": text, "number": number} for number, text in enumerate(texts) if text]
    index = selectors.KNNExampleSelector.from_examples(rows, encoder=encoder, k=_PASSAGES_A_STEP)
    return RunnableLambda(
        lambda query: [documents[row["number"]] for row, _ in index.select_with_scores(query)]
    )


def _plain_prompt(question: Row, examples: Sequence[ScoredExample]) -> Conversation:
    """Return the examples as turns, with the nearest last, and then the question."""

    def turn(row: Row) -> HumanMessage:
        text, extras = row["question"], (row.get("context", ""), choices_text(row.get("choices")))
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
