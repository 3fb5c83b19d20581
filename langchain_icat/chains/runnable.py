"""The chain as a LangChain Runnable."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda, RunnableSerializable
from langchain_core.runnables.config import run_in_executor
from langchain_core.runnables.utils import ConfigurableFieldSpec, get_unique_config_specs
from pydantic import ConfigDict, InstanceOf, SkipValidation

from langchain_icat.chains.answering import Recovery, answer_at_once
from langchain_icat.chains.effects import Call, Plan
from langchain_icat.chains.grounded import Grounding
from langchain_icat.chains.inputs import ChainInput, Question
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.chains.plan_executor import Run
from langchain_icat.chains.prompting import Prompter
from langchain_icat.chains.voting import vote
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import (
    Encoded,
    ascored_examples,
    encode_ahead,
    question_variables,
    scored_examples,
)


class ICATChain(RunnableSerializable[ChainInput, ICATResult]):
    """What `create_icat_chain` returns."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: SkipValidation[Model]
    selector: BaseExampleSelector | None
    prompter: InstanceOf[Prompter]
    recovery: InstanceOf[Recovery]
    grounding: InstanceOf[Grounding] | None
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
        self,
        input: ChainInput,
        config: RunnableConfig | None = None,
        *,
        encoded: Encoded | None = None,
        **kwargs: Any,
    ) -> ICATResult:
        """Answer a question. Keyword arguments go to the model."""

        def answer(given: ChainInput, run_manager: object, config: RunnableConfig) -> ICATResult:
            return next(
                self._run(config, kwargs).results(self._plan(given, encoded), streaming=False)
            )

        return self._call_with_config(answer, input, config)

    async def ainvoke(
        self,
        input: ChainInput,
        config: RunnableConfig | None = None,
        *,
        encoded: Encoded | None = None,
        **kwargs: Any,
    ) -> ICATResult:
        """The async twin of `invoke`."""

        async def answer(
            given: ChainInput, run_manager: object, config: RunnableConfig
        ) -> ICATResult:
            results = self._run(config, kwargs).aresults(
                self._plan(given, encoded), streaming=False
            )
            [result] = [result async for result in results]
            return result

        return await self._acall_with_config(answer, input, config)

    def stream(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[ICATResult]:
        """Yield the result so far after each line or step, and then the whole."""

        def answer(
            given: Iterator[ChainInput], run_manager: object, config: RunnableConfig
        ) -> Iterator[ICATResult]:
            for question in given:
                yield from self._run(config, kwargs).results(self._plan(question), streaming=True)

        yield from self._transform_stream_with_config(iter([input]), answer, config)

    async def astream(
        self, input: ChainInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[ICATResult]:
        """The async twin of `stream`."""

        async def only_input() -> AsyncIterator[ChainInput]:
            yield input

        async def answer(
            given: AsyncIterator[ChainInput], run_manager: object, config: RunnableConfig
        ) -> AsyncIterator[ICATResult]:
            async for question in given:
                run = self._run(config, kwargs)
                async for result in run.aresults(self._plan(question), streaming=True):
                    yield result

        async for result in self._atransform_stream_with_config(only_input(), answer, config):
            yield result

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

    def _run(self, config: RunnableConfig, model_options: dict[str, Any]) -> Run:
        return Run(self.model.bind(**model_options) if model_options else self.model, config)

    def _plan(self, given: ChainInput, encoded: Encoded | None = None) -> Plan[ICATResult]:
        question = self.prompter.read(given)
        nearest = []
        if self.selector is not None:
            select = RunnableLambda(
                partial(scored_examples, self.selector, encoded=encoded),
                partial(ascored_examples, self.selector, encoded=encoded),
                name=type(self.selector).__name__,
            )
            nearest = yield Call(select, self._variables(self.selector, question))
        prompt, examples = self.prompter.build(question, nearest)
        prompts = [prompt.model_copy(update={"sample": n}) for n in range(self.samples)]
        if self.grounding is None:
            plans = [answer_at_once(each, examples, self.recovery) for each in prompts]
        else:
            plans = [self.grounding.answer(question, each, examples) for each in prompts]
        return (yield from plans[0] if self.samples == 1 else vote(plans))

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
