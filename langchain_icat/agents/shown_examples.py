"""Keep the examples that a conversation has been shown in their places.

Prompt caches and signed thinking blocks hold only while each request begins with the one before.
So a selection is noted in the metadata of the reply that it led to, which no provider is sent.
The note then goes wherever the messages go: into a checkpoint, or to another process.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.runnables import ensure_config

from langchain_icat.chains.conversation import with_text
from langchain_icat.examples.compared_text import MAX_QUESTION_CHARACTERS

_NOTE = "icat_examples"
_HEADING = (
    "Here are worked examples of questions like the user's. Follow their way of working. They are "
    "not part of the conversation, and you need not copy their layout."
)
_LATER_HEADING = "More worked examples, which are not part of the conversation:"
_LATER_ENDING = "The user's message:"


class Asking(NamedTuple):
    """A user's message that the model answers. Its `key` lasts where its id may not."""

    position: int
    question: str
    key: str


class ShownExamples:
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
        self._askings = _askings(request.messages)
        self._new: dict[str, list[str]] = {}
        self._noted: dict[str, list[str]] = {}
        # Other middleware may have trimmed the reply that has the note from the request.
        for message in (*request.state.get("messages", ()), *request.messages):
            note = message.response_metadata.get(_NOTE, {})
            # A call without a filter may see any example, and so keeps those that were shown.
            if note.get("agent") == self._agent and self._filter in (None, note.get("filter")):
                self._noted |= note["examples"]

    def unselected(self) -> list[Asking]:
        """Return the user's messages that have no examples yet."""
        return [each for each in self._askings if each.question and each.key not in self._noted]

    def add(self, asking: Asking, nearest_first: Sequence[str]) -> None:
        """Take the examples for one of those."""
        self._new[asking.key] = list(nearest_first)

    def request(self) -> ModelRequest[Any]:
        """Return the request with each example once, beside the first message that it suits."""
        system, messages = self._request.system_message, [*map(_unnoted, self._request.messages)]
        selections = self._noted | self._new
        shown: set[str] = set()
        opening = ""
        for number, (position, _, key) in enumerate(self._askings):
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


def _askings(messages: Sequence[AnyMessage]) -> list[Asking]:
    """Return the last of each run of messages from the user."""
    askings, times = [], Counter[str]()
    for position, (message, following) in enumerate(pairwise([*messages, None])):
        if isinstance(message, HumanMessage) and not isinstance(following, HumanMessage):
            question = message.text[:MAX_QUESTION_CHARACTERS] if message.text.strip() else ""
            times[question] += 1
            askings.append(Asking(position, question, _digest([question, times[question]])))
    return askings


def _unnoted(message: AnyMessage) -> AnyMessage:
    """Keep notes from the model's callbacks and cache, as from the model."""
    if _NOTE not in message.response_metadata:
        return message
    metadata = {key: value for key, value in message.response_metadata.items() if key != _NOTE}
    return message.model_copy(update={"response_metadata": metadata})


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
