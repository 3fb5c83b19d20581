"""Put each question to each method."""

import time
from collections.abc import Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, Literal

from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.exceptions import OutputParserException
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from langchain_icat.chains.chain import create_icat_chain
from langchain_icat.chains.wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.evaluation.baselines import Example, as_chain_of_thought
from langchain_icat.evaluation.design import Design
from langchain_icat.evaluation.journal import Log
from langchain_icat.evaluation.methods import METHODS
from langchain_icat.evaluation.recording import ProviderError, RecordedModel
from langchain_icat.evaluation.retrieval import PassageIndex
from langchain_icat.quiet import progress_bar
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import scored_examples

# So many failures before any success end a run, if they are of a kind that waiting will not mend.
_FAILURES_TO_GIVE_UP = 10
_HOPELESS_STATUSES = (None, 401, 403, 404)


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
    """Runs the trials of a design that its logs do not have yet."""

    def __init__(self, design: Design, model: Model, requests: Log, results: Log) -> None:
        self._design = design
        self._model = model
        self._requests = requests
        self._results = results
        self._failures: list[BaseException | None] = []

    def run(self, concurrency: int) -> list[Trial]:
        """Return every trial, in order of question."""
        design = self._design
        keys = [(name, number) for number in range(len(design.sample)) for name in design.methods]
        done = {key: trial for key in keys if (trial := self._finished(*key))}
        waiting = [key for key in keys if key not in done]
        selectors = {name: self._selector(name) for name in dict(waiting)}
        # Its threads are daemons, so Ctrl-C does not wait for requests under way.
        with ThreadPool(concurrency) as threads, progress_bar("Asking", len(keys), "answer") as bar:
            bar.update(len(done))
            for trial in threads.imap_unordered(lambda key: self._try(selectors, *key), waiting):
                done[trial.method, trial.number] = trial
                bar.update()
                if all(t.status == "error" for t in done.values()):
                    self._give_up_if_hopeless()
        return [done[key] for key in keys]

    def _finished(self, name: str, number: int) -> Trial | None:
        saved = self._results.get(f"{name}/{number}")
        return Trial.model_validate(saved) if saved and saved["status"] != "error" else None

    def _selector(self, name: str) -> BaseExampleSelector:
        return METHODS[name].selector(self._design, name, partial(self._reason_about, name))

    def _reason_about(self, name: str, questions: Sequence[EvaluationQuestion]) -> list[Example]:
        selector = self._selector("zero-shot-cot")
        examples = []
        for question in questions:
            model = RecordedModel(self._model, self._requests, f"{name}/demonstration")
            chain = create_icat_chain(model, selector, prompt=METHODS["zero-shot-cot"].prompt)
            try:
                result = chain.invoke(_asked(question))
            except OutputParserException:
                continue
            except ProviderError as error:
                raise error.__cause__ or error from None
            worked = {**_asked(question), "reasoning": result.text, "answer": result.answer}
            examples.append(as_chain_of_thought(worked))
        return examples

    def _try(self, selectors: dict[str, BaseExampleSelector], name: str, number: int) -> Trial:
        method, question = METHODS[name], self._design.sample[number]
        model = RecordedModel(self._model, self._requests, f"{name}/{number}")
        index = retriever = None
        found: list[Document] = []
        if method.is_grounded:
            index = PassageIndex(question.passages, self._design.encoder(name))
            retriever = RunnableLambda(partial(_search_and_keep, index, found))
        chain = create_icat_chain(model, selectors[name], prompt=method.prompt, retriever=retriever)
        start = time.perf_counter()
        outcome: dict[str, Any]
        try:
            outcome = {"status": "answered", "result": chain.invoke(_asked(question))}
        except (OutputParserException, ProviderError) as error:
            failed = isinstance(error, ProviderError)
            self._failures += [error.__cause__] if failed else []
            examples = scored_examples(selectors[name], {"question": question.question})
            text = "\n".join(reply.text for reply in model.replies)
            outcome = {
                "status": "error" if failed else "unreadable",
                "result": ICATResult(text=text, examples=examples),
                "problem": str(error).partition("\nFor troubleshooting")[0],
            }
        usages = [reply.usage_metadata for reply in model.replies if reply.usage_metadata]
        trial = Trial(
            method=name,
            number=number,
            **outcome,
            requests=len(model.replies),
            input_tokens=sum(usage["input_tokens"] for usage in usages) if usages else None,
            output_tokens=sum(usage["output_tokens"] for usage in usages) if usages else None,
            seconds=time.perf_counter() - start + model.replayed_seconds,
            support=index.support(question.question, found) if index else None,
        )
        self._results.add(f"{name}/{number}", trial.model_dump())
        return trial

    def _give_up_if_hopeless(self) -> None:
        hopeless = [
            error
            for error in self._failures
            if error and getattr(error, "status_code", None) in _HOPELESS_STATUSES
        ]
        if len(hopeless) >= _FAILURES_TO_GIVE_UP:
            raise hopeless[-1]


def _search_and_keep(index: PassageIndex, found: list[Document], query: str) -> list[Document]:
    documents = index.search(query)
    found.extend(documents)
    return documents


def _asked(question: EvaluationQuestion) -> dict[str, Any]:
    """Return what the model may see of a question, which is none of the gold data."""
    extras = {"context": question.context, "choices": list(question.choices)}
    return {"question": question.question, **{key: v for key, v in extras.items() if v}}
