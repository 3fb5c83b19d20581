"""The chain as a LangChain Runnable."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSerializable
from langchain_core.runnables.config import run_in_executor
from langchain_core.runnables.utils import ConfigurableFieldSpec, get_unique_config_specs
from pydantic import ConfigDict, InstanceOf, SkipValidation

from langchain_icat.chains.answer_type import AnswerType
from langchain_icat.chains.answering import Recovery, answer_at_once
from langchain_icat.chains.effects import Plan, Select
from langchain_icat.chains.expectation import Expectation
from langchain_icat.chains.grounded import Grounding
from langchain_icat.chains.inputs import ChainInput, Question
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.chains.plan_executor import Run
from langchain_icat.chains.prompt_builder import Prompter
from langchain_icat.chains.voting import vote
from langchain_icat.examples.values import as_text, labelled_choices
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import (
    Encoded,
    encode_ahead,
    question_variables,
    within_callers_filter,
)


class ICATChain(RunnableSerializable[ChainInput, ICATResult]):
    """What `create_icat_chain` returns."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: SkipValidation[Model]
    selector: BaseExampleSelector | None
    prompter: InstanceOf[Prompter]
    recovery: InstanceOf[Recovery]
    grounding: InstanceOf[Grounding] | None
    answer_type: InstanceOf[AnswerType] | None
    samples: int

    def __repr__(self) -> str:
        return f"ICATChain(model={type(self.model).__name__}, selector={self.selector!r:.400})"

    @property
    def InputType(self) -> Any:
        """The usual forms of a question."""
        return str | dict[str, Any] | list[AnyMessage]

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        """What can be configured on the model and the retriever."""
        parts = [self.model, *([self.grounding.retriever] if self.grounding else [])]
        return get_unique_config_specs(spec for part in parts for spec in part.config_specs)

    def invoke(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> ICATResult:
        """Answer a question. Keyword arguments go to the model."""
        return self._answerer(False, **kwargs).invoke(input, within_callers_filter(config))

    async def ainvoke(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> ICATResult:
        """The async twin of `invoke`."""
        return await self._answerer(False, **kwargs).ainvoke(input, within_callers_filter(config))

    def stream(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[ICATResult]:
        """Yield the result so far after each line or step, and then the whole."""
        return self._answerer(True, **kwargs).stream(input, within_callers_filter(config))

    def astream(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[ICATResult]:
        """The async twin of `stream`."""
        return self._answerer(True, **kwargs).astream(input, within_callers_filter(config))

    def batch(
        self,
        inputs: list[ChainInput],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        **kwargs: Any,
    ) -> list[ICATResult]:
        """Answer several questions at the same time, encoding them together."""
        return super().batch(inputs, config, encoded=self._encoded(inputs), **kwargs)

    async def abatch(
        self,
        inputs: list[ChainInput],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        **kwargs: Any,
    ) -> list[ICATResult]:
        """The async twin of `batch`."""
        encoded = await run_in_executor(None, self._encoded, inputs)
        return await super().abatch(inputs, config, encoded=encoded, **kwargs)

    def _answerer(
        self, streaming: bool, encoded: Encoded | None = None, **model_options: Any
    ) -> Runnable[ChainInput, ICATResult]:
        """Return one call's work as a Runnable, which sees to callbacks and the config."""
        model = self.model.bind(**model_options) if model_options else self.model

        def answer(given: ChainInput, config: RunnableConfig) -> Iterator[ICATResult]:
            run = Run(model, config)
            yield from run.results(run.with_usage(self._plan(given, encoded)), streaming)

        async def aanswer(given: ChainInput, config: RunnableConfig) -> AsyncIterator[ICATResult]:
            run = Run(model, config)
            async for result in run.aresults(run.with_usage(self._plan(given, encoded)), streaming):
                yield result

        return RunnableLambda(answer, aanswer, name=self.get_name())  # type: ignore[arg-type]

    def _plan(self, given: ChainInput, encoded: Encoded | None = None) -> Plan[ICATResult]:
        question = self.prompter.read(given)
        expected = Expectation(self.answer_type, labelled_choices(question.choices))
        nearest = []
        if self.selector is not None:
            nearest = yield Select(self.selector, self._variables(self.selector, question), encoded)
        prompt, examples = self.prompter.build(question, nearest)
        prompts = [prompt.model_copy(update={"sample": n}) for n in range(self.samples)]
        if self.grounding is None:
            plans = [answer_at_once(each, examples, self.recovery, expected) for each in prompts]
        else:
            plans = [self.grounding.answer(question, each, examples, expected) for each in prompts]
        result = yield from plans[0] if self.samples == 1 else vote(plans, expected.identity)
        return result.model_copy(update={"asked": self._asked(question)})

    def _asked(self, question: Question) -> dict[str, Any]:
        """Return the question as the selector's pool would hold it."""
        asked = {"question": question.text}
        if self.selector is not None:
            asked = self._variables(self.selector, question)
        given = {"context": question.context, "choices": question.choices}
        asked |= {key: value for key, value in given.items() if value}
        return dict(json.loads(json.dumps(asked, default=as_text, skipkeys=True)))

    @staticmethod
    def _variables(selector: BaseExampleSelector, question: Question) -> dict[str, Any]:
        others = {**question.variables, "context": question.context}
        return question_variables(selector, question.text, others)

    def _encoded(self, inputs: Sequence[ChainInput]) -> Encoded:
        if self.selector is None:
            return {}
        asked = []
        for given in inputs:
            # A bad input raises in its own call, where `return_exceptions` can catch it.
            with suppress(Exception):
                asked.append(self._variables(self.selector, self.prompter.read(given)))
        return encode_ahead(self.selector, asked)
