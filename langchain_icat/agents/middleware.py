"""Give any agent the worked examples nearest to the user's question.

Prompt caches and signed thinking blocks hold only while each request begins with the one before,
so each selection is kept in the agent's state. LangGraph streams even private state to the client,
and a `Command` can write to it. The state therefore holds no text, only each example's id and a
seal: a digest that nobody can make without having the example.
"""

import hashlib
import json
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Annotated, Any, NamedTuple, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AnyMessage
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import run_in_executor
from langgraph.types import Command
from pydantic import BaseModel, TypeAdapter, ValidationError

from langchain_icat.agents.request import Placed, RequestWithExamples
from langchain_icat.examples.keys import MAX_QUESTION_CHARACTERS
from langchain_icat.examples.rendering import render_example
from langchain_icat.examples.turns import USER, read_turns
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.any_selector import (
    ascored_examples,
    call_filters,
    check_selector,
    examples_by_id,
    question_variables,
    scored_examples,
)

Render = Callable[[Mapping[str, Any]], str]
Response = ModelResponse[Any] | ExtendedModelResponse[Any]
# When an example without an id was selected, its seal, and the example.
_Recent = deque[tuple[float, str, dict[str, Any]]]

_RECENT_EXAMPLES = 10_000
_RECENT_SECONDS = 3600


class _State(AgentState[Any]):
    icat_selections: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]


