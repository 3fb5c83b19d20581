"""What a model's message says, without its thoughts, and how the provider ended it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_icat.parsing.endings import Ending as Ending
from langchain_icat.parsing.endings import EndingKind as EndingKind
from langchain_icat.parsing.endings import find_ending as find_ending
from langchain_icat.parsing.thoughts import visible_text as visible_text


class TextBlocks:
    """Picks the reply's text out of a message, or out of its chunks one after another."""

    def __init__(self) -> None:
        self._commentary: set[Any] = set()
        self._last: Any = None

    def read(self, message: BaseMessage) -> str:
        """Return the text that `message` adds to the reply."""
        if isinstance(message.content, str):
            return message.content
        parts = []
        for block in message.content:
            if isinstance(block, str):
                parts.append(block)
            elif block.get("type") == "text" and isinstance(text := block.get("text"), str):
                # The pieces of a streamed block share an index, and only the first has the phase.
                index = block.get("index", "streamed" if _is_chunk(message) else object())
                if "commentary" in (block.get("phase"), _at(block, "extras", "phase")):
                    self._commentary.add(index)
                if text and index not in self._commentary:
                    parts.append(text if self._last in (None, index) else f"\n{text}")
                    self._last = index
        return "".join(parts)


def reply_text(message: BaseMessage) -> str:
    """Return a message's text blocks, a line apart, without thought blocks or commentary."""
    return TextBlocks().read(message)


def _is_chunk(message: BaseMessage) -> bool:
    return message.type.endswith("Chunk")


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
