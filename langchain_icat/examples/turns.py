"""Read a conversation in any usual spelling, and write it as a transcript."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import PromptValue

from langchain_icat.examples.values import json_text

USER, ASSISTANT, SYSTEM, TOOL = "User", "Assistant", "System", "Tool"
_SPEAKERS = {
    **dict.fromkeys(["user", "human"], USER),
    **dict.fromkeys(["assistant", "ai", "gpt", "chatgpt", "model", "bot"], ASSISTANT),
    **dict.fromkeys(["system", "developer"], SYSTEM),
    **dict.fromkeys(["tool", "function", "observation", "function_response", "ipython"], TOOL),
    "function_call": ASSISTANT,
}
# Fewer than above, so that a pair of data such as ("model", "T5") is not taken for a message.
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool")


class Turn(NamedTuple):
    """One thing said. A call is a turn of the assistant, whose text is `name(arguments)`."""

    speaker: str
    text: str
    is_call: bool = False


def read_turns(value: object) -> list[Turn]:
    """Return the turns of a message or a list of them, and none for any other value.

    It reads LangChain's messages, also dumped, `(role, text)` pairs, and the dicts of OpenAI,
    Anthropic and ShareGPT.
    """
    if isinstance(value, str | None):
        return []
    if isinstance(value, PromptValue):
        value = value.to_messages()
    if isinstance(value, BaseMessage | Mapping):
        value = [value]
    if not isinstance(value, list | tuple):
        return []
    turns = []
    for message in value:
        fields = _message_fields(message)
        if fields is None:
            return []
        turns += _turns(fields)
    return turns


def is_role_and_text(value: object) -> bool:
    """Return whether `value` is a message written as `("human", "Hello")`."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and _message_fields(value) is not None


def split_at_question(turns: Sequence[Turn]) -> tuple[Sequence[Turn], str, Sequence[Turn]]:
    """Return the turns before the user's last, its text, and those after it."""
    asked = [place for place, turn in enumerate(turns) if turn.speaker == USER]
    if not asked:
        return [], "", turns
    return turns[: asked[-1]], turns[asked[-1]].text, turns[asked[-1] + 1 :]


def transcript(turns: Sequence[Turn]) -> str:
    """Return a line for each turn, which names who speaks."""
    return "\n".join(
        f"{turn.speaker}{' calls' if turn.is_call else ':'} {turn.text}" for turn in turns
    )


def _message_fields(message: object) -> dict[str, Any] | None:
    """Return a message's fields with its `role` in lower case, or `None` if it is not one."""
    if isinstance(message, BaseMessage):
        message = vars(message)
    elif isinstance(message, list | tuple) and len(message) == 2:
        if message[0] not in _PAIR_ROLES or not isinstance(message[1], str | list):
            return None
        message = {"role": message[0], "content": message[1]}
    if not isinstance(message, Mapping):
        return None
    inner = message.get("kwargs", message.get("data"))
    fields = {**message, **inner} if isinstance(inner, Mapping) else dict(message)
    if fields.get("type") == "constructor" and isinstance(message.get("id"), list):
        fields["type"] = "".join(map(str, message["id"][-1:]))
    names = (fields.get(key) for key in ("role", "from", "icat_message", "type"))
    name = next((each for each in names if isinstance(each, str)), "")
    role = name.lower().removesuffix("chunk").removesuffix("message")
    has_body = fields.keys() & {"content", "tool_calls", "function_call", "parts"} or (
        "from" in fields and isinstance(fields.get("value"), str)
    )
    return {**fields, "role": role} if role in _SPEAKERS and has_body else None


def _turns(fields: Mapping[str, Any]) -> list[Turn]:
    speaker = _SPEAKERS[fields["role"]]
    content = fields.get("content", fields.get("value", fields.get("parts")))
    listed = fields.get("tool_calls") or fields.get("function_call") or []
    calls = list(listed) if isinstance(listed, list | tuple) else [listed]
    if fields["role"] == "function_call":
        content, calls = None, [content]
    if speaker == TOOL:
        is_text = isinstance(content, list) and all(map(_block_text, content))
        return [Turn(TOOL, "".join(map(_block_text, content)) if is_text else json_text(content))]
    said, results, block_calls = "", [], []
    for block in content if isinstance(content, list) else [content]:
        kind = block.get("type") if isinstance(block, Mapping) else None
        if kind == "tool_result":
            results += _turns({"role": "tool", "content": block.get("content")})
        elif kind in ("tool_use", "tool_call", "function_call"):
            block_calls.append(block)
        elif kind is None and block is not None:
            said += _block_text(block) or json_text(block)
        elif kind == "text":
            said += _block_text(block)
    # A provider's blocks repeat the calls that LangChain has already listed.
    called = [Turn(ASSISTANT, _call_text(call), is_call=True) for call in calls or block_calls]
    return [*results, *([Turn(speaker, said)] if said or not (results or called) else []), *called]


def _block_text(block: object) -> str:
    text = block.get("text") if isinstance(block, Mapping) else block
    return text if isinstance(text, str) else ""


def _call_text(call: Any) -> str:
    call = _decoded(call)
    if isinstance(call, Mapping) and isinstance(call.get("function"), Mapping):
        call = call["function"]
    if not isinstance(call, Mapping) or "name" not in call:
        return json_text(call)
    given = (call[key] for key in ("args", "arguments", "input", "parameters") if key in call)
    return f"{call['name']}({json_text(_decoded(next(given, {})))})"


def _decoded(value: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(value)
    return value
