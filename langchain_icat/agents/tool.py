"""The chain as a tool that an agent can call."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.documents import Document
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, Field

from langchain_icat.agents.inner_chain import Chain, checked_chain, inner_config, storable
from langchain_icat.records import ICATResult, Step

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


class _Arguments(BaseModel):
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

    Its content is the answer with brief steps and their sources, and its artifact the `ICATResult`.
    A failure becomes a `ToolMessage` with status `error`, so the agent's run goes on.

    ```python
    agent = create_agent(model, tools=[create_icat_tool(create_icat_chain(model))])
    ```

    Args:
        chain: What `create_icat_chain` returned.
        name: What the agent calls the tool.
        description: Tells the agent when to use it. With a retriever, say what the documents are.
    """
    checked_chain(chain)

    def answer(question: str, context: str | None = None) -> tuple[str, ICATResult]:
        with _reported_to_agent():
            output = chain.invoke({"question": question, "context": context}, inner_config(chain))
        return _content_and_artifact(output)

    async def aanswer(question: str, context: str | None = None) -> tuple[str, ICATResult]:
        with _reported_to_agent():
            output = await chain.ainvoke(
                {"question": question, "context": context}, inner_config(chain)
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
        handle_validation_error="Give `question` as a string, and `context` as a string if any.",
    )


@contextmanager
def _reported_to_agent() -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:
        # An interrupt, which pauses the graph and is no failure.
        raise
    except Exception as error:
        cause = _brief(str(error).partition("\nFor troubleshooting")[0])
        raise ToolException(f"Could not answer. {type(error).__name__}: {cause}") from error


def _content_and_artifact(output: object) -> tuple[str, ICATResult]:
    result = storable(output)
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
