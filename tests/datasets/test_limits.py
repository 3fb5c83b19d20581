import gzip
import json
from itertools import repeat

import pytest

from langchain_icat.datasets import limits, load_examples
from tests.datasets.support import edit_sheet_xml, refusal

ROWS = [["question", "answer"], ["Who?", "Me"]]


def nested(depth):
    return '[{"input": "a", "deep": ' + "[" * depth + "]" * depth + "}]"


@pytest.mark.parametrize("name", ["pool.json", "pool.yaml"])
def test_nesting_is_limited(name, file):
    assert load_examples(file(name, nested(64))) == json.loads(nested(64))
    assert "more than 64 levels" in refusal(file(name, nested(65)))
    assert "nest" in refusal(file(name, nested(100_000)))


def test_a_record_that_holds_itself_is_refused():
    record = {"question": "a"}
    record["self"] = record
    assert "self is nested more than 64 levels" in refusal([record])


def test_yaml_aliases_may_share_text_but_not_multiply(file):
    shared = f"- context: &table {'x' * 10_000}\n" + "- context: *table\n" * 1_000
    assert len(load_examples(file("pool.yaml", shared))) == 1_001
    levels = [f"- a: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    multiplied = file("pool.yaml", "\n".join(["- a: &a0 []", *levels]))
    assert "aliases expand to is larger than the limit of 256 MiB" in refusal(multiplied)


@pytest.mark.parametrize(("name", "line"), [("pool.csv", "a,b\n"), ("pool.jsonl", '{"a":1}\n')])
def test_rows_are_limited(name, line, file):
    assert "more than 1,048,576 rows" in refusal(file(name, line * (limits.MAX_ROWS + 2)))


def test_an_endless_iterable_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert "more than 10 rows" in refusal(repeat({"question": "a"}))


def test_columns_are_limited_but_empty_ones_do_not_count(file):
    padding = "," * 16_000
    assert len(load_examples(file("pool.csv", f"question{padding}\nWho?{padding}\n"))) == 1
    assert "row 1: more than 1,000 columns" in refusal(file("pool.csv", f"question{padding}x\n"))


def test_short_rows_under_a_wide_header_count_in_full(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1_000)
    header = ",".join(["question", "answer", *(f"c{n}" for n in range(98))])
    path = file("pool.csv", header + "\nWho?,Me" * 11)
    assert "row 12: more than 1,000 cells" in refusal(path)


def test_file_size_is_limited(file):
    path = file("pool.yaml", "")
    with path.open("r+b") as stream:
        stream.truncate(limits.MAX_YAML_BYTES + 1)
    assert "larger than the limit of 128 MiB" in refusal(path)


def test_an_inflated_workbook_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    path = edit_sheet_xml(workbook(pool=ROWS), b"<sheetData>", b"<sheetData>" + b" " * 2**20)
    assert "unpacked, the workbook is larger than the limit of 1 MiB" in refusal(path)


def test_an_inflated_gzip_file_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    path = file("pool.csv.gz", gzip.compress(b"question\n" + b"a" * 2**20))
    assert "unpacked, the file is larger than the limit of 1 MiB" in refusal(path)


def test_formatting_in_the_last_cell_of_a_sheet_is_harmless(workbook):
    def edit(sheet):
        sheet["XFD1048576"].number_format = "0%"

    assert load_examples(workbook(edit, pool=ROWS)) == [{"question": "Who?", "answer": "Me"}]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (b'<row r="3"><c r="XFD3"><v>1</v></c></row>', "row 3: more than 1,000 columns"),
        (b'<row r="2000000000"><c><v>1</v></c></row>', "more than 5,000 rows"),
        (b"<row></row>" * 5_000, "more than 5,000 rows"),
        (b'<row><c r="XFD3"/></row>' * 10, "more than 100,000 cells"),
    ],
    ids=["far column", "far row", "many rows", "many wide rows"],
)
def test_a_sparse_workbook_is_refused(extra, cause, workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    path = edit_sheet_xml(workbook(pool=ROWS), b"</sheetData>", extra + b"</sheetData>")
    assert cause in refusal(path)
