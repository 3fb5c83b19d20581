"""Each way of marking steps and a rationale."""

import pytest

from langchain_icat.parsing.output_parser import parse_reply
from langchain_icat.records import Decomposition, Step

STEPS = [
    Step(question="Who wrote Emma?", answer="Jane Austen"),
    Step(question="Where was she born?", answer="Steventon"),
]


@pytest.mark.parametrize(
    "step",
    [
        "[Question {n}]: {q}\n[Answer {n}]: {a}",
        "[Question {n}]: {q}\r\n[Answer {n}]: {a}\r",
        "[Question {n}] {q}\n[Answer {n}] {a}",
        "[Question {n}): {q}\n[Answer {n}): {a}",
        "[Question {n}]: {q}\n[Answer]: {a}",
        "**[Question {n}]:** {q}\n**[Answer {n}]:** {a}\n",
        "**[Question {n}]**: {q}  \n**[Answer {n}]**: {a}  ",
        "**Question {n}: {q}**\n*Answer {n}:* {a}",
        "### Question {n}\n{q}\n\n### Answer {n}\n{a}\n",
        "- Question {n}: {q}\n  - Answer: {a}",
        "{n}. **Question:** {q}\n   **Answer:** {a}",
        "{n}. {q}\n   {a}",
        "{n}. **{q}**\n   - {a}",
        "**Step {n}: {q}**\n{a}\n",
        "Q{n}. {q}\n{a}",
        "Q{n}: {q}\nA{n}: {a}",
        "Q: {q}\nA: {a}",
        "Sub-question {n}: {q}\nSub-answer {n}: {a}",
        "Subquestion {n} - {q}\nAnswer to subquestion {n}: {a}",
        "Follow up: {q}\nIntermediate answer: {a}",
    ],
)
def test_steps(step):
    lines = [step.format(n=n, q=s.question, a=s.answer) for n, s in enumerate(STEPS, start=1)]
    reply = "\n".join([*lines, "Final answer: Hampshire"])
    assert parse_reply(reply) == Decomposition(steps=STEPS, answer="Hampshire")


def test_questions_listed_before_their_answers():
    reply = "Q1: Who wrote Emma?\nQ2: Where was she born?\nA1: Jane Austen\nA2: Steventon\n#### 2"
    assert parse_reply(reply).steps == STEPS


def test_self_ask_opening_is_no_rationale():
    reply = (
        "Are follow up questions needed here: Yes.\nFollow up: Who wrote Emma?\n"
        "Intermediate answer: Jane Austen\nSo the final answer is: Austen.\n#"
    )
    assert parse_reply(reply) == Decomposition(steps=STEPS[:1], answer="Austen")


@pytest.mark.parametrize(
    "reply",
    [
        "[Rationale]: 4 * 6 = 24.\n24 - 5 = 19.\n[Final Answer]: 19",
        "**Reasoning:**\n4 * 6 = 24.\n24 - 5 = 19.\n\n**Answer:** 19",
        "4 * 6 = 24.\n24 - 5 = 19. So the answer is 19.",
        "<think>Hmm.</think>\n4 * 6 = 24.\n24 - 5 = 19.\n#### 19",
        "4 * 6 = 24.\n24 - 5 = 19.\n\n---\n\n### Final Answer\n19",
    ],
)
def test_rationale(reply):
    assert parse_reply(reply) == Decomposition(rationale="4 * 6 = 24.\n24 - 5 = 19.", answer="19")
