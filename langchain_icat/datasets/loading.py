"""Load examples for a pool, or questions for an evaluation, from a name, a path or a list."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from langchain_icat.datasets import catalog
from langchain_icat.datasets import rows as limits
from langchain_icat.datasets.documents import record_row
from langchain_icat.datasets.files import file_content, read_rows, user_path
from langchain_icat.datasets.questions import Case as Case
from langchain_icat.datasets.questions import EvaluationQuestion, question_case, read_cases
from langchain_icat.datasets.rows import (
    DataError,
    Row,
    column_name,
    key_named,
    naming,
    written_value,
)
from langchain_icat.examples.keys import ANSWER_KEYS, CHAT_KEYS, QUESTION_KEYS, nested_inputs
from langchain_icat.examples.turns import content_text, read_turns
from langchain_icat.examples.values import as_rows, is_blank, json_example, plain, with_messages

Source = str | os.PathLike[str] | Iterable[Any]
Columns = Mapping[str, str]
_Keys = tuple[str | int, ...]

# These are put in lower case in every format, as all of a table's headings are.
_OUR_FIELDS = {*QUESTION_KEYS, *limits.OPTIONAL_FIELDS, *limits.LIST_FIELDS}
_OUR_FIELDS |= {"reasoning", "answer", "output", "value"}


def load_examples(
    source: Source, *, split: str | None = None, columns: Columns | None = None
) -> list[dict[str, Any]]:
    """Return the examples of a public set, of a file, of a DataFrame or of an iterable.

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
    rows, data_set = _open(source, split, columns or {}, (), held_out=False)
    if data_set and data_set.reader:
        return [data_set.read(row).example() for row in rows]
    rows = _own_rows(rows, columns or {}, copy=True)
    _check_complete(rows)
    return [row.values for row in rows]


def load_questions(
    source: Source, *, split: str | None = None, columns: Columns | None = None
) -> list[EvaluationQuestion]:
    """Return questions with their gold answers, to evaluate on.

    The arguments are those of `load_examples`, but a named set's default split is `test`,
    or `dev` where the test answers are not public. Questions that are already loaded pass through.

    Raises:
        DataError: If any row cannot be used, or lacks a question or an answer.
    """
    cases = load_cases(source, split=split, columns=columns)
    _check_complete([Row(case.place, case.row) for case in cases])
    for case in cases:
        case.check_answered()
    return [case.gold for case in cases]


def load_cases(
    source: Source,
    *,
    split: str | None = None,
    columns: Columns | None = None,
    input_keys: Sequence[str] | None = (),
    output_keys: Sequence[str] | None = (),
    as_pool: bool = False,
) -> list[Case]:
    """Return each row of a source with its place and its reading. Outputs may be absent.

    Args:
        source: As for `load_questions`, and so are `split` and `columns`.
        input_keys: The keys of the input, if they are not evident. They may be spelt as in a
            file's header, and with them a file is never taken for a public set.
        output_keys: The same for the output.
        as_pool: Read a public set as `load_examples` does: its first split, with its reasoning.
    """
    asking, answering = input_keys or (), output_keys or ()
    if not isinstance(source, str | os.PathLike):
        source = _given(source)
        are_loaded = all(isinstance(each, Case | EvaluationQuestion) for each in source)
        if not source or (are_loaded and not (split or columns)):
            return [
                each if isinstance(each, Case) else question_case(each, f"Example {number}")
                for number, each in enumerate(source, start=1)
            ]
    keys = [*asking, *answering]
    rows, data_set = _open(source, split, columns or {}, keys, held_out=not as_pool)
    name = "" if isinstance(source, list) else Path(os.fspath(source).removesuffix(".gz")).stem
    if data_set and data_set.reader:
        worked = [(row.place, data_set.read(row)) for row in rows]
        if not as_pool:
            return [question_case(each.gold, place) for place, each in worked]
        rows = [Row(place, each.example()) for place, each in worked]
    else:
        rows = _own_rows(rows, columns or {}, copy=not isinstance(source, list))
    cases = read_cases(rows, name, asking, answering)
    return [replace(case, public=True) for case in cases] if data_set else cases


