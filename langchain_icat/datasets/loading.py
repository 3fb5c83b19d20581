"""Load examples for a pool, or questions for an evaluation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import ValidationError

from langchain_icat.datasets.catalog import DataSet, find_data_set
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.gold_answers import own_questions, with_listed_answers
from langchain_icat.datasets.limits import MAX_ROWS
from langchain_icat.datasets.own_files import loaded_values, own_examples, own_rows, require
from langchain_icat.datasets.public_sets.record import NativeRecord
from langchain_icat.datasets.questions import EvaluationQuestion
from langchain_icat.datasets.sources import Source, lower_keys, open_source


def load_examples(
    source: Source, *, split: str | None = None, columns: Mapping[str, str] | None = None
) -> list[dict[str, Any]]:
    """Return the examples of a public set, of a file or of an iterable.

    Records in the layout of a public set become transfer examples. Any others keep their
    own fields.

    Args:
        source: A name from `CATALOG`; the path of a CSV, TSV, JSON, JSON Lines, YAML, Excel or
            Parquet file; or dicts, pairs or conversations. A named set is downloaded once.
        split: The split of a named set (by default `train`, if it has one), the sheet of a
            workbook, or the key of a list in a JSON or YAML file.
        columns: For each field to fill, the column that holds it, or a dotted path such as
            `messages.0.content`.

    Raises:
        DataError: If any row cannot be used. The message names the file, the row and the cause.

    Example:
        ```python
        pool = load_examples("strategyqa") + load_examples("subqa")
        mine = load_examples("faq.xlsx", columns={"question": "Frage", "answer": "Antwort"})
        ```
    """
    rows, _, data_set = open_source(source, split, columns, for_evaluation=False)
    if data_set:
        return [record.example(gold) for record, gold in _public_records(rows, data_set)]
    return [loaded_values(row) for row in own_examples(rows, columns)]


def load_questions(
    source: Source, *, split: str | None = None, columns: Mapping[str, str] | None = None
) -> list[EvaluationQuestion]:
    """Return questions with their gold answers, to evaluate on.

    The arguments are those of `load_examples`, but a named set's default split is `test`,
    or `dev` where the test answers are not public. Questions that are already loaded pass through.

    Raises:
        DataError: If any row cannot be used, or lacks a question or an answer.
    """
    if isinstance(source, Iterator):
        source = list(islice(source, MAX_ROWS + 1))
    if isinstance(source, list | tuple) and not (split or columns):
        loaded = [item for item in source if isinstance(item, EvaluationQuestion)]
        if len(loaded) == len(source):
            return loaded
    rows, name, data_set = open_source(source, split, columns, for_evaluation=True)
    if data_set:
        return [gold for _, gold in _public_records(rows, data_set)]
    return own_questions(own_examples(rows, columns), name)


def load_rows(
    source: Source, *, split: str | None = None, columns: Mapping[str, str] | None = None
) -> list[dict[str, Any]]:
    """Return the rows of a file as cases: any columns will do, and any cell may be empty.

    The arguments are those of `load_examples`. A named set gives its held-out split, as examples.
    """
    if isinstance(source, str) and (data_set := find_data_set(source)):
        return load_examples(source, split=split or data_set.evaluation_split, columns=columns)
    rows = open_source(source, split, columns, for_evaluation=True).rows
    return [loaded_values(row) for row in with_listed_answers(own_rows(rows, columns))]


def _public_records(
    rows: list[Row], data_set: DataSet
) -> Iterator[tuple[NativeRecord, EvaluationQuestion]]:
    """Yield each row as a record, with its question and answer."""
    assert data_set.layout is not None
    for row in rows:
        try:
            record = data_set.layout.model_validate(lower_keys(row))
            gold = replace(record.gold(), source=data_set.name)
        except ValueError as error:
            cause = str(error)
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
            raise DataError(
                f"{row.place}: not a valid {data_set.title} record ({cause}). "
                f"If the file is not {data_set.title}, give columns to read it as it is."
            ) from None
        for name in ("question", "answer"):
            require(Row(row.place, vars(gold)), name)
        yield record, gold
