"""Take a reasoning model's thoughts out of its reply."""

import re

_THOUGHT_TAG = re.compile(r"<(/?)(?:think|thinking|thought)>|\[(/?)(?-i:THINK)\]", re.IGNORECASE)


class ThoughtFilter:
    """Separates thoughts from visible text, in pieces that never split a tag."""

    def __init__(self) -> None:
        self.is_thinking = False
        self._has_seen_tag = False

    def feed(self, text: str) -> tuple[str, bool]:
        """Return the visible part of `text`, and whether all earlier text was a thought."""
        visible: list[str] = []
        discard_earlier = False
        position = 0
        for tag in _THOUGHT_TAG.finditer(text):
            is_closing = bool(tag[1] or tag[2])
            if is_closing and not self._has_seen_tag:
                # Some chat templates put the opening tag in the prompt.
                discard_earlier = True
            elif not self.is_thinking:
                visible.append(text[position : tag.start()])
            self.is_thinking = not is_closing
            self._has_seen_tag = True
            position = tag.end()
        if not self.is_thinking:
            visible.append(text[position:])
        return "".join(visible), discard_earlier


def visible_text(text: str) -> str:
    """Return `text` without its thoughts.

    A thought is a `<think>` block, all that precedes a `</think>` which nothing opened, or all
    that follows a `<think>` which nothing closes. Text without thoughts comes back unchanged.
    """
    visible, _ = ThoughtFilter().feed(text)
    return text if len(visible) == len(text) else visible.lstrip()
