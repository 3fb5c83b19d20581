"""Take a reasoning model's thoughts out of its reply."""

import re

_TAGS = (
    (r"<(?i:think|thinking|thought)>", r"</(?i:think|thinking|thought)>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>final<\|message\|>"),  # gpt-oss
)
_THOUGHT_TAG = re.compile("|".join(f"{opening}|({closing})" for opening, closing in _TAGS))


class ThoughtFilter:
    """Separates thoughts from visible text, in pieces that never split a tag."""

    def __init__(self) -> None:
        self.is_thinking = False

    def feed(self, text: str) -> tuple[str, bool]:
        """Return the visible part of `text`, and whether all earlier text was a thought."""
        visible: list[str] = []
        discard_earlier = False
        position = 0
        for tag in _THOUGHT_TAG.finditer(text):
            is_closing = any(tag.groups())
            if is_closing and not self.is_thinking:
                # Some chat templates put the opening tag in the prompt.
                visible, discard_earlier = [], True
            elif not self.is_thinking:
                visible.append(text[position : tag.start()])
            self.is_thinking = not is_closing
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
