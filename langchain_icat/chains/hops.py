"""The dialogue of a grounded chain: the model asks a sub-question, and is told its answer.

Examples are shown as the same dialogue, which even a small model then keeps to.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_icat.example_text import example_turns
from langchain_icat.parsing import read_reply
from langchain_icat.parsing.rendering import render_reasoning, render_reply
from langchain_icat.records import Step

HOP_INSTRUCTION = """\
Work out the question by asking simpler sub-questions, one at a time, as [Question 1], \
[Question 2] and so on. Each is looked up in documents and you are told the answer, so never \
answer one yourself. Write earlier answers into each sub-question, so that it makes sense on \
its own.
Once the answers settle the question, reply with one line that holds only the short answer:
[Final Answer]: the answer"""

_DEMONSTRATION = {
    "question": "Which river flows through the city where the sculptor of The Thinker was born?",
    "reasoning": (
        "[Question 1]: Who sculpted The Thinker?\n[Answer 1]: Auguste Rodin\n"
        "[Question 2]: In which city was Auguste Rodin born?\n[Answer 2]: Paris\n"
        "[Question 3]: Which river flows through Paris?\n[Answer 3]: the Seine"
    ),
    "answer": "the Seine",
}


def hop_exchange(number: int, step: Step) -> tuple[str, str]:
    """Return the model's turn that asks a step's question, and the user's that answers it."""
    note = " (no passages were found)" if step.nothing_retrieved else ""
    return (
        f"[Question {number}]: {step.question}",
        f"[Answer {number}]: {step.answer or 'unknown'}{note}",
    )


def hop_turns(examples: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Return examples as (user, model) turns, ending with one that goes hop by hop."""
    dialogues = [_dialogue(example) for example in examples]
    if not dialogues or len(dialogues[-1]) == 1:
        dialogues.append(_dialogue(_DEMONSTRATION))
    return [turn for dialogue in dialogues for turn in dialogue]


def _dialogue(example: Mapping[str, Any]) -> list[tuple[str, str]]:
    asked, reply = example_turns(example)
    parts = read_reply(reply)
    if not parts.steps or not all(step.answer for step in parts.steps):
        return [(asked, reply)]
    exchanges = (hop_exchange(number, step) for number, step in enumerate(parts.steps, start=1))
    ending = render_reply(render_reasoning(rationale=parts.rationale), parts.answer)
    texts = [asked, *(text for exchange in exchanges for text in exchange), ending]
    return list(zip(texts[::2], texts[1::2], strict=True))
