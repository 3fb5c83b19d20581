"""Write reasoning in the reply format, which the examples show and the parser reads."""

import re
from collections.abc import Sequence

from langchain_icat.examples.marked_answer import (
    FINAL_MARKER,
    NEXT_PROBLEM,
    is_worded,
    read_marked_answer,
)
from langchain_icat.examples.special_tokens import END_OF_TURN, THOUGHT_END, THOUGHT_START
from langchain_icat.records import Step

FORMAT_INSTRUCTIONS = """\
Break the question into simpler sub-questions and answer each in turn:
[Question 1]: the first sub-question
[Answer 1]: its answer
[Question 2]: the next sub-question
[Answer 2]: its answer
For a calculation, work step by step instead:
[Rationale]: the steps
Always end with one line that holds only the short answer:
[Final Answer]: the answer"""

_SPECIAL_TOKEN = re.compile(f"{THOUGHT_START}|{THOUGHT_END}|{END_OF_TURN}")
_MISLEADING_LABEL = re.compile(r"\[Final Answer\]|\[Rationale\]:\n```")
_ANSWER_PHRASE = re.compile(r"answer is|final answer|####|\\boxed", re.IGNORECASE)
_ANSWER_TO_NO_STEP = re.compile(r"(?:(?!\W{0,4}Q(?:uestion)?\W{0,2}:).*+\n)*?\**A(?:nswer)?\**:")
_LOOSE_FINAL_LINE = re.compile(r"(?i)^\W{0,8}final answer(?:\W{0,4}:|\W{0,4}$)\s*+.*+\s*+\Z", re.M)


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
    """Return a reply that is read back as exactly `answer`, with a fence where it needs one."""
    ending = f"[Final Answer]: {answer}"
    marker = FINAL_MARKER.match(ending)
    is_bare = marker and read_marked_answer(ending, marker.end()).text == answer
    if not is_bare or is_worded(answer) or _SPECIAL_TOKEN.search(answer):
        ending = f"[Final Answer]:\n{_fenced(answer)}"
    if may_run_on(reasoning) or _MISLEADING_LABEL.search(reasoning):
        reasoning = f"[Rationale]:\n{_fenced(reasoning)}"
    return f"{reasoning}\n{ending}" if reasoning else ending


def without_final_answer(reply: str) -> str:
    """Return the reasoning between a reply's thoughts and its final answer, if it has one."""
    visible = re.split(THOUGHT_END, reply)[-1]
    marker = FINAL_MARKER.search(visible) or _LOOSE_FINAL_LINE.search(visible)
    return visible[: marker.start()].strip() if marker else reply


def may_run_on(reasoning: str) -> bool:
    """Return whether an answer after `reasoning` might belong to another problem or turn."""
    # Our own rationale may hold any words.
    unlabelled, *rationales = reasoning.split("[Rationale]:")
    stated = _ANSWER_PHRASE.search(unlabelled) or _ANSWER_TO_NO_STEP.match(unlabelled)
    is_repeated = len(rationales) > 1 or reasoning.count("[Question 1]:") > 1
    has_next = stated and NEXT_PROBLEM.search(unlabelled, stated.end())
    return bool(is_repeated or has_next or _SPECIAL_TOKEN.search(reasoning))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
