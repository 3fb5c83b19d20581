"""Give any agent the worked examples nearest to the user's question."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.example_selectors import BaseExampleSelector

from langchain_icat.agents.shown_examples import ShownExamples
from langchain_icat.examples.rendering import render_example
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.any_selector import (
    ascored_examples,
    check_selector,
    question_variables,
    scored_examples,
)


class ICATMiddleware(AgentMiddleware[Any, Any]):
    """Shows an agent's model the examples nearest to each of the user's messages.

    Those for the first follow the system prompt, and later ones go before their message, so each
    request begins with the one before it. The text of the stored messages stays as it was.

    ```python
    agent = create_agent(model, tools, middleware=[ICATMiddleware(selector)])
    ```

    Args:
        selector: Any LangChain example selector.
        render: Writes one example. By default messages become a transcript with the tool calls.
    """

    def __init__(
        self,
        selector: BaseExampleSelector,
        *,
        render: Callable[[Mapping[str, Any]], str] = render_example,
    ) -> None:
        super().__init__()
        if not callable(render):
            raise TypeError(f"render={render!r:.60} must be a function from an example to text.")
        self._selector = check_selector(selector)
        self._render = render

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Call the model with the examples."""
        shown = ShownExamples(request, getattr(self._selector, "filter", None))
        for asking in shown.unselected():
            variables = question_variables(self._selector, asking.question)
            shown.add(asking, self._texts(scored_examples(self._selector, variables)))
        return shown.noted_in(handler(shown.request()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """The async twin of `wrap_model_call`."""
        shown = ShownExamples(request, getattr(self._selector, "filter", None))
        for asking in shown.unselected():
            variables = question_variables(self._selector, asking.question)
            shown.add(asking, self._texts(await ascored_examples(self._selector, variables)))
        return shown.noted_in(await handler(shown.request()))

    def _texts(self, examples: list[ScoredExample]) -> list[str]:
        texts: list[Any] = [self._render(example) for example, _ in examples]
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(f"render returned {text!r:.60}. It must return a string.")
        return texts
