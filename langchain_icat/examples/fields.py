"""Which key holds what, in examples, files and prompt variables alike."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_icat.examples.turns import ASSISTANT, USER, Turn, read_turns

# Each in order of precedence.
QUESTION_KEYS = ("question", "input", "query")
ANSWER_KEYS = ("answer", "output", "response")
REASONING_KEYS = ("reasoning", "rationale", "explanation", "solution")
METADATA_KEYS = ("source", "kind", "id", "metadata")
CONTEXT_KEYS = ("context", "choices", "instruction")

_OTHER_OUTPUTS = ("outputs", "completion", "target", "label", "class", "intent", "sentiment")
_NOT_INPUT = (*ANSWER_KEYS, *_OTHER_OUTPUTS, *REASONING_KEYS, *CONTEXT_KEYS)
_HISTORY_KEYS = ("history", "chat_history", "agent_scratchpad", "examples")
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|uuid|guid)|.*_at|idx|index|tags?|kind|split|tenant|tools)"
    r"|.*[a-z](?:Id|ID)"
)
# These usually describe an example, but a task may be about them.
_TAGS = ("source", "language", "lang", "locale", "category", "topic", "domain", "dataset", "system")


def first_key(values: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    """Return the first of `keys` that has a value."""
    return next((key for key in keys if values.get(key) is not None), None)


def value_at(values: Mapping[str, Any], path: str) -> Any:
    """Return the value of a key or of a dotted path, such as `metadata.tenant`, or `None`."""
    if path in values:
        return values[path]
    key, _, rest = path.partition(".")
    inner = values.get(key)
    return value_at(inner, rest) if rest and isinstance(inner, Mapping) else None


def is_metadata(key: str) -> bool:
    """Return whether a key names an id or a tag."""
    return key in METADATA_KEYS or key.lower() in _TAGS or bool(_IDENTIFIER.fullmatch(key))


def nested_inputs(values: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Return the `inputs` of an example in LangSmith's layout, or `None` for any other."""
    inputs = values.get("inputs")
    return inputs if isinstance(inputs, Mapping) and not input_keys_of(values) else None


def input_keys_of(values: Mapping[str, Any], named: Sequence[str] = ()) -> list[str]:
    """Return the keys that hold the input: a usual one, else those `named`, else none."""
    present = [key for key in named if value_at(values, key) is not None]
    # Beside a named input, a `query` is the answer.
    usual = first_key(values, QUESTION_KEYS[:2] if present else QUESTION_KEYS)
    if usual == "input" and values.get("instruction") and set(named) != {"input"}:
        return ["instruction", "input"] if values["input"] else ["instruction"]
    return [usual] if usual else present


def evident_input_keys(values: Mapping[str, Any], *, is_example: bool = True) -> list[str]:
    """Return the keys of the input: the usual ones, else a conversation's, else the only text's.

    An id is never taken, and a tag only where nothing else could hold the text.
    """
    if usual := input_keys_of(values):
        return usual
    strings = [
        key
        for key, value in values.items()
        if isinstance(value, str) and not _IDENTIFIER.fullmatch(str(key))
    ]
    chats = {
        key: turns
        for key, value in values.items()
        if key not in (*_HISTORY_KEYS, *_NOT_INPUT) and _has_user(turns := read_turns(value))
    }
    texts = [key for key in strings if key not in _NOT_INPUT]
    untagged = [key for key in texts if str(key).lower() not in _TAGS]
    if chats:
        key = "messages" if "messages" in chats else next(iter(chats))
        last = chats[key][-1]
        # Among a prompt's variables, messages that have had their reply are the history.
        if is_example or not untagged or last.speaker != ASSISTANT or last.is_call:
            return [key] if key == "messages" or len(chats) == 1 else []
        return untagged if len(untagged) == 1 else []
    if untagged in (["text"], ["prompt"]):
        return untagged
    if not untagged and "instruction" in strings:
        return ["instruction"]
    has_structure = any(isinstance(value, list | Mapping) for value in values.values())
    if not untagged and (texts or not strings) and has_structure:
        return ["messages"] if "messages" in values else []
    candidates = texts or strings
    return candidates if len(candidates) == 1 else []


def _has_user(turns: Sequence[Turn]) -> bool:
    return any(turn.speaker == USER for turn in turns)
