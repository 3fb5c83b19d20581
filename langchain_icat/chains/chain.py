"""The chain: question, examples, prompt, model, parser, result."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSerializable
from langchain_core.runnables.config import run_in_executor
from langchain_core.runnables.utils import ConfigurableFieldSpec, get_unique_config_specs
from pydantic import ConfigDict, InstanceOf, SkipValidation

from langchain_icat.chains.answer import AnswerReader, AnswerType
from langchain_icat.chains.grounded import HOP_INSTRUCTION, Grounding, hop_exchanges
from langchain_icat.chains.models import Model, prepare_model
from langchain_icat.chains.plan import Ask, Call, Plan, Run
from langchain_icat.chains.prompt import OwnPrompt, Prompter, Template, worked_exchanges
from langchain_icat.datasets import load_examples
from langchain_icat.examples.values import as_text, labelled_choices
from langchain_icat.options import estimate_tokens, whole_number
from langchain_icat.prompts.question import ChainInput, Question, read_question
from langchain_icat.prompts.templates import INSTRUCTION
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.selectors.any_selector import (
    Encoded,
    ascored_examples,
    check_selector,
    encode_ahead,
    question_variables,
    read_examples,
    scored_examples,
    within_callers_filter,
)
from langchain_icat.selectors.fixed import FTDExampleSelector


def create_icat_chain(
    model: Model,
    selector: BaseExampleSelector | None = None,
    *,
    retriever: Runnable[str, Any] | None = None,
    response_format: Any = None,
    samples: int = 1,
    prompt: Template | None = None,
    follow_up: bool = True,
    sub_answer_fallback: bool = False,
    paper_sampling: bool = False,
    max_prompt_tokens: int | None = None,
    count_tokens: Callable[[str], int] | None = None,
    max_steps: int = 8,
) -> RunnableSerializable[ChainInput, ICATResult]:
    """Return a Runnable that answers a question by imitating the nearest worked examples.

    It takes a string, a dict with `question` and optional `context` and `choices`, or messages.
    Whatever else the input holds is shown to the model with the context.
    Stream chunks are cumulative, and the last equals what `invoke` returns. A reply without an
    answer raises `OutputParserException`; a provider's errors pass through as they are.

    ```python
    chain = create_icat_chain(init_chat_model("openai:gpt-5-mini"))
    chain.invoke("Where was the director of Alien born?").answer
    ```

    Args:
        model: Any chat or completion model, wrapped ones too.
        selector: Any example selector. By default FTD over the starter pool.
        retriever: Answer each sub-question from the documents that this finds for it.
        response_format: The answer's type, such as a Pydantic model, a TypedDict, an Enum or a
            Literal. The model is told the form, and the value is `result.structured_response`.
        samples: Sample so many replies and return the commonest answer.
        prompt: Your own template with `{question}`. It may place `examples`, `context`,
            `choices` and `format_instructions`. A few-shot template keeps its own examples, and
            `selector` is then not used.
        follow_up: Ask once more if a reply has no final answer, or one that fails the type or is
            none of the choices.
        sub_answer_fallback: Failing that, return the last sub-answer.
        paper_sampling: Set the paper's temperature, penalties and token limit on the model.
        max_prompt_tokens: Drop the farthest examples until the prompt is within this.
        count_tokens: Counts a text's tokens for that limit. By default four bytes are a token.
        max_steps: With a retriever, the most sub-questions to look up.
    """
    model = prepare_model(model, paper_sampling)
    if not isinstance(retriever, Runnable | None):
        raise TypeError(
            f"retriever={retriever!r:.60} is not a Runnable. Pass vector_store.as_retriever(), or "
            "wrap a function in RunnableLambda."
        )
    if max_prompt_tokens is not None:
        whole_number(max_prompt_tokens, "max_prompt_tokens", 1)
    max_steps = whole_number(max_steps, "max_steps", 1)
    samples = whole_number(samples, "samples", 1)
    answer_type = None if response_format is None else AnswerType(response_format)
    prompter = Prompter(
        instruction=INSTRUCTION if retriever is None else HOP_INSTRUCTION,
        exchanges=worked_exchanges if retriever is None else hop_exchanges,
        own=None if prompt is None else OwnPrompt(prompt),
        answer_form=answer_type.instruction if answer_type else "",
        max_tokens=max_prompt_tokens,
        count_tokens=count_tokens or estimate_tokens,
    )
    if selector is not None:
        check_selector(selector)
    if prompter.own and prompter.own.selects:
        selector = None
    elif selector is None:
        selector = FTDExampleSelector.from_examples(load_examples("starter"))
    return ICATChain(
        model=model,
        selector=selector,
        prompter=prompter,
        grounding=None if retriever is None else Grounding(retriever, max_steps, prompter),
        answer_type=answer_type,
        samples=samples,
        follow_up=bool(follow_up),
        sub_answer_fallback=bool(sub_answer_fallback),
    )


class ICATChain(RunnableSerializable[ChainInput, ICATResult]):
    """What `create_icat_chain` returns."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: SkipValidation[Model]
    selector: BaseExampleSelector | None
    prompter: InstanceOf[Prompter]
    grounding: InstanceOf[Grounding] | None
    answer_type: InstanceOf[AnswerType] | None
    samples: int
    follow_up: bool
    sub_answer_fallback: bool

    def _plan(self, given: ChainInput, run: Run, encoded: Encoded | None) -> Plan[ICATResult]:
        """Answer one question. Every method of the Runnable carries out this plan."""
        # The selector's pool tells how a question and an example are read, and may be on a server.
        question: Question = yield Call(partial(self._question, given))
        choices = labelled_choices(question.choices)
        reader = AnswerReader(self.answer_type, choices, self.follow_up, self.sub_answer_fallback)

        selector, variables, examples = self.selector, self._variables(question), []
        nearest: list[ScoredExample] = []
        if selector is not None:
            nearest = yield Call(
                partial(scored_examples, selector, variables, encoded),
                partial(ascored_examples, selector, variables, encoded),
            )
            examples = yield Call(partial(read_examples, selector, [row for row, _ in nearest]))

        prompt, count = self.prompter.fitted(question, examples)
        shown = ICATResult(examples=nearest[:count])

        def sample(number: int) -> Plan[ICATResult]:
            if self.grounding:
                kept = examples[:count]
                return (yield from self.grounding.answer(question, kept, reader, shown, number))
            numbered = prompt.model_copy(update={"sample": number})
            reply = yield Ask(numbered, shown)
            return (yield from reader.conclude(numbered, reply))

        samples = [sample(number) for number in range(self.samples)]
        result = yield from samples[0] if self.samples == 1 else reader.vote(samples)

        asked = _as_example(question, variables)
        update = {"asked": asked, "examples": shown.examples, "usage": run.usage}
        return result.model_copy(update=update)

    def _question(self, given: ChainInput) -> Question:
        own = self.prompter.own
        return read_question(given, self.selector, own.variables if own else ())

    def _variables(self, question: Question) -> dict[str, Any]:
        """Return the question under the keys that the selector compares."""
        if self.selector is None:
            return {"question": question.text}
        others = {**question.variables, "context": question.context}
        return question_variables(self.selector, question.text, others)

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
            yield from run.results(self._plan(given, run, encoded), streaming)

        async def aanswer(given: ChainInput, config: RunnableConfig) -> AsyncIterator[ICATResult]:
            run = Run(model, config)
            async for result in run.aresults(self._plan(given, run, encoded), streaming):
                yield result

        return RunnableLambda(answer, aanswer, name=self.get_name())  # type: ignore[arg-type]

    def _encoded(self, inputs: Sequence[ChainInput]) -> Encoded:
        if self.selector is None:
            return {}
        asked = []
        for given in inputs:
            # A bad input raises in its own call, where `return_exceptions` can catch it.
            with suppress(Exception):
                asked.append(self._variables(self._question(given)))
        return encode_ahead(self.selector, asked)

    @property
    def InputType(self) -> Any:
        """The usual forms of a question."""
        return str | dict[str, Any] | list[AnyMessage]

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        """What can be configured on the model and the retriever."""
        parts = [self.model, *([self.grounding.retriever] if self.grounding else [])]
        return get_unique_config_specs(spec for part in parts for spec in part.config_specs)

    def __repr__(self) -> str:
        return f"ICATChain(model={type(self.model).__name__}, selector={self.selector!r:.400})"


def _as_example(question: Question, variables: dict[str, Any]) -> dict[str, Any]:
    """Return the question as the selector's pool would hold it."""
    given = {"context": question.context, "choices": question.choices}
    asked = variables | {key: value for key, value in given.items() if value}
    return dict(json.loads(json.dumps(asked, default=as_text, skipkeys=True)))
