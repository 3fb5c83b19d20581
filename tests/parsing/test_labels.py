"""Each way of marking steps and the final answer."""

import pytest

from langchain_icat.parsing.whole_reply import parse_reply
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
        "[Question {n}]: {q} [Answer {n}]: {a}",
        "[Question {n}] {q}\n[Answer {n}] {a}",
        "[Question {n}): {q}\n[Answer {n}): {a}",
        "(Question {n}): {q}\n(Answer {n}]: {a}",
        "[question {n}]: {q}\n[answer {n}]: {a}",
        "[Question {n}]: {q}\n[Answer]: {a}",
        "**[Question {n}]:** {q}\n**[Answer {n}]:** {a}\n",
        "**[Question {n}]**: {q}  \n**[Answer {n}]**: {a}  ",
        "**Question {n}: {q}**\n*Answer {n}:* {a}",
        "### Question {n}\n{q}\n\n### Answer {n}\n{a}\n",
        "- Question {n}: {q}\n  - Answer: {a}",
        "> Question {n}: {q}\n> Answer {n}: {a}",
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


def test_a_mistyped_bracket_takes_none_from_the_answer():
    assert parse_reply("[Final Answer): [1, 2]").answer == "[1, 2]"


def test_self_ask_opening_is_no_rationale():
    reply = (
        "Are follow up questions needed here: Yes.\nFollow up: Who wrote Emma?\n"
        "Intermediate answer: Jane Austen\nSo the final answer is: Austen.\n#"
    )
    assert parse_reply(reply) == Decomposition(steps=STEPS[:1], answer="Austen")


@pytest.mark.parametrize(
    "ending",
    [
        "[Final Answer]: 19",
        "[Final Answer]:19",
        "[Final Answer): 19",
        "[Final Answer}: 19",
        "(Final Answer): 19",
        "<Final Answer>: 19",
        "【Final Answer】：19",
        "[Final Answer] 19",
        "[FINAL ANSWER]: 19.",
        "[Final Answer: 19]",
        "[Final Answer]: [19]",
        "[Final Answer]: **19**",
        "[Final Answer]: The answer is 19.",
        "[Final Answer]: So, the answer is 19.",
        "[Final Answer]: $\\boxed{19}$",
        "[Final Answer]: 19<|im_end|>",
        "[Final Answer]:\n19",
        "[Final Answer]:\n\n19\n\nLet me know if you need more.",
        "So [Final Answer]: 19",
        "That is all.[Final Answer]: 19",
        "`[Final Answer]: 19`",
        "```\n[Final Answer]: 19\n```",
        "**[Final Answer]: 19**",
        "**Final Answer:** 19",
        "**Final Answer**: **19**",
        "__Final answer__: 19",
        "✅ **Final Answer:** 19",
        "### ✅ Final Answer: **19** 🎉",
        "## Final Answer\n\n19",
        "**Final Answer**\n\\[\n\\boxed{19}\n\\]",
        "Final answer:\n```text\n19\n```",
        "Final answer:\n> 19",
        "Final answer:\n- 19",
        "Final answer - 19",
        "Final answer = 19",
        "Final answer (eggs): 19",
        "Final Answer：19",
        "最终答案：19",
        "Step 3: Final Answer\n19",
        "Final Answer: How many are left?\n24 - 5 = 19. The answer is 19.",
        "Final Answer: The final answer is $19$. I hope it is correct.",
        "The answer is 19.",
        "The answer is 19!",
        "So the answer is: 19",
        "The answer is:\n\n19",
        "Thus, the answer is **19**.",
        "**The answer is 19.**",
        "The answer is therefore 19, since 5 broke.",
        "The answer to the question is 19.",
        "The final answer is: $\\boxed{19}$",
        "Answer: 19",
        "**Answer:** 19",
        "Answer:\n19",
        "ANSWER: 19",
        "A: 19",
        "\\boxed{19}",
        "$$\\boxed{\\textbf{19}}$$",
        "There are \\(\\boxed{19}\\) left.",
        "#### 19",
        "That leaves 19. #### 19",
        "<answer>19</answer>",
        "<answer>\n19\n</answer>",
        "<final_answer>19</final_answer>",
        "<answer>\nWe had 24 eggs.\n\n**Final Answer**: 19\n</answer>",
        "<answer>We had 24 eggs, so \\boxed{19} are left.</answer>",
        "<|begin_of_box|>19<|end_of_box|>",
    ],
)
def test_final_answer(ending):
    assert parse_reply(f"4 boxes hold 24 eggs, and 5 break.\n{ending}").answer == "19"


@pytest.mark.parametrize(
    "reply",
    [
        "[Rationale]: 4 * 6 = 24.\n24 - 5 = 19.\n[Final Answer]: 19",
        "**Reasoning:**\n4 * 6 = 24.\n24 - 5 = 19.\n\n**Answer:** 19",
        "4 * 6 = 24.\n24 - 5 = 19. So the answer is 19.",
        "<think>Hmm.</think>\n4 * 6 = 24.\n24 - 5 = 19.\n#### 19",
        "4 * 6 = 24.\\n24 - 5 = 19.\\nAnswer: 19",
        "4 * 6 = 24.\n24 - 5 = 19.\n\n---\n\n### Final Answer\n19",
    ],
)
def test_rationale(reply):
    assert parse_reply(reply) == Decomposition(rationale="4 * 6 = 24.\n24 - 5 = 19.", answer="19")
