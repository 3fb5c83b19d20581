"""Give any agent the worked examples nearest to the user's question."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables import ensure_config

from langchain_icat.examples.compared_text import MAX_QUESTION_CHARACTERS
from langchain_icat.examples.rendering import render_examples
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.any_selector import (
    ascored_examples,
    check_selector,
    question_variables,
    scored_examples,
)

_HEADING = (
    "Here are worked examples of questions like the user's. Follow their way of working. They are "
    "not part of the conversation, and you need not copy their layout."
)
# More runs than one process has under way at a time.
_REMEMBERED_QUESTIONS = 1024


@dataclass
class _Selection:
    examples: Sequence[ScoredExample] | None = None


class ICATMiddleware(AgentMiddleware[Any, Any]):
    """Adds the examples nearest to the user's latest message to the agent's system prompt.

    They are selected once for each message, and never enter the stored history.

    ```python
    agent = create_agent(model, tools, middleware=[ICATMiddleware(selector)])
    ```
    """

    def __init__(self, selector: BaseExampleSelector) -> None:
        super().__init__()
        self._selector = check_selector(selector)
        self._selections = lru_cache(_REMEMBERED_QUESTIONS)(lambda *key: _Selection())

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Call the model with the examples."""
        question, selection = self._selection(request)
        if (examples := selection.examples) is None:
            variables = question_variables(self._selector, question)
            selection.examples = examples = scored_examples(self._selector, variables)
        return handler(_with_examples(request, examples))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """The async twin of `wrap_model_call`."""
        question, selection = self._selection(request)
        if (examples := selection.examples) is None:
            variables = question_variables(self._selector, question)
            selection.examples = examples = await ascored_examples(self._selector, variables)
        return await handler(_with_examples(request, examples))

    def _selection(self, request: ModelRequest[Any]) -> tuple[str, _Selection]:
        latest = next((m for m in reversed(request.messages) if isinstance(m, HumanMessage)), None)
        question = "" if latest is None else latest.text[:MAX_QUESTION_CHARACTERS]
        if latest is None or not question.strip():
            return question, _Selection(examples=())
        # A client may choose a message's id, so that alone does not tell two runs apart.
        thread = str(ensure_config()["configurable"].get("thread_id"))
        selection = self._selections(thread, latest.id, hash(question))
        if request.messages[-1] is latest:
            # A run begins. If it sends a message again, the pool or the config may have changed.
            selection.examples = None
        return question, selection


def _with_examples(
    request: ModelRequest[Any], examples: Sequence[ScoredExample]
) -> ModelRequest[Any]:
    if not examples:
        return request
    text = f"{_HEADING}\n\n{render_examples([example for example, _ in examples])}"
    own, messages = request.system_message, request.messages
    if own is None and isinstance(messages[0], SystemMessage):
        # A second system message is refused by some providers.
        own, messages = messages[0], messages[1:]
    if own is None:
        return request.override(system_message=SystemMessage(text))
    content = (
        f"{own.content}\n\n{text}"
        if isinstance(own.content, str)
        else [*own.content, {"type": "text", "text": f"\n\n{text}"}]
    )
    joined = own.model_copy(update={"content": content})
    return request.override(system_message=joined, messages=messages)
