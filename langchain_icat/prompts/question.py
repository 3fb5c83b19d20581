"""Read what the user asks, in whichever form it comes.

Nothing is dropped. The question is one text. System messages, images and files are kept apart,
and everything else that the prompt has no place for becomes the question's context.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from langchain_icat.examples.values import as_text, choices_text, plain, value_at
from langchain_icat.selectors.any_selector import question_keys

ChainInput = (
    str | Mapping[str, Any] | BaseMessage | PromptValue | Sequence[MessageLikeRepresentation]
)
Block = dict[str, Any]

_ASKING_KEYS = (*QUESTION_KEYS, "messages")
_HISTORY_KEYS = ("chat_history", "history", "messages")
_EARLIER = "The conversation so far:"
_LATER = "The conversation since the question:"
_ATTACHED = "Attached"


@dataclass(frozen=True)
class Question:
    """What the user asks.

    Attributes:
        choices: As they came: a list, a dict by label, or a text.
        system: The user's own system messages, which join the instruction.
        attachments: The content blocks that are not text, such as images, in their order.
        variables: A dict input as it came, for the user's own prompt and selector.
        keys: Those of `variables` that hold the question.
    """

    text: str
    context: str = ""
    choices: Any = None
    system: str = ""
    attachments: Sequence[Block] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    keys: Sequence[str] = ()

    @property
    def rendered(self) -> str:
        """The question with its context and choices."""
        return render_question(self.text, self.context, choices_text(self.choices))


def read_question(
    given: object, selector: BaseExampleSelector | None, placed: Collection[str] = ()
) -> Question:
    """Return the question in a string, a dict or a conversation.

    Args:
        given: The input of a chain or a prompt.
        selector: Its pool tells which of a dict's keys hold the question.
        placed: The variables that the user's own prompt shows.
    """
    if isinstance(given, str):
        question = Question(given)
    elif isinstance(given, Mapping):
        question = _from_dict(given, selector, placed)
    elif isinstance(given, Sequence | BaseMessage | PromptValue) and not isinstance(given, bytes):
        question = _from_messages(_as_messages(given))
    else:
        raise TypeError(
            f"Cannot read a question from {given!r:.60}. Give a string, a dict with a 'question', "
            "or a list of messages."
        )
    if not checked_question(question.text).strip():
        raise ValueError(f"The question is empty ({question.text!r:.40}). Give one to answer.")
    return question


def paragraphs(*texts: str) -> str:
    """Return the texts that are not empty, with blank lines between them."""
    return "\n\n".join(filter(None, texts))


def _from_dict(
    given: Mapping[str, Any], selector: BaseExampleSelector | None, placed: Collection[str]
) -> Question:
    candidates = {
        key: value
        for key, value in given.items()
        if key not in ("context", "choices") and (key not in placed or key in _ASKING_KEYS)
    }
    if not (keys := question_keys(selector, candidates)):
        raise ValueError(f"The input has no question among the keys {list(given)}. Add 'question'.")
    if keys != ["instruction", "input"]:
        # As in an example, what is compared beside the question is shown as its context.
        keys = [key for key in QUESTION_KEYS[:2] if key in keys][:1] or keys
    keys = [key for key in keys if _holds_media(value_at(given, key))][:1] or keys
    asked = value_at(given, keys[0])
    is_chat = any(isinstance(e, str) or read_turns([e]) or _is_block(e) for e in _items(asked))
    messages = _as_messages(asked if is_chat and len(keys) == 1 else shown_input(given, keys))

    others = {key: value for key, value in candidates.items() if key not in (*keys, *placed)}
    context: list[str] = []
    history: list[BaseMessage] = []
    for key, value in {"context": given.get("context"), **others}.items():
        text, told = _read_history(value) if key in _HISTORY_KEYS else _read_variable(key, value)
        context.append(text)
        history += told
    # An application may add the question to its history before it asks.
    if history and isinstance(asked, str) and _split(history[-1])[0] == [Turn(USER, asked)]:
        messages = []
    question = _from_messages([*history, *messages])
    return replace(
        question,
        context=paragraphs(*context, question.context),
        choices=plain(given.get("choices")),
        variables=given,
        keys=keys,
    )


def _read_history(value: Any) -> tuple[str, list[BaseMessage]]:
    """Return a history as messages. Older chains keep it as a text or as pairs, which stay so."""
    value = getattr(value, "messages", value)
    if value and not isinstance(value, str):
        with suppress(ValueError):
            return "", _as_messages(value)
    return (f"{_EARLIER}\n{as_text(value)}" if value else ""), []


def _read_variable(key: str, value: Any) -> tuple[str, list[BaseMessage]]:
    """Return a variable as a paragraph of the context, and a message with its attachments."""
    text, attachments = as_text(value), []
    if _holds_media(value) or any(isinstance(each, BaseMessage) for each in _items(value)):
        parts = [_split(message) for message in _as_messages(value)]
        text = transcript([turn for said, _ in parts for turn in said if turn.text])
        attachments = [block for _, attached in parts for block in attached]
    if text and key != "context":
        text = f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"
    return text, [HumanMessage([*attachments])] if attachments else []


def _from_messages(messages: Sequence[BaseMessage]) -> Question:
    """The user's last text is the question.

    The other turns go in as context: as turns they would pass for examples of the reply format.
    """
    turns: list[Turn] = []
    attachments: list[Block] = []
    for said, attached in map(_split, messages):
        for block in attached:
            attachments.append(block)
            turns.append(Turn(_ATTACHED, f"attachment {len(attachments)}"))
        turns += [turn for turn in said if turn.text.strip() or not attached]
    system = paragraphs(*(turn.text for turn in turns if turn.speaker == SYSTEM))
    turns = [turn for turn in turns if turn.speaker != SYSTEM]
    asking = [position for position, turn in enumerate(turns) if turn.speaker == USER]
    if not asking:
        raise ValueError("No message has a text from the user. Add the user's question.")
    earlier, (asked, *later) = turns[: asking[-1]], turns[asking[-1] :]
    context = paragraphs(_conversation(_EARLIER, earlier), _conversation(_LATER, later))
    return Question(asked.text, context, system=system, attachments=attachments)


def _conversation(heading: str, turns: Sequence[Turn]) -> str:
    said = [turn for turn in turns if turn.text]
    # The place of an attachment matters only among words.
    has_words = any(turn.speaker != _ATTACHED for turn in said)
    return f"{heading}\n{transcript(said)}" if has_words else ""


def _split(message: BaseMessage) -> tuple[list[Turn], list[Block]]:
    """Return what a message says, and the blocks that a transcript cannot hold."""
    attachments: list[Block] = []

    def words(content: Any, is_users: bool) -> Any:
        if not isinstance(content, list):
            return content
        kept = []
        for block in content:
            fields = block if isinstance(block, dict) else {"text": block}
            kind = fields.get("type", "text" if "text" in fields else "")
            if kind == "tool_result":
                kept.append({**block, "content": words(block.get("content"), is_users=False)})
            # A model's other blocks are its thoughts and calls, and a tool's are data.
            elif not kind.endswith("text") and (is_users or _holds_media(block)):
                attachments.append(block)
            else:
                kept.append(block)
        return kept or ""

    content = words(message.content, not isinstance(message, AIMessage | ToolMessage))
    message = message.model_copy(update={"content": content})
    # A ChatMessage may have any role.
    return read_turns(message) or [Turn(getattr(message, "role", ""), message.text)], attachments


def _as_messages(value: Any) -> list[BaseMessage]:
    """Return a conversation, a message or the user's content blocks as messages."""
    items = _items(value)
    try:
        return [HumanMessage(items)] if any(map(_is_block, items)) else convert_to_messages(items)
    except (ValueError, NotImplementedError) as error:
        raise ValueError(
            f"Cannot read {value!r:.80} as messages. Give LangChain's messages, (role, text) "
            "pairs, or dicts with a 'role' and a 'content'."
        ) from error


def _items(value: object) -> list[Any]:
    if isinstance(value, PromptValue):
        return value.to_messages()
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _is_block(value: object) -> bool:
    """Return whether a value is a text or media block, as against a message or data."""
    if not isinstance(value, dict) or read_turns(value):
        return False
    return value.get("type") == "text" or _holds_media(value)


def _holds_media(value: object) -> bool:
    """Return whether a block, a message or a list of those has an image, a sound or a file."""
    if isinstance(value, list | tuple):
        return any(map(_holds_media, value))
    if isinstance(value, dict) and isinstance(value.get("type"), str):
        # LangChain knows each provider's spelling of a block.
        blocks: list[Any] = HumanMessage([value]).content_blocks
        if any(map(is_data_content_block, blocks)):
            return True
    fields = vars(value) if isinstance(value, BaseMessage) else value
    return isinstance(fields, dict) and _holds_media(fields.get("content"))
