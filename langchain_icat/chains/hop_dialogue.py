"""The dialogue of a grounded chain: the model asks a sub-question, and is told its answer.

Examples are shown as the same dialogue, which even a small model then keeps to.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_icat.examples.record import Example
from langchain_icat.examples.rendering import example_turns
from langchain_icat.examples.reply_format import render_reasoning, render_reply
from langchain_icat.parsing.whole_reply import read_reply
from langchain_icat.records import Step
from langchain_icat.scoring.normalisation import answer_key

HOP_INSTRUCTION = """\
Work out the question by asking simpler sub-questions, one at a time, as [Question 1], \
[Question 2] and so on. Each is looked up in documents and you are told the answer, so never \
answer one yourself. Write earlier answers into each sub-question, so that it makes sense on \
its own.
Once the answers settle the question, reply with one line that holds only the short answer:
[Final Answer]: the answer"""

_DEMONSTRATION = Example(
    input="Which river flows through the city where the sculptor of The Thinker was born?",
    reasoning=(
        "[Question 1]: Who sculpted The Thinker?\n[Answer 1]: Auguste Rodin\n"
        "[Question 2]: In which city was Auguste Rodin born?\n[Answer 2]: Paris\n"
        "[Question 3]: Which river flows through Paris?\n[Answer 3]: the Seine"
    ),
    output="the Seine",
)
# How StrategyQA's examples, and models that imitate them, refer to an earlier answer.
_REFERENCE = re.compile(r"(?<!\w)#(\d{1,3})\b|[\[<{]answer ?#?(\d{1,3})[\]>}]", re.IGNORECASE)


class Turn(NamedTuple):
    """What the model does with its turn.

    Attributes:
        sub_question: The first that it asks and that has not been looked up.
        only_repeats: Whether it neither asks a new one nor answers, but asks an old one again.
    """

    sub_question: str | None
    only_repeats: bool


def read_turn(text: str, question: str, steps: Sequence[Step]) -> Turn:
    """Read a reply in the dialogue. Answers that the model gives itself count for nothing."""
    reply = read_reply(text)
    asked = [_one_line(step.question) for step in reply.steps]
    if asked and answer_key(asked[0]) == answer_key(question) and (asked[1:] or reply.answer):
        # A heading that restates the user's question.
        del asked[0]
    if not asked and not reply.answer and "\n" not in text.strip() and text.strip().endswith("?"):
        asked = [text.strip()]
    known = {answer_key(step.question) for step in steps}
    written_out = (_with_answers(each, question, steps) for each in asked)
    new = next((each for each in written_out if answer_key(each) not in known), None)
    return Turn(new, only_repeats=bool(asked) and new is None and not reply.answer)


def hop_exchange(number: int, step: Step) -> tuple[str, str]:
    """Return the model's turn that asks a step's question, and the user's that answers it."""
    note = " (no passages were found)" if step.nothing_retrieved else ""
    return (
        f"[Question {number}]: {step.question}",
        f"[Answer {number}]: {step.answer or 'unknown'}{note}",
    )


def hop_turns(examples: Sequence[Example]) -> list[tuple[str, str]]:
    """Return examples as (user, model) turns, hop by hop, ending with one that has several."""
    dialogues = [_dialogue(example) for example in examples]
    if not dialogues or len(dialogues[-1]) == 1:
        dialogues.append(_dialogue(_DEMONSTRATION))
    return [turn for dialogue in dialogues for turn in dialogue]


def _dialogue(example: Example) -> list[tuple[str, str]]:
    asked, reply = example_turns(example)
    parts = read_reply(example.reasoning)
    if not parts.steps or not all(step.answer for step in parts.steps):
        return [(asked, reply)]
    exchanges = (hop_exchange(number, step) for number, step in enumerate(parts.steps, start=1))
    ending = render_reply(render_reasoning(rationale=parts.rationale), example.output)
    texts = [asked, *(text for exchange in exchanges for text in exchange), ending]
    return list(zip(texts[::2], texts[1::2], strict=True))


def _one_line(sub_question: str) -> str:
    """Return a sub-question without the remarks on the lines below it."""
    return " ".join(re.split(r"(?<=\?)[ \t\r]*\n", sub_question, maxsplit=1)[0].split())


def _with_answers(sub_question: str, question: str, steps: Sequence[Step]) -> str:
    """Write earlier answers in, since a retriever can make nothing of "Where was #1 born?"."""
    # In "the #1 single of 1984" it is no reference.
    said = " ".join([question, *(f"{step.question} {step.answer}" for step in steps)])
    literal = {found[0] for found in _REFERENCE.finditer(said)}
    answers = {
        number: step.answer
        for number, step in enumerate(steps, start=1)
        if step.answer and answer_key(step.answer) != "unknown"
    }

    def answer(found: re.Match[str]) -> str:
        return found[0] if found[0] in literal else answers.get(int(found[1] or found[2]), found[0])

    return _REFERENCE.sub(answer, sub_question)
