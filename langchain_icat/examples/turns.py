"""Read a conversation in any usual spelling, and write it as a transcript."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import PromptValue
from pydantic import BaseModel

USER, ASSISTANT, SYSTEM, TOOL = "User", "Assistant", "System", "Tool"
_SPEAKERS = {
    **dict.fromkeys(["user", "human", "customer"], USER),
    **dict.fromkeys(["assistant", "ai", "gpt", "chatgpt", "model", "bot", "agent"], ASSISTANT),
    **dict.fromkeys(["system", "developer"], SYSTEM),
    **dict.fromkeys(["tool", "function", "observation", "ipython", "tool_response"], TOOL),
    **dict.fromkeys(["function_response", "function_call_output"], TOOL),
    **dict.fromkeys(["function_call", "tool_call", "reasoning"], ASSISTANT),
}
# Fewer than above, so that a pair of data such as ("model", "T5") is not taken for a message.
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool")
_BODIES = ("content", "parts", "output", "value")
# A content block is named by its type or, by Gemini and Bedrock, by its one key.
_CALLS = ("tool_use", "tool_call", "function_call", "functionCall", "toolUse")
_RESULTS = ("tool_result", "function_response", "functionResponse", "toolResult")
_MEDIA = (
    *("image", "image_url", "input_image", "file", "input_file", "document", "text-plain"),
    *("audio", "input_audio", "video", "media", "inline_data", "inlineData", "fileData"),
)
# Where a graph's state, a provider's response or LangChain's `LLMResult` keeps its messages.
_ENVELOPES = ("messages", "message", "output", "content")
_ALTERNATIVES = ("choices", "candidates", "generations")


class Turn(NamedTuple):
    """One thing said.

    Attributes:
        is_call: Whether the assistant calls a tool. The text is then `name(arguments)`.
        is_bad: Whether fine-tuning data gives it the weight 0, as a reply not to imitate.
        name: Which of several users or assistants speaks, if the message says.
    """

    speaker: str
    text: str
    is_call: bool = False
    is_bad: bool = False
    name: str = ""


def read_turns(value: object) -> list[Turn]:
    """Return the turns of a message or a list of them, and none for any other value.

    It reads LangChain's messages, also dumped, `(role, text)` pairs, and the messages and whole
    responses of OpenAI, Anthropic, Gemini, Bedrock and ShareGPT.
    """
    if isinstance(value, str | int | float | None):
        return []
    messages = [_message_fields(each) for each in listed_messages(value)]
    if None in messages:
        return []
    return [
        turn._replace(is_bad=fields.get("weight") == 0)
        for fields in filter(None, messages)
        for turn in _turns(fields)
    ]


def listed_messages(value: object) -> Sequence[Any]:
    """Return a conversation's messages, out of whatever holds them. Other data stays as it is."""
    if isinstance(value, PromptValue):
        return value.to_messages()
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        value = dict(value)
    if isinstance(value, Mapping) and _message_fields(value) is None:
        firsts = [value[key][:1] for key in _ALTERNATIVES if isinstance(value.get(key), list)]
        for inner in (*(first[0] for first in firsts if first), *map(value.get, _ENVELOPES)):
            if any(map(_message_fields, messages := listed_messages(inner))):
                return messages
    if not isinstance(value, list | tuple):
        return [value]
    # A trace of a model's call holds a batch of one conversation.
    if len(value) == 1 and _message_fields(value[0]) is None:
        return inner if any(map(_message_fields, inner := listed_messages(value[0]))) else value
    return value


def unread_message(value: object, *, is_chat: bool) -> object:
    """Return the item that keeps a chat, or a list that holds messages, from being read."""
    listed = listed_messages(value) if isinstance(value, list | tuple) else []
    strays = [each for each in listed if _message_fields(each) is None]
    is_meant = len(strays) < len(listed) or (
        is_chat and all(isinstance(e, Mapping) for e in strays)
    )
    return strays[0] if strays and is_meant else None


def is_role_and_text(value: object) -> bool:
    """Return whether `value` is a message written as `("human", "Hello")`."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and _message_fields(value) is not None


def content_text(value: object) -> Any:
    """Return the text of a list of content blocks, and any other value as it is."""
    if not isinstance(value, list) or all(isinstance(block, str) for block in value):
        return value
    blocks = [block for block in value if not _is_media(block)]
    if all(isinstance(b, str) or (_block_text(b) and "text" in str(b.get("type"))) for b in blocks):
        return "\n".join(map(_block_text, blocks))
    return value


def refuse_media(example: object) -> None:
    """Refuse to show as text an example that has a block such as an image or a file."""
    if isinstance(example, BaseMessage):
        example = example.content
    if isinstance(example, Mapping) and _is_media(example):
        raise ValueError(
            f"An example holds an image or a file, with the keys {[*example]}, and this prompt "
            "shows examples as text. Describe it in words, or use FewShotChatMessagePromptTemplate."
        )
    if isinstance(example, Mapping | list | tuple):
        for part in example.values() if isinstance(example, Mapping) else example:
            refuse_media(part)


def split_at_question(turns: Sequence[Turn]) -> tuple[Sequence[Turn], str, Sequence[Turn]]:
    """Return the turns before the user's last, its text, and those after it."""
    asked = [place for place, turn in enumerate(turns) if turn.speaker == USER and turn.text]
    if not asked:
        return [], "", turns
    return turns[: asked[-1]], turns[asked[-1]].text, turns[asked[-1] + 1 :]


