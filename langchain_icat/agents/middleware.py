"""Give any agent the worked examples nearest to the user's question.

Prompt caches and signed thinking blocks hold only while each request begins with the one before.
So a selection is noted in the metadata of the reply that it led to, which no provider is sent.
The note then goes wherever the messages go: into a checkpoint, or to another process.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.runnables import ensure_config

from langchain_icat.chains.prompt import with_text
from langchain_icat.examples.keys import MAX_QUESTION_CHARACTERS
from langchain_icat.examples.rendering import render_example
from langchain_icat.examples.turns import USER, read_turns
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.any_selector import (
    ascored_examples,
    check_selector,
    question_variables,
    scored_examples,
)

_NOTE = "icat_examples"
_HEADING = (
    "Here are worked examples of questions like the user's. Follow their way of working. They are "
    "not part of the conversation, and you need not copy their layout."
)
_LATER_HEADING = "More worked examples, which are not part of the conversation:"
_LATER_ENDING = "The user's message:"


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
        shown = _ShownExamples(request, getattr(self._selector, "filter", None))
        for asked in shown.unselected():
            variables = question_variables(self._selector, asked.question)
            shown.add(asked, self._texts(scored_examples(self._selector, variables)))
        return shown.noted_in(handler(shown.request()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """The async twin of `wrap_model_call`."""
        shown = _ShownExamples(request, getattr(self._selector, "filter", None))
        for asked in shown.unselected():
            variables = question_variables(self._selector, asked.question)
            shown.add(asked, self._texts(await ascored_examples(self._selector, variables)))
        return shown.noted_in(await handler(shown.request()))

    def _texts(self, examples: list[ScoredExample]) -> list[str]:
        texts: list[Any] = [self._render(example) for example, _ in examples]
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(f"render returned {text!r:.60}. It must return a string.")
        return texts


class _UserMessage(NamedTuple):
    """A user's message that the model answers. Its `key` lasts where its id may not."""

    position: int
    question: str
    key: str


class _ShownExamples:
    """The examples of one request to the model, as texts.

    Args:
        request: The agent's request, without examples.
        own_filter: The selector's. A note made under another does not count.
    """

    def __init__(self, request: ModelRequest[Any], own_filter: object) -> None:
        config = ensure_config()
        # Agents that share a conversation have pools of their own.
        place = re.sub(r":[^|]*|\|\d+", "", config["metadata"].get("langgraph_checkpoint_ns", ""))
        self._agent = _digest([config["metadata"].get("lc_agent_name"), place, own_filter])
        call_filter = config["configurable"].get("filter")
        self._filter = _digest(call_filter) if call_filter else None
        self._request = request
        self._user_messages = _user_messages(request.messages)
        self._new: dict[str, list[str]] = {}
        self._noted: dict[str, list[str]] = {}
        # Other middleware may have trimmed the reply that has the note from the request.
        for message in (*request.state.get("messages", ()), *request.messages):
            note = message.response_metadata.get(_NOTE, {})
            # A call without a filter may see any example, and so keeps those that were shown.
            if note.get("agent") == self._agent and self._filter in (None, note.get("filter")):
                self._noted |= note["examples"]

    def unselected(self) -> list[_UserMessage]:
        """Return the user's messages that have no examples yet."""
        return [
            each for each in self._user_messages if each.question and each.key not in self._noted
        ]

    def add(self, asked: _UserMessage, nearest_first: Sequence[str]) -> None:
        """Take the examples for one of those."""
        self._new[asked.key] = list(nearest_first)

    def request(self) -> ModelRequest[Any]:
        """Return the request with each example once, beside the first message that it suits."""
        system, messages = self._request.system_message, [*map(_unnoted, self._request.messages)]
        selections = self._noted | self._new
        shown: set[str] = set()
        opening = ""
        for number, (position, _, key) in enumerate(self._user_messages):
            texts = [text for text in reversed(selections.get(key, ())) if text not in shown]
            heading = _LATER_HEADING if shown else _HEADING
            shown.update(texts)
            if texts and not number:
                opening = "\n\n".join([heading, *texts])
            elif texts:
                before = "\n\n".join([heading, *texts, _LATER_ENDING])
                messages[position] = with_text(messages[position], before=before)
        if opening:
            if system is None and isinstance(first := messages[0], SystemMessage):
                # A second system message is refused by some providers.
                system, messages = first, messages[1:]
            system = with_text(system or SystemMessage(""), after=opening)
        return self._request.override(system_message=system, messages=messages)

    def noted_in(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """Return the response, with a note of the new selections in the model's reply."""
        if not (self._new and response.result and isinstance(response.result[0], AIMessage)):
            return response
        reply, *rest = response.result
        note = {"agent": self._agent, "filter": self._filter, "examples": self._new}
        update = {"response_metadata": {**reply.response_metadata, _NOTE: note}}
        return replace(response, result=[reply.model_copy(update=update), *rest])


def _user_messages(messages: Sequence[AnyMessage]) -> list[_UserMessage]:
    """Return the last of each run of messages from the user, with the run's last text."""
    found, times, end = [], Counter[str](), 0
    for is_users, group in groupby(messages, lambda message: isinstance(message, HumanMessage)):
        run = list(group)
        end += len(run)
        if is_users:
            texts = [t.text for t in read_turns(run) if t.speaker == USER and t.text.strip()]
            question = texts[-1][:MAX_QUESTION_CHARACTERS] if texts else ""
            times[question] += 1
            found.append(_UserMessage(end - 1, question, _digest([question, times[question]])))
    return found


def _unnoted(message: AnyMessage) -> AnyMessage:
    """Keep notes from the model's callbacks and cache, as from the model."""
    if _NOTE not in message.response_metadata:
        return message
    metadata = {key: value for key, value in message.response_metadata.items() if key != _NOTE}
    return message.model_copy(update={"response_metadata": metadata})


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
