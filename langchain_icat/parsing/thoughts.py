"""Take a reasoning model's thoughts out of its reply."""

import re

from langchain_icat.examples.marked_answer import FENCE
from langchain_icat.examples.special_tokens import THOUGHT_END, THOUGHT_START

# In a fence under one of our labels any tag is text, and on the final line an opening one is.
_THOUGHT_OR_QUOTATION = re.compile(
    rf"(?P<thought>(?:{THOUGHT_START})(?s:.*?)(?:{THOUGHT_END}|\Z))|(?P<unopened>{THOUGHT_END})"
    rf"|(?:(?m:^)\[Final Answer\]:|\A\[Rationale\]:(?=\n```++\n)){FENCE}"
    rf"|\[Final Answer\]:(?:(?!{THOUGHT_END}).)*+"
)


def visible_text(text: str) -> str:
    """Return `text` without its thoughts, and unchanged if it has none.

    A thought is a `<think>` block, all that precedes a `</think>` which nothing opened (some chat
    templates put the opening tag in the prompt), or all that follows a `<think>` left open.
    """
    parts: list[str] = []
    start = 0
    for found in _THOUGHT_OR_QUOTATION.finditer(text):
        if found["thought"]:
            parts.append(text[start : found.start()])
        elif found["unopened"]:
            parts.clear()
        else:
            continue
        start = found.end()
    return "".join([*parts, text[start:]]).lstrip() if start else text
