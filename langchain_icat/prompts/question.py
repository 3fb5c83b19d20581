"""Read what the user asks, in whichever form it comes.

Nothing is dropped. The user's last text is the question. System messages, images and files are
kept apart, and everything else that the prompt has no place for becomes the question's context.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    ToolMessage,
    convert_to_messages,
    is_data_content_block,
)
from langchain_core.prompt_values import PromptValue

from langchain_icat.examples.keys import QUESTION_KEYS, checked_question
from langchain_icat.examples.layout import shown_input
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.turns import SYSTEM, USER, Turn, read_turns, transcript
from langchain_icat.examples.values import as_text, choices_text, plain
from langchain_icat.selectors.any_selector import question_keys, question_variables
from langchain_icat.selectors.question import earlier_turns

ChainInput = (
    str | Mapping[str, Any] | BaseMessage | PromptValue | Sequence[MessageLikeRepresentation]
)
Block = dict[str, Any]

_HISTORY_KEYS = ("chat_history", "history", "messages")
# Stands in a text where an image or a file was.
_NOTE = re.compile(r"(?:⟦attachment \d+⟧\n?)+")


@dataclass(frozen=True)
class Question:
    """What the user asks.

    Attributes:
        choices: As they came: a list, a dict by label, or a text.
        system: The user's own system messages, which join the instruction.
        attachments: The content blocks that are not text, such as images, in their order.
        earlier: What the user said before, with which a selector reads a follow-up.
        variables: A dict input as it came, for the user's own prompt and selector.
        keys: Those of `variables` that hold the question.
    """

    text: str
    context: str = ""
    choices: Any = None
    system: str = ""
    attachments: Sequence[Block] = ()
    earlier: Sequence[str] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    keys: Sequence[str] = ()

    @property
    def rendered(self) -> str:
        """The question with its context and choices."""
        return render_question(self.text, self.context, choices_text(self.choices))

    def for_selector(self, selector: BaseExampleSelector) -> dict[str, Any]:
        """Return the variables by which a selector chooses the examples."""
        others = {**self.variables, "context": self.context}
        return question_variables(selector, self.text, others, earlier=self.earlier)


def read_question(
    given: object, selector: BaseExampleSelector | None, placed: Collection[str] = ()
) -> Question:
    """Return the question in a string, a dict or a conversation.

    Args:
        given: The input of a chain or a prompt.
        selector: Its pool tells which of a dict's keys hold the question.
        placed: The variables that the user's own prompt shows.
    """
    if isinstance(given, Mapping):
        variables, keys = given, _question_keys(given, selector, placed)
    elif isinstance(given, Sequence | BaseMessage | PromptValue) and not isinstance(given, bytes):
        variables, keys = {"question": _as_messages(given)}, ["question"]
    else:
        raise TypeError(
            f"Cannot read a question from a {type(given).__name__}. Give a string, a dict with a "
            "'question', or a list of messages."
        )
    chats = {key: _as_history(variables.get(key)) for key in _HISTORY_KEYS if key not in keys}
    if len(keys) == 1 and (keys == ["messages"] or _is_chat(variables.get(keys[0]))):
        chats[keys[0]] = _as_messages(variables[keys[0]])
    attachments: list[Block] = []
    values = {
        key: _in_words(chats.get(key) or value, attachments)
        for key, value in variables.items()
        if key in (*keys, "context", "choices") or key not in placed
    }
    said = {key: _turns(values.pop(key)) for key in chats if chats[key] and key in values}
    asked = said.pop(keys[0], None) or [Turn(USER, shown_input(values, keys))]
    system, text, dialogue = _split([turn for each in said.values() for turn in each], asked)
    others = [key for key in values if key not in (*keys, "context", "choices")]
    context = paragraphs(
        _shown(values.get("context")),
        *(_headed(key, _shown(values[key])) for key in others),
        dialogue,
    )
    choices, earlier = plain(values.get("choices")), earlier_turns(chats, text)
    return Question(text, context, choices, system, attachments, earlier, variables, keys)


def paragraphs(*texts: str) -> str:
    """Return the texts that are not empty, with blank lines between them."""
    return "\n\n".join(filter(None, texts))


def _question_keys(
    given: Mapping[str, Any], selector: BaseExampleSelector | None, placed: Collection[str]
) -> list[str]:
    taken = {"context", "choices", *placed} - {*QUESTION_KEYS, "messages"}
    if keys := question_keys(selector, {k: v for k, v in given.items() if k not in taken}):
        return keys
    raise ValueError(f"The input has no question among the keys {list(given)}. Add 'question'.")


def _split(history: list[Turn], asked: list[Turn]) -> tuple[str, str, str]:
    """Return the system's words, the user's last text, and the rest of the conversation.

    The other turns become a transcript: as turns they would pass for examples of the reply format.
    """
    # An application may add the question to its history before it asks.
    last = [(turn.speaker, _NOTE.sub("", turn.text).strip()) for turn in history[-1:]]
    turns = history if last == [(turn.speaker, turn.text) for turn in asked] else [*history, *asked]
    system = paragraphs(*(turn.text for turn in turns if turn.speaker == SYSTEM))
    turns = [t for t in turns if t.speaker == USER or (t.text and t.speaker != SYSTEM)]
    asking = [n for n, t in enumerate(turns) if t.speaker == USER and not _NOTE.fullmatch(t.text)]
    text = _NOTE.sub("", turns[asking[-1]].text) if asking else ""
    if not checked_question(text).strip():
        raise ValueError("The question is empty. Give a text, or a message with one from the user.")
    before, (own, *after) = turns[: asking[-1]], turns[asking[-1] :]
    dialogue = paragraphs(
        f"The conversation so far:\n{transcript(before)}" if before else "",
        f"The conversation since the question:\n{transcript(after)}" if after else "",
        f"The question is from {own.name}." if own.name else "",
    )
    return system, text if text == own.text else text.strip(), dialogue


def _in_words(value: Any, attachments: list[Block], *, is_users_block: bool = False) -> Any:
    """Return a copy of a value, with a note for each block that it adds to `attachments`."""
    if isinstance(value, BaseMessage) and isinstance(value.content, list):
        # A model's other blocks are its thoughts and calls, and a tool's are data.
        is_users = not isinstance(value, AIMessage | ToolMessage)
        content = [_in_words(each, attachments, is_users_block=is_users) for each in value.content]
        return value.model_copy(update={"content": content})
    if isinstance(value, list | tuple | PromptValue):
        return [_in_words(each, attachments) for each in _items(value)]
    if not isinstance(value, dict):
        return _whole_table(value)
    kind = str(value.get("type", "text" if "text" in value else ""))
    if _is_media(value) or (is_users_block and not kind.endswith(("text", "tool_result"))):
        attachments.append(value)
        return f"⟦attachment {len(attachments)}⟧"
    if kind == "text" and value.keys() == {"type", "text"}:
        return value["text"]
    return {key: _in_words(each, attachments) for key, each in value.items()}


def _whole_table(value: Any) -> Any:
    """Return a table of pandas as CSV, since its own text leaves out rows and cuts cells."""
    if not (hasattr(value, "to_csv") and hasattr(value, "index")):
        return value
    has_labels = type(value.index).__name__ != "RangeIndex"
    # A Series without labels is a list.
    return value.to_csv(index=has_labels) if has_labels or value.ndim > 1 else value


def _shown(value: Any) -> str:
    return transcript(_turns(value)) or as_text(value)


def _headed(key: str, text: str) -> str:
    return text and (f"{key}:\n{text}" if "\n" in text else f"{key}: {text}")


def _turns(value: Any) -> list[Turn]:
    """Return what LangChain's messages say, whatever their roles, and nothing for other data."""
    if not all(isinstance(each, BaseMessage) for each in _items(value)):
        return []
    said = (read_turns(m) or [Turn(getattr(m, "role", m.type), m.text)] for m in _items(value))
    return [turn for turns in said for turn in turns]


