"""The chain as a tool that an agent can call, and as a node of a graph."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from langchain_icat.chains.chain import ICATChain
from langchain_icat.options import checked_keys
from langchain_icat.records import Decomposition, ICATResult, ScoredExample, Step
from langchain_icat.selectors.any_selector import within_callers_filter

Chain = Runnable[Any, Decomposition] | Runnable[Any, ICATResult]
Update = dict[str, Any]

_DESCRIPTION = (
    "Answers a complex question by breaking it into sub-questions or working through it step by "
    "step. Use it when the answer takes several linked facts, a comparison, arithmetic from a word "
    "problem, or a calculation over a table. Do not use it for a single fact or for small talk. "
    "Returns the answer and the steps that led to it."
)
_BRIEF_CHARACTERS = 400
_SHOWN_STEPS = 12
_NAMING_KEYS = ("source", "url", "file_name", "title", "id")
_QUOTED_CHARACTERS = 60
# Where an error may begin to quote the request, and with it the examples.
_QUOTATION = re.compile(r"""[\n{\[]|(?<!\w)['"]""")


class _Arguments(BaseModel):
    # Any other argument would never reach the model.
    model_config = ConfigDict(extra="forbid")

    question: str = Field(description="The whole question, understandable on its own.")
    context: str | None = Field(
        default=None, description="A table or passage that the question refers to, if any."
    )


def create_icat_tool(
    chain: Chain,
    *,
    name: str = "answer_complex_question",
    description: str = _DESCRIPTION,
) -> BaseTool:
    """Return a tool with the arguments `question` and optional `context`.

    Its content is the answer with brief steps and their sources, and its artifact the `ICATResult`,
    with only the id of each example. A failure is logged and becomes a `ToolMessage` with status
    `error`, so the agent's run goes on.

    ```python
    agent = create_agent(model, tools=[create_icat_tool(create_icat_chain(model))])
    ```

    Args:
        chain: What `create_icat_chain` returned.
        name: What the agent calls the tool.
        description: Tells the agent when to use it. With a retriever, say what the documents are.
    """
    _check_chain(chain)

    def answer(question: str, context: str | None = None) -> tuple[str, ICATResult]:
        with _reported_to_agent():
            output = chain.invoke({"question": question, "context": context}, _inner_config(chain))
        return _content_and_artifact(output)

    async def aanswer(question: str, context: str | None = None) -> tuple[str, ICATResult]:
        with _reported_to_agent():
            output = await chain.ainvoke(
                {"question": question, "context": context}, _inner_config(chain)
            )
        return _content_and_artifact(output)

    return StructuredTool(
        name=name,
        description=description,
        args_schema=_Arguments,
        func=answer,
        coroutine=aanswer,
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error="Give `question` as a string, and all else in `context` as text.",
    )


@contextmanager
def _reported_to_agent() -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:
        # An interrupt, which pauses the graph and is no failure.
        raise
    except Exception as error:
        logging.getLogger(__name__).warning("The tool could not answer.", exc_info=error)
        cause = _brief(_QUOTATION.split(str(error))[0]).rstrip(" (:-=")
        raise ToolException(f"Could not answer. {type(error).__name__}: {cause}") from error


def _content_and_artifact(output: object) -> tuple[str, ICATResult]:
    result = _storable(output)
    lines = [f"Answer: {result.answer}"]
    for number, step in enumerate(result.steps[:_SHOWN_STEPS], start=1):
        parts = (f"{number}.", _brief(step.question), _brief(step.answer or ""), _sources(step))
        lines.append(" ".join(filter(None, parts)))
    if left_out := result.steps[_SHOWN_STEPS:]:
        lines.append(f"… and {len(left_out)} more.")
    if result.rationale:
        lines.append(f"Reasoning: {_brief(result.rationale)}")
    if result.stopped_early:
        lines.append("The search was stopped before the model was done, so this may be a guess.")
    if result.used_sub_answer:
        lines.append("The model gave no final answer; this is its last sub-answer.")
    return "\n".join(lines), result


def _sources(step: Step) -> str:
    if not step.sources:
        return "(no documents found)" if step.nothing_retrieved else ""
    names = _brief("; ".join(dict.fromkeys(map(_name, step.supporting_sources or step.sources))))
    return f"(source: {names})" if step.supported_by else f"(not found in the sources: {names})"


def _name(source: Document) -> str:
    metadata, text = source.metadata, source.page_content
    name = next(filter(None, map(metadata.get, _NAMING_KEYS)), source.id)
    if not name:
        return f'"{text[:_QUOTED_CHARACTERS]}{"…" * (len(text) > _QUOTED_CHARACTERS)}"'
    page = metadata.get("page_label", metadata.get("page"))
    return str(name) if page is None else f"{name}, page {page}"


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _BRIEF_CHARACTERS else f"{line[:_BRIEF_CHARACTERS]}…"


def create_icat_node(
    chain: Chain, *, state_keys: Sequence[str] | None = None
) -> Runnable[Any, Update]:
    """Return a node that answers the last user message of `{"messages": [...]}`.

    The other messages are its context. It returns `{"messages": [reply]}`, where the reply's
    content is the answer and `response_metadata["icat"]` has the steps as plain data. A typed
    answer also goes to the state's `structured_response`, as in `create_agent`.

    ```python
    graph = StateGraph(MessagesState).add_node("icat", create_icat_node(chain))
    ```

    Args:
        chain: What `create_icat_chain` returned.
        state_keys: What the model sees of a graph's state, besides `messages`, `context`, `choices`
            and the variables of the chain's own prompt. Outside a graph it sees the whole input.
    """
    _check_chain(chain)
    named = checked_keys(state_keys, "state_keys") or ()
    keys = {"messages", "context", "choices", *_prompt_variables(chain), *named}

    def answer(state: Any) -> Update:
        return _update(chain.invoke(_chain_input(state, keys), _inner_config(chain)))

    async def aanswer(state: Any) -> Update:
        return _update(await chain.ainvoke(_chain_input(state, keys), _inner_config(chain)))

    return RunnableLambda(answer, aanswer, name="icat")


def _prompt_variables(chain: Chain) -> set[str]:
    while isinstance(chain, RunnableBindingBase):
        chain = chain.bound
    own = chain.prompter.own if isinstance(chain, ICATChain) else None
    return own.variables - {"question", "examples", "format_instructions"} if own else set()


def _chain_input(state: Any, keys: set[str]) -> Any:
    values = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    if "messages" not in values:
        if isinstance(state, Mapping):
            raise ValueError(f"The state has the keys {list(state)}. Give it 'messages'.")
        return getattr(state, "messages", state)
    # A graph hands each node its whole state, with whatever the application keeps to itself.
    if "langgraph_node" in ensure_config()["metadata"]:
        values = {key: value for key, value in values.items() if key in keys}
    given = {key: value for key, value in values.items() if value is not None}
    return given if "question" in given else {"question": given.pop("messages"), **given}


def _update(output: object) -> Update:
    result = _storable(output)
    # Examples, and the history in `asked`, would swell every checkpoint.
    details = result.model_dump(mode="json", exclude={"examples", "asked", "usage"})
    reply = AIMessage(
        result.answer, response_metadata={"icat": details}, usage_metadata=result.usage
    )
    typed = result.structured_response
    return {"messages": [reply], **({} if typed is None else {"structured_response": typed})}


def _check_chain(chain: Chain) -> None:
    if not isinstance(chain, Runnable) or isinstance(chain, BaseLanguageModel):
        raise TypeError(f"{type(chain).__name__} is not a chain. Pass create_icat_chain(model).")


def _inner_config(chain: Chain) -> RunnableConfig:
    """Return the running call's config, tagged to keep the chain's tokens out of the stream.

    LangChain would drop the call's `configurable` for one that `with_config` has bound, or the
    bound filter for the call's. Here the bound settings win, and both filters hold.
    """
    bound = chain.config.get("configurable", {}) if isinstance(chain, RunnableBindingBase) else {}
    ours: RunnableConfig = {"tags": [TAG_NOSTREAM], "configurable": bound}
    return within_callers_filter(merge_configs(ensure_config(), ours))


def _storable(output: object) -> ICATResult:
    """Return a chain's output as a result that a checkpointer can store and a client may see."""
    # `prompt | model | parser` gives a bare Decomposition.
    if not isinstance(output, Decomposition):
        raise TypeError(
            f"The chain returned a {type(output).__name__}. Pass create_icat_chain(model)."
        )
    result = output if isinstance(output, ICATResult) else ICATResult(**dict(output))
    steps = [s.model_copy(update={"sources": [*map(_plain, s.sources)]}) for s in result.steps]
    examples = [ScoredExample({"id": e.id}, e.distance, e.id) for e in result.examples]
    return result.model_copy(update={"steps": steps, "examples": examples})


def _plain(source: Document) -> Document:
    # Rerankers put NumPy scores in the metadata, and saving one would end the graph's run.
    metadata = to_jsonable_python(
        source.metadata,
        bytes_mode="base64",
        fallback=lambda v: v.tolist() if isinstance(v, np.generic | np.ndarray) else str(v),
    )
    return source.model_copy(update={"metadata": metadata})