def split_at_reply(turns: Sequence[Turn]) -> tuple[Sequence[Turn], str]:
    """Return the work that leads to the assistant's last words or calls, and those."""
    turns = [turn for turn in turns if not turn.is_bad]
    end = max((n for n, turn in enumerate(turns, 1) if turn.speaker == ASSISTANT), default=0)
    start = max(end - 1, 0)
    while start and turns[start].is_call and turns[start - 1].is_call:
        start -= 1
    return turns[:start], "\n".join(turn.text for turn in turns[start:end])


def last_reply(value: object) -> str | None:
    """Return the last reply or tool calls in a value, or `None` if it holds no assistant's."""
    after = split_at_question(read_turns(value))[2]
    return split_at_reply(after)[1] if any(turn.speaker == ASSISTANT for turn in after) else None


def transcript(turns: Sequence[Turn]) -> str:
    """Return a line for each turn, which names who speaks."""

    def line(turn: Turn) -> str:
        who = f"{turn.speaker} ({turn.name})" if turn.name else turn.speaker
        return f"{who}{' calls' if turn.is_call else ':'} {turn.text}"

    return "\n".join(map(line, turns))


def _message_fields(message: object) -> dict[str, Any] | None:
    """Return a message's fields with its `role` in lower case, or `None` if it is not one."""
    if isinstance(message, BaseModel):
        message = vars(message) if isinstance(message, BaseMessage) else message.model_dump()
    elif isinstance(message, list | tuple) and len(message) == 2:
        is_role = isinstance(message[0], str) and message[0] in _PAIR_ROLES
        if not (is_role and isinstance(message[1], str | list)):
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
    bodies = {"content", "parts", "tool_calls", "function_call", "call_id", "summary"}
    has_body = fields.keys() & bodies or ("from" in fields and isinstance(fields.get("value"), str))
    return {**fields, "role": role} if role in _SPEAKERS and has_body else None


def _turns(fields: Mapping[str, Any]) -> list[Turn]:
    role = fields["role"]
    content = next((fields[key] for key in _BODIES if key in fields), None)
    if role == "reasoning":
        return []
    if role in _CALLS:
        return [Turn(ASSISTANT, _call_text(content or fields), is_call=True)]
    if _SPEAKERS[role] == TOOL:
        return [_result(content)]
    texts, results, calls = [], [], []
    for block in content if isinstance(content, list) else [content]:
        kind, inner = _kind(block)
        if kind in _RESULTS:
            results.append(_result(inner.get("content", inner.get("response"))))
        elif kind in _CALLS:
            calls.append(inner)
        elif kind.endswith("text"):
            if isinstance(block, Mapping) and block.get("phase") == "commentary":
                continue
            texts.append(_block_text(block))
        elif block is not None and not isinstance(content, list):
            texts.append(_as_json(block))
    # A provider's blocks repeat the calls that LangChain has already listed.
    calls = fields.get("tool_calls") or fields.get("function_call") or calls
    listed = calls if isinstance(calls, list) else [calls]
    called = [Turn(ASSISTANT, _call_text(call), is_call=True) for call in listed]
    said = "\n".join(filter(None, texts))
    name = str(fields.get("name") or "")
    spoken = [Turn(_SPEAKERS[role], said, name=name)] if said or not (results or called) else []
    return [*results, *spoken, *called]


def _kind(block: object) -> tuple[str, Any]:
    """Return what a content block is, and the dict that holds its fields."""
    if not isinstance(block, Mapping):
        return "text" if isinstance(block, str) else "", block
    if key := next((k for k in (*_CALLS, *_RESULTS) if isinstance(block.get(k), Mapping)), None):
        return key, block[key]
    return str(block.get("type", "text" if "text" in block else "")), block


def _is_media(block: object) -> bool:
    if not isinstance(block, Mapping):
        return False
    if len(block) == 1:
        return any(isinstance(block.get(kind), Mapping) for kind in _MEDIA)
    sources = {"url", "base64", "data", "source", "source_type", "file_id", "mime_type", *_MEDIA}
    return block.get("type") in _MEDIA and not sources.isdisjoint(block)


def _result(content: object) -> Turn:
    if isinstance(content, list) and all(map(_block_text, content)):
        return Turn(TOOL, "\n".join(map(_block_text, content)))
    return Turn(TOOL, _as_json(content))


def _block_text(block: object) -> str:
    text = block.get("text") if isinstance(block, Mapping) else block
    return text if isinstance(text, str) else ""


def _call_text(call: Any) -> str:
    call = _decoded(call)
    if isinstance(call, Mapping) and isinstance(call.get("function"), Mapping):
        call = call["function"]
    if not isinstance(call, Mapping) or "name" not in call:
        return _as_json(call)
    given = (call[key] for key in ("args", "arguments", "input", "parameters") if key in call)
    return f"{call['name']}({_as_json(_decoded(next(given, {})))})"


def _decoded(value: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(value)
    return value


def _as_json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
