"""Read the right answers of cases as those of a file of questions are read."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_icat.datasets.errors import Row
from langchain_icat.datasets.gold_answers import own_questions
from langchain_icat.scoring.cases import Case


def checked_gold(cases: Sequence[Case]) -> list[Case]:
    """Return cases that a built-in metric can score. An answer may be a choice's position."""
    rows = {}
    for index, case in enumerate(cases):
        if not case.gold.answer.strip():
            raise ValueError(
                f"Case {index + 1} has no right answer to compare with, among its keys "
                f"{list(case.values)}. Fill it in, name it with output_keys, or give a metric of "
                "your own."
            )
        if _is_question(case):
            values = {key: case.values.get(key) for key in ("choices", "aliases")}
            values |= {"question": "?", "answer": case.values[case.answer_keys[0]]}
            rows[index] = Row(f"Case {index + 1}", values)
    read = dict(zip(rows, own_questions(list(rows.values()), ""), strict=True))
    return [
        replace(
            case, gold=replace(case.gold, answer=q.answer, aliases=q.aliases, choices=q.choices)
        )
        if (q := read.get(index))
        else case
        for index, case in enumerate(cases)
    ]


def _is_question(case: Case) -> bool:
    # One that has a source was loaded as a question.
    if case.gold.source or len(case.answer_keys) != 1:
        return False
    [key], choices = case.answer_keys, case.values.get("choices")
    is_plain = type(case.values[key]) in (str, int) and isinstance(choices, list | str | None)
    return is_plain and (key == "answer" or bool(choices))