class ICATMiddleware(AgentMiddleware[Any, Any]):
    """Shows an agent's model the examples nearest to each of the user's messages.

    Those for the first follow the system prompt, and later ones go before their message, so each
    request begins with the one before it. No example's text enters the messages or the state.

    ```python
    agent = create_agent(model, tools, middleware=[ICATMiddleware(selector)])
    ```

    Args:
        selector: Any LangChain example selector. Another library's has no ids to look up, so the
            process remembers what it gave for an hour, and then asks it again.
        render: Writes one example. By default messages become a transcript with the tool calls.
    """

    state_schema = _State

    def __init__(self, selector: BaseExampleSelector, *, render: Render = render_example) -> None:
        super().__init__()
        if not callable(render):
            raise TypeError(f"render={render!r:.60} must be a function from an example to text.")
        self._selector = check_selector(selector)
        self._render = render
        self._recent: _Recent = deque(maxlen=_RECENT_EXAMPLES)

    @property
    def name(self) -> str:
        """A name of this instance's own, since an agent refuses two that are the same."""
        return f"{type(self).__name__}-{id(self):x}"

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> Response:
        """Call the model with the examples."""
        chat = _Conversation(request, self._selector, self._recent)
        for key, variables in chat.unselected.items():
            chat.add(key, scored_examples(self._selector, variables))
        return chat.saved_with(handler(chat.request(self._render)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Response:
        """The async twin of `wrap_model_call`."""
        chat = await run_in_executor(None, _Conversation, request, self._selector, self._recent)
        for key, variables in chat.unselected.items():
            chat.add(key, await ascored_examples(self._selector, variables))
        return chat.saved_with(await handler(chat.request(self._render)))


class _Selection(BaseModel):
    """A message's key, a digest of the call's filters, and each example's id and seal."""

    key: str
    filters: str
    examples: list[tuple[str | None, str]]


_SAVED = TypeAdapter(dict[str, list[_Selection]])


class _UserMessage(NamedTuple):
    """A message that the model answers, and what the user said before it."""

    id: str | None
    key: str
    question: str = ""
    earlier: Sequence[str] = ()


class _Conversation:
    """The examples of one request to the model.

    Attributes:
        unselected: The selector's variables for each message that needs examples, by its key.
    """

    def __init__(
        self, request: ModelRequest[Any], selector: BaseExampleSelector, recent: _Recent
    ) -> None:
        self._request, self._recent = request, recent
        outer = request if isinstance(request, RequestWithExamples) else None
        self._placed, self._to_save = (outer.placed, outer.to_save) if outer else ((), {})
        filters, thread = call_filters(), ensure_config()["configurable"].get("thread_id")
        self._filters = _digest(filters)
        self._scope = [str(thread), getattr(selector, "filter", None)]

        saved: list[_Selection] = []
        with suppress(ValidationError):
            by_number = _SAVED.validate_python(request.state.get("icat_selections", {}))
            saved = by_number.get(str(len(self._placed)), [])
        stored = request.state.get("messages") or request.messages
        _remove_old_notes([*stored, *request.messages])
        *earlier, last = _user_messages(stored, [selection.key for selection in saved])
        sent = {getattr(message, "id", None) for message in request.messages}
        self._messages = [*(message for message in earlier if message.id in sent), last]

        # A run that is resumed without its filter ends with the examples that it began with.
        is_resumed = not filters and any(selection.key == last.key for selection in saved)
        self._selections = {s.key: s for s in saved if is_resumed or s.filters == self._filters}
        self._examples = self._recalled(selector)
        self.unselected = {
            each.key: question_variables(selector, each.question, earlier=each.earlier)
            for each in self._messages
            if each.question and each.key not in self._examples
        }

    def add(self, key: str, chosen: Sequence[ScoredExample]) -> None:
        """Take the examples for a message that had none."""
        sealed = [(each.id, self._seal(each.example, self._filters)) for each in chosen]
        self._selections[key] = _Selection(key=key, filters=self._filters, examples=sealed)
        self._examples[key] = [example for example, _ in chosen]
        for (example_id, seal), example in zip(sealed, self._examples[key], strict=True):
            if example_id is None:
                self._recent.append((time.monotonic(), seal, example))

    def request(self, render: Render) -> RequestWithExamples:
        """Return the request with each message's examples, the nearest last."""
        placed: Placed = {}
        for message in self._messages:
            texts: list[Any] = [*map(render, reversed(self._examples.get(message.key, [])))]
            if strays := [text for text in texts if not isinstance(text, str)]:
                kind = type(strays[0]).__name__
                raise TypeError(f"render returned a {kind}. It must return a string.")
            placed[message.id if placed else None] = texts
            if message.key not in self._examples:
                self.add(message.key, [])
        self._to_save[str(len(self._placed))] = [
            self._selections[message.key].model_dump(mode="json") for message in self._messages
        ]
        ours: dict[str, Any] = {"placed": [*self._placed, placed], "to_save": self._to_save}
        return RequestWithExamples(**vars(self._request) | ours)

    def saved_with(self, response: ModelResponse[Any]) -> Response:
        """Return the response, with an update of the state if a selection is new."""
        # The first middleware saves for all: two updates of one key would be streamed as a list.
        if self._placed or self._to_save == self._request.state.get("icat_selections"):
            return response
        return ExtendedModelResponse(response, Command(update={"icat_selections": self._to_save}))

    def _recalled(self, selector: BaseExampleSelector) -> dict[str, list[dict[str, Any]]]:
        """Return what the pool still holds of each selection, but for one that has lost all."""
        ids = [id_ for each in self._selections.values() for id_, _ in each.examples if id_]
        held = (examples_by_id(selector, ids) if ids else None) or {}
        since = time.monotonic() - _RECENT_SECONDS
        recent = {seal: example for at, seal, example in self._recent.copy() if at > since}
        recalled = {}
        for key, selection in self._selections.items():
            found = [
                example
                for id_, seal in selection.examples
                if (example := held.get(id_) if id_ else recent.get(seal))
                and self._seal(example, selection.filters) == seal
            ]
            if found or not selection.examples:
                recalled[key] = found
        return recalled

    def _seal(self, example: Mapping[str, Any], filters: str) -> str:
        return _digest([example, filters, self._scope])


def _user_messages(messages: Sequence[AnyMessage], saved_keys: list[str]) -> list[_UserMessage]:
    """Return the last of each run of messages from the user, with the run's last text.

    A summary, or nothing if no message is left, stands for the last message that was removed.
    """
    found: list[_UserMessage] = []
    texts, summary = [""], _UserMessage(None, "")
    for is_users, group in groupby(messages, lambda message: _user_text(message) is not None):
        if not is_users:
            continue
        run = list(group)
        own = [m for m in run if m.additional_kwargs.get("lc_source") != "summarization"]
        said = [text for text in map(_user_text, own) if text]
        texts += said
        if own:
            *earlier, question = texts[1:] if said else [""]
            key = _digest([run[-1].id or len(found), question])
            found.append(_UserMessage(run[-1].id, key, question, earlier))
        else:
            summary = _UserMessage(run[-1].id, "", _user_text(run[-1]) or "")
    if found and not summary.question:
        return found
    keys = {message.key for message in found}
    removed = [key for key in saved_keys if key not in keys]
    return [summary._replace(key=removed[-1] if removed else "summary"), *found]


def _user_text(message: AnyMessage) -> str | None:
    """Return the words of a user's message, with both ends of a long one."""
    texts = [turn.text for turn in read_turns([message]) if turn.speaker == USER]
    text, half = "\n".join(texts).strip(), MAX_QUESTION_CHARACTERS // 2
    return text[:half] + text[half:][-half:] if texts else None


def _remove_old_notes(messages: Sequence[AnyMessage]) -> None:
    """Take out the examples that version 0.1 noted in replies, so that they are saved no more."""
    for message in messages:
        if "icat_examples" in (metadata := getattr(message, "response_metadata", {})):
            message.response_metadata = {k: v for k, v in metadata.items() if k != "icat_examples"}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
