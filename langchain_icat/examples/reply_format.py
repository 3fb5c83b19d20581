"""Write reasoning in the reply format, which the examples show and the parser reads."""

from collections.abc import Sequence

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
    """Return a whole reply: rendered reasoning, if there is any, then the final line."""
    final_line = f"[Final Answer]: {answer}"
    return f"{reasoning}\n{final_line}" if reasoning else final_line
