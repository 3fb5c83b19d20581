"""Read the chain's input, in whichever form it comes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    convert_to_messages,
)
from langchain_core.prompt_values import PromptValue

from langchain_icat.examples.compared_text import checked_question
from langchain_icat.examples.fields import QUESTION_KEYS, input_keys_of, value_at
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.values import as_text, choices_text

ChainInput = (
    str | Mapping[str, Any] | BaseMessage | PromptValue | Sequence[MessageLikeRepresentation]
)
_HISTORY_KEYS = ("chat_history", "history", "messages")


@dataclass(frozen=True)
class Question:
    """What the user asks.

    Attributes:
        choices: As they came: a list, a dict by label, or a text.
        system: The user's own system messages, which join the instruction.
        attachments: Content blocks that are not text, such as images.
        variables: A dict input as it came, for the user's own prompt and selector.
    """

    text: str
    context: str = ""
    choices: Any = None
    system: str = ""
    attachments: Sequence[dict[str, Any]] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not checked_question(self.text).strip():
            raise ValueError(f"The question is empty ({self.text!r:.40}). Give one to answer.")

    @property
    def rendered(self) -> str:
        """The question with its context and choices."""
        return render_question(self.text, self.context, choices_text(self.choices))


def read_question(
    given: object, input_keys: Sequence[str] = (), placed: Collection[str] = ()
) -> Question:
    """Return the question in a string, a dict or a conversation.

    Args:
        given: The chain's input.
        input_keys: Where a dict without a usual key has its question.
        placed: The variables that the user's own prompt shows.
    """
    if isinstance(given, str):
        return Question(given)
    if isinstance(given, Mapping):
        return _from_dict(given, input_keys, placed)
    if isinstance(given, PromptValue):
        return _from_messages(given.to_messages())
    if isinstance(given, BaseMessage):
        return _from_messages([given])
    if isinstance(given, Sequence) and not isinstance(given, bytes):
        return _from_messages(convert_to_messages(given))
    raise TypeError(
        f"Cannot read a question from {given!r:.60}. Give a string, a dict with a 'question', "
        "or a list of messages."
    )


def _from_dict(
    given: Mapping[str, Any], input_keys: Sequence[str], placed: Collection[str]
) -> Question:
    # An instruction that the user's prompt places is no part of the question.
    unplaced = {k: v for k, v in given.items() if k != "instruction" or k not in placed}
    keys = (
        input_keys_of(unplaced, input_keys)
        or [key for key in ("messages", *QUESTION_KEYS) if key in given][:1]
    )
    if not keys:
        raise ValueError(f"The input has the keys {list(given)}. Give it a 'question'.")
    values = [value_at(given, key) for key in keys]
    value = values[0] if len(keys) == 1 else "\n".join(map(as_text, values))
    asked = read_question("" if value is None else value)
    histories = [given.get(key) for key in _HISTORY_KEYS if key not in (*keys, *placed)]
    if history := next(filter(None, histories), None):
        asked = _after_history(asked, history)
    return replace(
        asked,
        context=_paragraphs(as_text(given.get("context")), asked.context),
        choices=given.get("choices"),
        variables=given,
    )


def _after_history(asked: Question, history: Any) -> Question:
    messages = _as_messages(getattr(history, "messages", history))
    if messages is None:
        return replace(asked, context=_paragraphs(_as_context([as_text(history)]), asked.context))
    if messages and _speaker(messages[-1]) == "User" and messages[-1].text == asked.text:
        del messages[-1]
    told = _from_messages([*messages, HumanMessage(asked.text)])
    return replace(
        asked,
        context=_paragraphs(told.context, asked.context),
        system=_paragraphs(told.system, asked.system),
    )


def _from_messages(messages: Sequence[BaseMessage]) -> Question:
    asked = [index for index, message in enumerate(messages) if _speaker(message) == "User"]
    if not asked:
        raise ValueError("None of the messages is from the user. End with the user's question.")
    last = messages[asked[-1]]
    # Earlier turns go in as context: as turns they would pass for examples of the reply format.
    history = [
        f"{_speaker(message)}: {message.text}"
        for message in messages[: asked[-1]]
        if message.text and _speaker(message) != "System"
    ]
    blocks = last.content if isinstance(last.content, list) else []
    return Question(
        str(last.text),
        context=_as_context(history),
        system="\n\n".join(m.text for m in messages if _speaker(m) == "System"),
        attachments=[b for b in blocks if isinstance(b, dict) and b.get("type") != "text"],
    )


def _as_messages(history: Any) -> list[BaseMessage] | None:
    """Older chains keep a history as one text, or as (question, answer) pairs."""
    if not isinstance(history, list | tuple):
        return None
    try:
        return convert_to_messages(history)
    except (ValueError, RuntimeError):
        return None


def _as_context(history: Sequence[str]) -> str:
    return "\n".join(["The conversation so far:", *history]) if history else ""


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _speaker(message: BaseMessage) -> str:
    role = getattr(message, "role", None)
    if isinstance(message, HumanMessage) or role in ("user", "human"):
        return "User"
    if isinstance(message, SystemMessage) or role in ("system", "developer"):
        return "System"
    return "Assistant" if isinstance(message, AIMessage) or role == "assistant" else "Tool"