# From a source to rows


def _open(
    source: Source, split: str | None, columns: Columns, keys: Sequence[str], *, held_out: bool
) -> tuple[list[Row], catalog.DataSet | None]:
    """Return a source's rows and their public set. With columns or keys, a file is of none."""
    if isinstance(source, str) and (data_set := catalog.find_data_set(source)):
        if columns:
            raise DataError(f"{data_set.title} has its own layout; columns is for your own files.")
        default = data_set.evaluation_split if held_out else data_set.splits[0]
        return catalog.read_split(data_set, split or default), data_set
    named = [*columns.values(), *keys]
    if isinstance(source, str | os.PathLike):
        expected = frozenset(column_name(key) for each in named for key in (each, _steps(each)[0]))
        rows = _file_rows(user_path(source), split, expected)
    else:
        limits.chosen_part((), split)
        rows = given_rows(source)
    fitting = (each for each in catalog.CATALOG.values() if not named and each.fits(rows))
    return rows, next(fitting, None)


def _file_rows(path: Path, split: str | None, expected: frozenset[str]) -> list[Row]:
    try:
        if path.is_dir() or (path.is_file() and path.suffix.lower() == ".zip"):
            limits.chosen_part((), split)
            return catalog.read_subqa(path if path.is_dir() else file_content(path), str(path))
        if path.is_file():
            return read_rows(file_content(path), str(path), split, expected)
    except OSError as error:
        raise DataError(f"{path!s:.200}: cannot read the file ({error.strerror}).") from error
    if path.suffix:
        raise DataError(f"{path}: there is no such file.")
    close = get_close_matches(path.name.lower(), catalog.CATALOG, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The sets are: {', '.join(catalog.CATALOG)}."
    raise DataError(f"{str(path)!r} is neither a file nor the name of a data set. {hint}")


def _given(records: Any) -> list[Any]:
    """Return the records of an iterable or a DataFrame, whose gaps and arrays become plain."""
    if hasattr(records, "columns"):
        records = [
            {k: plain(v) if is_blank(v) or hasattr(v, "tolist") else v for k, v in row.items()}
            for row in as_rows(records)
        ]
    if isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        raise TypeError(
            f"Expected a name, a path or an iterable of dicts, not {type(records).__name__}."
        )
    found = list(islice(records, limits.MAX_ROWS + 1))
    limits.check_limit(len(found), limits.MAX_ROWS, "rows")
    return found


def given_rows(records: Iterable[Any]) -> list[Row]:
    """Return dicts, pairs or conversations as numbered rows."""
    return [record_row(each, f"Example {n}") for n, each in enumerate(_given(records), start=1)]


def json_row(row: Row) -> Row:
    """Return a copy of a row in JSON's types."""
    with naming(row.place):
        return row._replace(values=json_example(row.values))


# A user's own rows


def _own_rows(rows: list[Row], columns: Columns, *, copy: bool) -> list[Row]:
    """Return rows with their columns mapped, and with the lists and messages that they spell."""
    rows = [json_row(row) if copy and not row.spells_lists else row for row in rows]
    for name, path in columns.items():
        if rows and not any(_found(row.values, path) for row in rows):
            found = dict.fromkeys(str(key) for row in rows for key in row.values)
            start = _found(rows[0].values, _steps(path)[0])
            inside = f" {start[0][0]} holds {start[1]!s:.200}" if start else ""
            raise DataError(
                f"{rows[0].place}: there is no column {path!r} to use as {name}. "
                f"The columns are: {', '.join(found)}.{inside}"
            )
    read = []
    for place, values, spells_lists in rows:
        with naming(place):
            values = _renamed(values, columns)
            if spells_lists:
                values = _with_spelt_values(values)
            read.append(Row(place, with_messages(values) if copy else values, spells_lists))
    return read


def _renamed(values: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Return a row with the mapped values moved to their fields, and ours in lower case."""
    taken = {name: each for name, path in columns.items() if (each := _found(values, path))}
    rest = _without(values, [keys for keys, _ in taken.values()]) if taken else values
    fields: dict[str, Any] = {}
    for key in values:
        fields |= {name: value for name, (keys, value) in taken.items() if keys[0] == key}
        name = ours if (ours := column_name(key)) in _OUR_FIELDS else key
        # A mapped column takes the place of one that already had its new name.
        if key in rest and name not in columns:
            if name in fields:
                raise DataError(f"two fields would be named {name!r}. Rename one.")
            fields[name] = rest[key]
    return fields


def _steps(path: str) -> list[str]:
    return re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")


def _found(value: Any, path: str) -> tuple[_Keys, Any] | None:
    """Return the keys along a path, and the value there. A column's own name may have dots."""
    keys: list[str | int] = []
    for step in [path] if key_named(path, value) in value else _steps(path):
        # A cell that a path leads into spells a list or a dict.
        if (
            isinstance(value := written_value(value), Mapping)
            and (key := key_named(step, value)) in value
        ):
            keys.append(key)
        elif isinstance(value, list) and step in map(str, range(-len(value), len(value))):
            keys.append(int(step) % len(value))
        else:
            return None
        value = value[keys[-1]]
    return tuple(keys), value


def _without(value: Any, taken: list[_Keys]) -> Any:
    """Return what is left of a dict or list. A list loses the whole item that was taken from."""
    if isinstance(value := written_value(value), list):
        return [item for at, item in enumerate(value) if all(keys[0] != at for keys in taken)]
    rest = {}
    for key, item in value.items():
        below = [keys[1:] for keys in taken if keys[0] == key]
        if not below:
            rest[key] = item
        elif all(below) and (left := _without(item, below)):
            rest[key] = left
    return rest


def _with_spelt_values(cells: dict[str, Any]) -> dict[str, Any]:
    """Return a table's row with the conversation, the dicts and the lists that it spells."""
    spelt = {k: written_value(cells[k]) for k in (*CHAT_KEYS, "inputs", "outputs") if k in cells}
    nested = ("inputs", "outputs") if isinstance(spelt.get("inputs"), dict) else ()
    found = {k: v for k, v in spelt.items() if k in nested or (k in CHAT_KEYS and read_turns(v))}
    if isinstance(metadata := written_value(cells.get("metadata", "")), dict):
        found["metadata"] = metadata
    return limits.with_lists(cells | found)


def _check_complete(rows: list[Row]) -> None:
    """Refuse a row that lacks the question or the answer that others have."""
    found = {key for row in rows for key in row.values}
    for place, values, _ in rows:
        is_flat = "question" in values or not (
            values.get("instruction")
            or nested_inputs(values)
            or any(read_turns(values.get(key)) for key in CHAT_KEYS)
        )
        lacking = []
        if is_flat and all(is_blank(values.get(key)) for key in QUESTION_KEYS):
            lacking += [key for key in QUESTION_KEYS if key in found]
        needs_answer = "answer" in values or (is_flat and values.keys().isdisjoint(ANSWER_KEYS))
        if needs_answer and "answer" in found and is_blank(values.get("answer")):
            lacking.append("answer")
        for name in lacking:
            absent = f"there is no {name}, only {', '.join(map(str, values))}"
            cause = f"the {name} is empty or null" if name in values else absent
            raise DataError(f"{place}: {cause}. Fill it in or remove the row.")
        if isinstance(question := values.get("question"), list | dict) and not (
            read_turns(question) or isinstance(content_text(question), str)
        ):
            raise DataError(
                f"{place}: the question is a {type(question).__name__}, not text. "
                'Name the text in it with the columns option, such as "question.text".'
            )
