"""Evaluation questions. They are not dicts, so that gold data cannot pass for an example."""

import re
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Passage:
    """A paragraph that comes with a question; `supporting` if the answer rests on it."""

    title: str
    text: str
    supporting: bool = False


@dataclass(frozen=True)
class EvaluationQuestion:
    """A question and what is needed to ask and to score it.

    Attributes:
        question: The question, without its choices.
        answer: The right answer as text; for multiple choice, the text of the right choice.
        aliases: Other answers that count as right.
        context: What the question cannot be read without, such as a table.
        choices: The options of a multiple-choice question, without their letters.
        value: FinQA's executed answer, such as 0.34461 for `34%`; `None` if not a number.
        passages: Paragraphs to retrieve from.
        source: The name of the data set or file.
    """

    question: str
    answer: str
    aliases: tuple[str, ...] = ()
    context: str = ""
    choices: tuple[str, ...] = ()
    value: float | None = None
    passages: tuple[Passage, ...] = ()
    source: str = ""


def number_text(number: float) -> str:
    """Return a number as people write it: `8.0` gives `8`."""
    return f"{Decimal(repr(number)).normalize():f}"


def number_after_hashes(answer: str) -> str:
    """Return the number that ends a solution written as in GSM8K, `... #### 1,200`, if any."""
    ending = re.search(r"#### *(-?[\d,.]+)\s*$", answer)
    return ending[1].replace(",", "") if ending else ""
