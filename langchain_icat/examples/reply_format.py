"""Write reasoning and an answer in the format that a model imitates and the parser reads."""

import re
from collections.abc import Sequence
from itertools import product

from langchain_icat.parsing.messages import THOUGHT_END, visible_text
from langchain_icat.parsing.statements import FINAL_MARKER, read_turn
from langchain_icat.records import Step

_LOOSE_FINAL_LINE = re.compile(r"(?im)^\W{0,8}final answer(?:\W{0,4}:|\W{0,4}$)\s*+.*+\s*+\Z")


def render_reasoning(steps: Sequence[Step] = (), rationale: str = "") -> str:
    """Return steps and rationale in the reply format, without the final line."""
    lines = []
    for number, step in enumerate(steps, start=1):
        lines.append(f"[Question {number}]: {step.question}")
        if step.answer is not None:
            lines.append(f"[Answer {number}]: {step.answer}")
    if rationale:
        lines.append(f"[Rationale]: {rationale}")
    return "\n".join(lines)


def render_reply(reasoning: str, answer: str) -> str:
    """Return a reply that the parser reads back as exactly `answer`, with fences if need be."""
    openings = [f"{reasoning}\n", f"[Rationale]:\n{fenced(reasoning)}\n"] if reasoning else [""]
    for opening, ending in product(openings, [f" {answer}", f"\n{fenced(answer)}"]):
        reply = f"{opening}[Final Answer]:{ending}"
        if read_turn(visible_text(reply)).answer == answer:
            break
    return reply


def without_final_answer(reply: str) -> str:
    """Return the reasoning between a reply's thoughts and its final answer, if it has one."""
    visible = re.split(THOUGHT_END, reply)[-1]
    marker = FINAL_MARKER.search(visible) or _LOOSE_FINAL_LINE.search(visible)
    return visible[: marker.start()].strip() if marker else reply


def fenced(text: str, mark: str = "`") -> str:
    """Return a text between fences that are longer than any in it, so that it cannot close them."""
    fence = mark * max([3, *(len(run) + 1 for run in re.findall(f"{mark}+", text))])
    return f"{fence}\n{text}\n{fence}"
