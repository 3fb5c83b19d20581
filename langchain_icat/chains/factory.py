"""Check the options and assemble the chain."""

from collections.abc import Callable
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import Runnable, RunnableSerializable

from langchain_icat.chains.answer_type import AnswerType
from langchain_icat.chains.answering import Recovery
from langchain_icat.chains.grounded import Grounding
from langchain_icat.chains.huggingface import adapt_pipeline
from langchain_icat.chains.icat_chain import ICATChain
from langchain_icat.chains.inputs import ChainInput
from langchain_icat.chains.model_wrappers import Model, gives_structured_output, map_models
from langchain_icat.chains.paper_settings import with_paper_settings
from langchain_icat.chains.prompt_builder import Prompter, Template, has_own_examples
from langchain_icat.datasets import load_examples
from langchain_icat.options import estimate_tokens, whole_number
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import answer_keys, check_selector, compared_keys
from langchain_icat.selectors.ftd import FTDExampleSelector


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
    samples = whole_number(samples, "samples", 1)
    max_steps = whole_number(max_steps, "max_steps", 1)
    answer_type = None if response_format is None else AnswerType(response_format)
    prompter = Prompter(
        is_grounded=retriever is not None,
        template=prompt,
        max_tokens=max_prompt_tokens,
        count_tokens=count_tokens or estimate_tokens,
        input_keys=compared_keys(selector),
        output_keys=answer_keys(selector),
        answer_form=answer_type.instruction if answer_type else "",
    )
    recovery = Recovery(follow_up, sub_answer_fallback)
    if selector is not None:
        check_selector(selector)
    if has_own_examples(prompt):
        selector = None
    elif selector is None:
        selector = FTDExampleSelector.from_examples(load_examples("starter"))
    grounding = None if retriever is None else Grounding(retriever, max_steps, prompter, recovery)
    return ICATChain(
        model=model,
        selector=selector,
        prompter=prompter,
        recovery=recovery,
        grounding=grounding,
        answer_type=answer_type,
        samples=samples,
    )


def prepare_model(model: Model, paper_sampling: bool) -> Model:
    """Return the model as the chain calls it. The user's own is left as it was."""
    if not isinstance(model, Runnable):
        raise TypeError(
            f"model={model!r:.60} is not a LangChain model. Make one with "
            "langchain.chat_models.init_chat_model('provider:name')."
        )

    def prepared(inner: Model) -> Model:
        if gives_structured_output(inner):
            raise TypeError(
                "The model is wrapped in with_structured_output, so it would not write its "
                "reasoning. Pass the model itself, and the type as "
                "create_icat_chain(model, selector, response_format=...)."
            )
        return with_paper_settings(inner) if paper_sampling else adapt_pipeline(inner)

    return map_models(model, prepared)
