"""The chain: question, examples, prompt, model, parser, result."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AnyMessage
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSerializable
from langchain_core.runnables.config import run_in_executor
from langchain_core.runnables.utils import ConfigurableFieldSpec, get_unique_config_specs
from pydantic import ConfigDict, InstanceOf, SkipValidation

from langchain_icat.chains.answer import AnswerReader
from langchain_icat.chains.answer_type import AnswerType
from langchain_icat.chains.grounded import HOP_INSTRUCTION, Grounding, hop_exchanges
from langchain_icat.chains.models import Model, prepare_model
from langchain_icat.chains.plan import Asker, Call, Plan, as_runnable
from langchain_icat.chains.prompt import Exchanges, OwnPrompt, Prompter, Template
from langchain_icat.datasets import load_examples
from langchain_icat.examples.layout import Example
from langchain_icat.examples.rendering import example_turns
from langchain_icat.examples.values import as_text, labelled_choices
from langchain_icat.options import estimate_tokens, whole_number
from langchain_icat.prompts.question import ChainInput, Question, read_question
from langchain_icat.prompts.templates import INSTRUCTION
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.selectors import any_selector
from langchain_icat.selectors.any_selector import Encoded, within_callers_filter
from langchain_icat.selectors.tuned import TunedExampleSelector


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
        selector: Any example selector. By default the tuned one, over the starter pool.
        retriever: Answer each sub-question from the documents that this finds for it.
        response_format: The answer's type, such as a Pydantic model, a TypedDict, an Enum or a
            Literal. The model is told the form, and the value is `result.structured_response`.
            A model follows its examples most, so give them answers of the same type.
        samples: Sample so many replies and return the commonest answer. The model needs a
            temperature above 0.
        prompt: Your own template with `{question}`. It may place `examples`, `context`,
            `choices` and `format_instructions`. A few-shot template keeps its own examples, and
            `selector` is then not used.
        follow_up: Ask once more if a reply has no final answer, or one that fails the type or is
            none of the choices.
        sub_answer_fallback: Failing that, return the last sub-answer.
        paper_sampling: Set the paper's temperature, penalties and token limit on the model. A
            reasoning model's thoughts count towards that limit.
        max_prompt_tokens: Drop the farthest examples until the prompt is within this.
        count_tokens: Counts a text's tokens for that limit. By default four bytes are a token.
        max_steps: With a retriever, the most sub-questions to look up.
    """
    model = prepare_model(model, paper_sampling)
    if not isinstance(retriever, Runnable | None):
        raise TypeError(
            f"The retriever is a {type(retriever).__name__}, not a Runnable. Pass "
            "vector_store.as_retriever(), or wrap a function in RunnableLambda."
        )
    if max_prompt_tokens is not None:
        whole_number(max_prompt_tokens, "max_prompt_tokens", 1)
    max_steps = whole_number(max_steps, "max_steps", 1)
    samples = whole_number(samples, "samples", 1)
    answer_type = None if response_format is None else AnswerType(response_format)
    prompter = Prompter(
        instruction=INSTRUCTION if retriever is None else HOP_INSTRUCTION,
        exchanges=_worked_exchanges if retriever is None else hop_exchanges,
        own=None if prompt is None else OwnPrompt(prompt),
        answer_form=answer_type.instruction if answer_type else "",
        max_tokens=max_prompt_tokens,
        count_tokens=count_tokens or estimate_tokens,
    )
    if selector is not None:
        any_selector.check_selector(selector)
    if prompter.own and prompter.own.selects:
        selector = None
    elif selector is None:
        selector = TunedExampleSelector.from_examples(load_examples("starter"))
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

    def _plan(
        self, model: Model, streaming: bool, encoded: Encoded | None, given: ChainInput
    ) -> Plan[ICATResult]:
        """Answer one question. Every method of the Runnable carries out this plan."""
        # The selector's pool tells how a question and an example are read, and may be on a server.
        question: Question = yield Call(partial(self._question, given))
        nearest: list[ScoredExample] = []
        if (selector := self.selector) is not None:
            search = selector, question.for_selector(selector), encoded
            nearest = yield Call(
                partial(any_selector.scored_examples, *search),
                partial(any_selector.ascored_examples, *search),
            )
        rows = [row for row, _ in nearest]
        examples = yield Call(partial(any_selector.read_examples, selector, rows))
        prompt, count = self.prompter.fitted(question, examples)
        choices = labelled_choices(question.choices)
        reader = AnswerReader(self.answer_type, choices, self.follow_up, self.sub_answer_fallback)
        shown = ICATResult(examples=nearest[:count]) if streaming and self.samples == 1 else None
        askers = [Asker(model, number, shown) for number in range(self.samples)]

        def sample(number: int) -> Plan[ICATResult]:
            asker = askers[number]
            if self.grounding:
                return (yield from self.grounding.answer(asker, reader, question, examples[:count]))
            reply = yield from asker.ask(prompt, by_line=True)
            return (yield from reader.conclude(asker, prompt, reply))

        if self.samples == 1:
            result = yield from sample(0)
        else:
            sampler, numbers = as_runnable(sample, "sample"), [*range(self.samples)]
            outcomes = yield Call(
                partial(sampler.batch, numbers, return_exceptions=True),
                partial(sampler.abatch, numbers, return_exceptions=True),
            )
            result = reader.vote(outcomes)
        usages = [r.usage_metadata for asker in askers for r in asker.replies if r.usage_metadata]
        usage = reduce(add_usage, usages) if usages else None
        asked = _as_example(question, selector)
        return result.model_copy(
            update={"asked": asked, "examples": nearest[:count], "usage": usage}
        )

    def _question(self, given: ChainInput) -> Question:
        own = self.prompter.own
        return read_question(given, self.selector, own.variables if own else ())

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
        model = self.model.bind(**model_options) if model_options else self.model
        return as_runnable(partial(self._plan, model, streaming, encoded), self.get_name())

    def _encoded(self, inputs: Sequence[ChainInput]) -> Encoded:
        if self.selector is None:
            return {}
        asked = []
        for given in inputs:
            # A bad input raises in its own call, where `return_exceptions` can catch it.
            with suppress(Exception):
                asked.append(self._question(given).for_selector(self.selector))
        return any_selector.encode_ahead(self.selector, asked)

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


def _worked_exchanges(examples: Sequence[Example]) -> Exchanges:
    return [example_turns(example) for example in examples]


def _as_example(question: Question, selector: BaseExampleSelector | None) -> dict[str, Any]:
    """Return the question as the selector's pool would hold it, and for the call's tenant alone."""
    alone = replace(question, earlier=())
    asked = {"question": question.text} if selector is None else alone.for_selector(selector)
    given = {"context": question.context, "choices": question.choices}
    given["attachments"] = len(question.attachments)
    asked |= {key: value for key, value in given.items() if value}
    asked |= any_selector.call_tenant(selector)
    return dict(json.loads(json.dumps(asked, default=as_text, skipkeys=True)))