def _as_history(value: Any) -> list[BaseMessage]:
    """Return a history's messages, if any. Older chains keep one as a text or as pairs."""
    items = _items(getattr(value, "messages", value))
    if isinstance(value, str):
        start, *parts = re.split(r"(?m)\n?^(Human|User|AI|Assistant): ", value)
        items = [] if start else [*zip(map(str.lower, parts[::2]), parts[1::2], strict=True)]
    elif not _is_chat(items) and all(isinstance(e, list | tuple) and len(e) == 2 for e in items):
        items = [turn for pair in items for turn in zip(("human", "ai"), pair, strict=True)]
    with suppress(ValueError):
        return _as_messages(items)
    return []


def _as_messages(value: Any) -> list[BaseMessage]:
    """Return a text, a conversation, a message or the user's content blocks as messages."""
    items = _items(value)
    try:
        return [HumanMessage(items)] if any(map(_is_block, items)) else convert_to_messages(items)
    except (ValueError, NotImplementedError):
        raise ValueError(
            "Cannot read the input as messages. Give LangChain's messages, (role, text) pairs, or "
            "dicts with a 'role' and a 'content'."
        ) from None


def _items(value: object) -> list[Any]:
    if isinstance(value, PromptValue):
        return value.to_messages()
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _is_chat(value: object) -> bool:
    return any(isinstance(e, str) or read_turns([e]) or _is_block(e) for e in _items(value))


def _is_block(value: object) -> bool:
    return isinstance(value, dict) and (value.get("type") == "text" or _is_media(value))


def _is_media(block: Block) -> bool:
    # LangChain knows each provider's spelling of a block.
    is_typed = isinstance(block.get("type"), str)
    known: list[Any] = HumanMessage([block]).content_blocks if is_typed else []
    return any(map(is_data_content_block, known))
