"""Each built-in method as an application, whose every reply is logged."""

import threading
import warnings
from collections.abc import Sequence
from functools import partial

from langchain_core.documents import Document
from langchain_core.exceptions import OutputParserException
from langchain_core.runnables import RunnableLambda

from langchain_icat.chains.factory import create_icat_chain
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.evaluation.methods.baselines import Example, as_chain_of_thought
from langchain_icat.evaluation.methods.experiment import Experiment
from langchain_icat.evaluation.methods.plain_prompt import plain_prompt, plain_result
from langchain_icat.evaluation.methods.retrieval import PassageIndex
from langchain_icat.evaluation.methods.table import METHODS, Selection
from langchain_icat.evaluation.observer import Observer
from langchain_icat.journal.recorded_model import ProviderError, RecordedModel
from langchain_icat.journal.run_folder import Log
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.cases import asked
from langchain_icat.scoring.leaks import Chosen


class MethodApp:
    """Answers an experiment's questions by one method."""

    def __init__(self, experiment: Experiment, model: Model, requests: Log, name: str) -> None:
        self._experiment = experiment
        self._model = model
        self._requests = requests
        self._name = name
        self._select: Selection
        try:
            self._select = METHODS[name].selection(experiment, name, self._reason_about)
        except ProviderError as error:
            self._select = partial(_fail, error)

    def __call__(self, number: int, observer: Observer) -> str:
        """Return the answer to a question of the sample, and tell the observer the rest."""
        method, question = METHODS[self._name], self._experiment.sample[number]
        model = self._recorded(str(number), observer.stop)
        index = retriever = None
        found: list[Document] = []
        if method.is_grounded:
            index = PassageIndex(question.passages, self._experiment.encoder(self._name))
            retriever = RunnableLambda(partial(_search_and_keep, index, found))
        try:
            observer.examples = self._select(question.question)
            if self._experiment.is_plain and not (method.prompt or method.is_grounded):
                reply = model.invoke(plain_prompt(question, observer.examples))
                observer.result = plain_result(reply, self._model)
            else:
                chosen = Chosen(observer.examples)
                chain = create_icat_chain(model, chosen, prompt=method.prompt, retriever=retriever)
                observer.result = chain.invoke(asked(question)).model_copy(update={"examples": []})
            return observer.result.answer
        except (OutputParserException, ProviderError):
            observer.result = ICATResult(text="\n".join(reply.text for reply in model.replies))
            raise
        finally:
            observer.usages = [reply.usage_metadata for reply in model.replies]
            observer.replayed_seconds = model.replayed_seconds
            observer.support = index.support(question.question, found) if index else None

    def _recorded(self, purpose: str, stop: threading.Event) -> RecordedModel:
        key = f"{self._name}/{purpose}"
        return RecordedModel(self._model, self._requests, key, stop, self._experiment.instruction)

    def _reason_about(self, questions: Sequence[EvaluationQuestion]) -> list[Example]:
        examples, failure = [], None
        for question in questions:
            model = self._recorded("demonstration", threading.Event())
            chain = create_icat_chain(model, Chosen([]), prompt=METHODS["zero-shot-cot"].prompt)
            try:
                result = chain.invoke(asked(question))
            except (OutputParserException, ProviderError) as error:
                failure = error if isinstance(error, ProviderError) else failure
                continue
            worked = {**asked(question), "reasoning": result.text, "answer": result.answer}
            examples.append(as_chain_of_thought(worked))
        if failure and not examples:
            raise failure
        if len(examples) < len(questions):
            warnings.warn(
                f"{self._name} has {len(examples)} of its {len(questions)} demonstrations: the "
                "model's replies for the others failed or were unreadable.",
                stacklevel=1,
            )
        return examples


def _fail(error: ProviderError, _: str) -> list[ScoredExample]:
    raise ProviderError(f"No demonstration could be made. {error}") from error.__cause__


def _search_and_keep(index: PassageIndex, found: list[Document], query: str) -> list[Document]:
    documents = index.search(query)
    found.extend(documents)
    return documents
