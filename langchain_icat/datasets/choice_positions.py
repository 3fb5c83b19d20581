"""Replace an answer that gives the position of the right choice with that choice."""

import re
from dataclasses import replace

from langchain_icat.datasets.errors import DataError
from langchain_icat.datasets.questions import EvaluationQuestion

# pandas writes 1.0 where a column has a gap.
_WHOLE_NUMBER = re.compile(r"\d{1,4}(?:\.0)?")


def without_positions(placed: list[tuple[str, EvaluationQuestion]]) -> list[EvaluationQuestion]:
    """Return a file's questions, each given with its place, or refuse what could be misread.

    Where the choices are numbers, one row cannot tell a position from a value, and few rows show
    whether counting starts at 0 or 1. So the whole file decides both.
    """
    for place, gold in placed:
        if len(gold.choices) == 1 and gold.answer != gold.choices[0]:
            raise DataError(
                f"{place}: the only choice is {gold.choices[0][:60]!r}. Put | between the choices."
            )
    doubtful = next(((p, g) for p, g in placed if _starts(g) and not _is_a_choice(g)), None)
    if doubtful is None:
        return [gold for _, gold in placed]
    starts = set.intersection(*(_starts(gold) for _, gold in placed if gold.choices))
    if len(starts) != 1:
        place, gold = doubtful
        raise DataError(
            f"{place}: the answer {gold.answer} is none of the choices, and the file does not "
            "show whether it is a position counted from 0 or from 1. "
            "Write the text or the letter of the right choice as the answer."
        )
    start = starts.pop()
    return [_chosen(gold, start) if gold.choices else gold for _, gold in placed]


def _starts(gold: EvaluationQuestion) -> set[int]:
    """Return the numbers that counting could start from, if the answers were positions."""
    positions = [float(a) for a in (gold.answer, *gold.aliases) if _WHOLE_NUMBER.fullmatch(a)]
    starts = (0, 1) if _WHOLE_NUMBER.fullmatch(gold.answer) else ()
    return {s for s in starts if all(0 <= at - s < len(gold.choices) for at in positions)}


def _is_a_choice(gold: EvaluationQuestion) -> bool:
    """Return whether the answer is the one number in a choice, as 2 is in `2 cm`."""
    numbers = (re.findall(r"-?\d+(?:\.\d+)?", choice) for choice in gold.choices)
    return any(len(found) == 1 and float(found[0]) == float(gold.answer) for found in numbers)


def _chosen(gold: EvaluationQuestion, start: int) -> EvaluationQuestion:
    answer, *aliases = (
        gold.choices[int(float(text)) - start] if _WHOLE_NUMBER.fullmatch(text) else text
        for text in (gold.answer, *gold.aliases)
    )
    return replace(gold, answer=answer, aliases=tuple(aliases))
