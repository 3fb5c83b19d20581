"""Read the chain's input, in whichever form it comes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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

from langchain_icat.example_text import QUESTION_KEYS, as_text, render_choices, render_question
from langchain_icat.store.compared_text import checked_question

ChainInput = (
    str | Mapping[str, Any] | BaseMessage | PromptValue | Sequence[MessageLikeRepresentation]
)


@dataclass(frozen=True)
class Question:
    """What the user asks.

    Attributes:
        system: The user's own system messages, which join the instruction.
        attachments: Content blocks that are not text, such as images.
        variables: A dict input as it came, for the user's own prompt and selector.
    """

    text: str
    context: str = ""
    choices: str = ""
    system: str = ""
    attachments: Sequence[dict[str, Any]] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not checked_question(self.text).strip():
            raise ValueError(f"The question is empty ({self.text!r:.40}). Give one to answer.")

    @property
    def rendered(self) -> str:
        """The question with its context and choices."""
        return render_question(self.text, self.context, self.choices)


def read_question(given: object) -> Question:
    """Return the question in a string, a dict or a conversation."""
    if isinstance(given, str):
        return Question(given)
    if isinstance(given, Mapping):
        return _from_dict(given)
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


def _from_dict(given: Mapping[str, Any]) -> Question:
    key = next((key for key in (*QUESTION_KEYS, "messages") if key in given), None)
    if key is None:
        raise ValueError(f"The input has the keys {list(given)}. Give it a 'question'.")
    asked = read_question("" if given[key] is None else given[key])
    return Question(
        asked.text,
        context="\n\n".join(filter(None, [as_text(given.get("context")), asked.context])),
        choices=render_choices(given.get("choices")),
        system=asked.system,
        attachments=asked.attachments,
        variables=given,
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
        context="\n".join(["The conversation so far:", *history]) if history else "",
        system="\n\n".join(m.text for m in messages if _speaker(m) == "System"),
        attachments=[b for b in blocks if isinstance(b, dict) and b.get("type") != "text"],
    )


def _speaker(message: BaseMessage) -> str:
    role = getattr(message, "role", None)
    if isinstance(message, HumanMessage) or role in ("user", "human"):
        return "User"
    if isinstance(message, SystemMessage) or role in ("system", "developer"):
        return "System"
    return "Assistant" if isinstance(message, AIMessage) or role == "assistant" else "Tool"
