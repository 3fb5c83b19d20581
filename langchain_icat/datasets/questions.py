"""Questions to evaluate on. They are not dicts, so that gold data cannot pass for an example."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_icat.datasets.rows import (
    DataError,
    Row,
    key_named,
    naming,
    with_lists,
    written_value,
)
from langchain_icat.examples.layout import Example, Layout
from langchain_icat.examples.values import as_text, labelled_choices, plain, value_at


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


@dataclass(frozen=True)
class Case:
    """One row of a source, read as a question with its right answer.

    Attributes:
        place: Where the row is, such as `"cases.csv, row 7"`.
        row: The row as the user gave it.
        example: Its parts, among them the `inputs` that an application may see.
        gold: The question as text. Its answer is empty if the row has no output.
        public: Whether it is from a public set, or was given as an `EvaluationQuestion`.
    """

    place: str
    row: dict[str, Any]
    example: Example
    gold: EvaluationQuestion
    public: bool = False

    def check_answered(self) -> None:
        """Raise a `DataError` unless a reply can be scored against this case."""
        if not self.example.outputs:
            raise DataError(
                f"{self.place}: cannot tell the question and the answer among {list(self.row)}. "
                "Give them those names or the columns option, or name input_keys and output_keys."
            )
        if not (self.gold.question.strip() and self.gold.answer.strip()):
            name = " and ".join(self.example.outputs) if self.gold.question.strip() else "question"
            raise DataError(f"{self.place}: the {name} is empty. Fill it in or remove the row.")
        if not self.gold.choices and isinstance(text := self.row.get("choices"), str) and text:
            raise DataError(
                f"{self.place}: the only choice is {text[:60]!r}. Put | between the choices."
            )


def read_cases(
    rows: list[Row], source: str, input_keys: Sequence[str], output_keys: Sequence[str]
) -> list[Case]:
    """Return rows as cases, by one layout. The keys may be spelt as in a file's header."""
    records = [_record(row) for row in rows]
    nested = (record.get(name) for record in records for name in ("inputs", "outputs"))
    parts = [*records, *(part for part in nested if isinstance(part, Mapping))]
    found = dict.fromkeys(key for part in parts for key in part)
    asking, answering = ([key_named(k, found) for k in keys] for keys in (input_keys, output_keys))
    for key in (*asking, *answering):
        if key not in found and all(value_at(part, key) is None for part in parts):
            raise DataError(f"{rows[0].place} has no {key!r}, only {[*found]}. Name one of those.")
    if asking:
        # A named input takes the place of one with a usual name.
        usual = {"question", "input"} - {key.partition(".")[0] for key in (*asking, *answering)}
        records = [{k: v for k, v in record.items() if k not in usual} for record in records]
    with naming(rows[0].place):
        layout = Layout.of(records, asking, answering)
    cases = []
    for row, record in zip(rows, records, strict=True):
        with naming(row.place):
            example = layout.read(record)
            cases.append(Case(row.place, row.values, example, _gold(example, record, source)))
    return cases


def _record(row: Row) -> dict[str, Any]:
    """Return a row with its lists. A cell may list answers, but without choices `[0, 1]` is one."""
    with naming(row.place):
        values = with_lists(row.values)
    items = written_value(values.get("answer")) if row.spells_lists else None
    if (
        items
        and isinstance(items, list)
        and (values.get("choices") or {*map(type, items)} == {str})
    ):
        values["answer"] = items
    return values


def _gold(example: Example, record: Mapping[str, Any], source: str) -> EvaluationQuestion:
    answer, *aliases = example.answers if example.output and example.answers else ("",)
    passages = plain(record.get("passages")) or []
    is_executed = "question" in record and "value" not in example.outputs
    return EvaluationQuestion(
        question=example.input,
        answer=answer,
        aliases=tuple(aliases),
        context=example.context,
        choices=tuple(example.choices.values()),
        value=_number(record.get("value")) if is_executed else None,
        passages=tuple(map(_passage, passages if isinstance(passages, list) else [passages])),
        source=as_text(record.get("source")) or source,
    )


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    return None


def _passage(item: Any) -> Passage:
    if not isinstance(item, Mapping) or "text" not in item:
        return Passage("", as_text(item))
    supporting = as_text(item.get("supporting")).lower() in ("yes", "true", "1")
    return Passage(as_text(item.get("title")), as_text(item["text"]), supporting)


def question_case(gold: EvaluationQuestion, place: str) -> Case:
    """Return a loaded question as a case, in whose row its fields stand."""

    def filled(**values: Any) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value not in (None, "", [])}

    # Which passages support the answer is gold data too.
    passages = [{"title": each.title, "text": each.text} for each in gold.passages]
    given = filled(context=gold.context, choices=[*gold.choices], passages=passages)
    inputs = {"question": gold.question, **given, **filled(source=gold.source)}
    row = inputs | {"answer": gold.answer} | filled(aliases=[*gold.aliases], value=gold.value)
    example = Example(
        input=gold.question,
        output=gold.answer,
        context=gold.context,
        choices=labelled_choices(gold.choices),
        answers=(gold.answer, *gold.aliases),
        inputs=inputs,
        outputs={"answer": gold.answer},
    )
    return Case(place, row, example, gold, public=True)
