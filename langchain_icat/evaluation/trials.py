"""Put each question to each method."""

import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, Literal

from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.exceptions import OutputParserException
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from langchain_icat.chains.factory import create_icat_chain
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.evaluation.baselines import Example, as_chain_of_thought
from langchain_icat.evaluation.experiment import Experiment
from langchain_icat.evaluation.methods import METHODS, Selection
from langchain_icat.evaluation.retrieval import PassageIndex
from langchain_icat.journal.recorded_model import ProviderError, RecordedModel
from langchain_icat.journal.run_folder import Log
from langchain_icat.journal.workers import outcomes
from langchain_icat.records import ICATResult, ScoredExample

# So many failures before any success end a run, if they are of a kind that waiting will not mend.
_FAILURES_TO_GIVE_UP = 10
_HOPELESS_STATUSES = (401, 403, 404)


class Trial(BaseModel):
    """What one method made of one question, by its number in the sample."""

    method: str
    number: int
    status: Literal["answered", "unreadable", "error"]
    result: ICATResult
    problem: str = ""
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    seconds: float
    support: dict[str, int] | None = None


class Trials:
    """Runs the trials of an experiment that its logs do not have yet."""

    def __init__(self, experiment: Experiment, model: Model, requests: Log, results: Log) -> None:
        self._experiment = experiment
        self._model = model
        self._requests = requests
        self._results = results
        self._hopeless: list[BaseException] = []
        self._stop = threading.Event()

    def run(self, concurrency: int, activity: str = "Asking") -> list[Trial]:
        """Return every trial, in order of question."""
        experiment = self._experiment
        keys = [
            (name, number)
            for number in range(len(experiment.sample))
            for name in experiment.methods
        ]
        done = {key: trial for key in keys if (trial := self._finished(*key))}
        waiting = [key for key in keys if key not in done]
        selections = {name: self._selection(name) for name in dict(waiting)}
        has_succeeded, errors = bool(done), 0
        trials = outcomes(lambda key: self._try(selections, *key), waiting, concurrency, self._stop)
        bar = tqdm(desc=activity, total=len(keys), initial=len(done), disable=None, leave=False)
        with bar, closing(trials):
            for trial in trials:
                done[trial.method, trial.number] = trial
                has_succeeded |= trial.status != "error"
                if trial.status == "error":
                    bar.set_postfix(errors=(errors := errors + 1), refresh=False)
                bar.update()
                if not has_succeeded and len(self._hopeless) >= _FAILURES_TO_GIVE_UP:
                    raise self._hopeless[-1]
        return [done[key] for key in keys]

    def _finished(self, name: str, number: int) -> Trial | None:
        with suppress(ValidationError):
            trial = Trial.model_validate(self._results.get(f"{name}/{number}"))
            return None if trial.status == "error" else trial
        return None

    def _selection(self, name: str) -> Selection:
        try:
            return METHODS[name].selection(
                self._experiment, name, partial(self._reason_about, name)
            )
        except ProviderError as error:
            return partial(_fail, error)

    def _reason_about(self, name: str, questions: Sequence[EvaluationQuestion]) -> list[Example]:
        examples, failure = [], None
        for question in questions:
            model = RecordedModel(self._model, self._requests, f"{name}/demonstration", self._stop)
            chain = create_icat_chain(model, _Chosen([]), prompt=METHODS["zero-shot-cot"].prompt)
            try:
                result = chain.invoke(_asked(question))
            except (OutputParserException, ProviderError) as error:
                failure = error if isinstance(error, ProviderError) else failure
                continue
            worked = {**_asked(question), "reasoning": result.text, "answer": result.answer}
            examples.append(as_chain_of_thought(worked))
        if failure and not examples:
            raise failure
        if len(examples) < len(questions):
            warnings.warn(
                f"{name} has {len(examples)} of its {len(questions)} demonstrations: the model's "
                "replies for the others failed or were unreadable.",
                stacklevel=1,
            )
        return examples

    def _try(self, selections: Mapping[str, Selection], name: str, number: int) -> Trial:
        method, question = METHODS[name], self._experiment.sample[number]
        model = RecordedModel(self._model, self._requests, f"{name}/{number}", self._stop)
        index = retriever = None
        found: list[Document] = []
        if method.is_grounded:
            index = PassageIndex(question.passages, self._experiment.encoder(name))
            retriever = RunnableLambda(partial(_search_and_keep, index, found))
        start = time.perf_counter()
        examples: list[ScoredExample] = []
        outcome: dict[str, Any] = {"status": "answered"}
        try:
            examples = selections[name](question.question)
            chosen = _Chosen(examples)
            chain = create_icat_chain(model, chosen, prompt=method.prompt, retriever=retriever)
            result = chain.invoke(_asked(question))
        except (OutputParserException, ProviderError) as error:
            failed = isinstance(error, ProviderError)
            if failed and error.__cause__ and _is_hopeless(error.__cause__):
                self._hopeless.append(error.__cause__)
            result = ICATResult(text="\n".join(reply.text for reply in model.replies))
            outcome = {
                "status": "error" if failed else "unreadable",
                "problem": str(error).partition("\nFor troubleshooting")[0],
            }
        usages = [reply.usage_metadata for reply in model.replies if reply.usage_metadata]
        trial = Trial(
            method=name,
            number=number,
            **outcome,
            result=result.model_copy(update={"examples": examples}),
            requests=len(model.replies),
            input_tokens=sum(usage["input_tokens"] for usage in usages) if usages else None,
            output_tokens=sum(usage["output_tokens"] for usage in usages) if usages else None,
            seconds=time.perf_counter() - start + model.replayed_seconds,
            support=index.support(question.question, found) if index else None,
        )
        self._results.add(f"{name}/{number}", trial.model_dump())
        return trial


class _Chosen(BaseExampleSelector):
    """Hands the chain the examples that a method has already chosen."""

    def __init__(self, examples: Sequence[ScoredExample]) -> None:
        self._examples = [example for example, _ in examples]

    def add_example(self, example: Example) -> None:
        self._examples.append(example)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[Example]:
        return self._examples


def _fail(error: ProviderError, _: str) -> list[ScoredExample]:
    raise ProviderError(f"No demonstration could be made. {error}") from error.__cause__


def _is_hopeless(error: BaseException) -> bool:
    # By name, because providers' clients are split between httpx and httpx2.
    if isinstance(error, ConnectionRefusedError) or type(error).__name__ == "ConnectError":
        return True
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status in _HOPELESS_STATUSES or bool(error.__cause__ and _is_hopeless(error.__cause__))


def _search_and_keep(index: PassageIndex, found: list[Document], query: str) -> list[Document]:
    documents = index.search(query)
    found.extend(documents)
    return documents


def _asked(question: EvaluationQuestion) -> dict[str, Any]:
    """Return what the model may see of a question, which is none of the gold data."""
    extras = {"context": question.context, "choices": list(question.choices)}
    return {"question": question.question, **{key: v for key, v in extras.items() if v}}
