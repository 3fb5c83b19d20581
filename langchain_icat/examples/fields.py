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
OTHER_OUTPUT_KEYS = ("outputs", "completion", "target", "label", "class", "intent", "sentiment")

_OUTPUT_KEYS = (*ANSWER_KEYS, *OTHER_OUTPUT_KEYS, *REASONING_KEYS)
_HISTORY_KEYS = ("history", "chat_history", "agent_scratchpad", "examples")
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|[qu]id|uuid|guid)|.*_at|idx|index|tags?|kind|split|tenant|tools)"
    r"|.*[a-z](?:Id|ID)"
)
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
    return key in METADATA_KEYS or is_tag(key) or bool(_IDENTIFIER.fullmatch(key))


def is_tag(key: str) -> bool:
    """Return whether a key usually describes an example, though a task may be about it."""
    return str(key).lower() in _TAGS


def may_answer(key: str) -> bool:
    """Return whether a key could hold an output. An id cannot, but for one such as `label_id`."""
    if key in (*CONTEXT_KEYS, *METADATA_KEYS, "reasoning", "system"):
        return False
    return key.startswith(("tag", *OTHER_OUTPUT_KEYS)) or not _IDENTIFIER.fullmatch(key)


def nested_outputs(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the outputs of an example in LangSmith's layout."""
    outputs = values.get("outputs", values.get("reference_outputs"))
    return dict(outputs) if isinstance(outputs, Mapping) else {"output": outputs}


def input_turns(values: Mapping[str, Any], key: str, *, is_example: bool = True) -> list[Turn]:
    """Return the conversation under `key`. In a whole example, closing thanks ask nothing."""
    turns = read_turns(value_at(values, key))
    if turns and is_example and not any(may_answer(k) and k != key for k in values):
        replies = [place for place, turn in enumerate(turns) if turn.speaker != USER]
        if any(turns[place].speaker == ASSISTANT for place in replies):
            return turns[: replies[-1] + 1]
    return turns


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

    An id is never taken, nor a tag or an output where a list or a dict could hold the text.
    """
    if usual := input_keys_of(values):
        return usual
    named = {key: value for key, value in values.items() if key not in _HISTORY_KEYS}
    strings = [
        k for k, v in values.items() if isinstance(v, str) and not _IDENTIFIER.fullmatch(str(k))
    ]
    texts = [key for key in strings if key not in _OUTPUT_KEYS]
    untagged = [key for key in texts if not is_tag(key)]
    chats = {
        key: turns
        for key, value in named.items()
        if key not in (*_OUTPUT_KEYS, *CONTEXT_KEYS) and _has_user(turns := read_turns(value))
    }
    if chats:
        key = "messages" if "messages" in chats else next(iter(chats))
        last = chats[key][-1]
        # Among a prompt's variables, messages that have had their reply are the history.
        if is_example or not untagged or last.speaker != ASSISTANT or last.is_call:
            return [key] if key == "messages" or len(chats) == 1 else []
        return untagged if len(untagged) == 1 else []
    told = [key for key in untagged if key not in CONTEXT_KEYS]
    has_output = any(key in values for key in _OUTPUT_KEYS if key != "target")
    if told in (["text"], ["prompt"]):
        return told
    if is_example and "instruction" in untagged and len(told) <= (not has_output):
        return ["instruction"]
    if len(untagged) == 1 and (has_output or texts == untagged):
        return untagged
    has_structure = any(isinstance(v, list | Mapping) and v for v in named.values())
    if not untagged and texts != ["topic"] and (has_structure or "messages" in values):
        return ["messages"] if "messages" in values else []
    candidates = texts or strings
    return candidates if len(candidates) == 1 else []


def _has_user(turns: Sequence[Turn]) -> bool:
    return any(turn.speaker == USER for turn in turns)
