from datetime import date, datetime

import pytest

from langchain_icat.datasets import load_examples
from tests.datasets.support import edit_sheet_xml, refusal

HEADER = ["Question", "Answer"]
ROWS = [HEADER, ["Who?", "Me"]]
EXAMPLES = [{"question": "Who?", "answer": "Me"}]


def one_answer(workbook, value, number_format="General"):
    def edit(sheet):
        sheet["B2"].number_format = number_format

    return workbook(edit, pool=[HEADER, ["What?", value]])


def test_a_title_and_empty_rows_and_columns_are_passed_over(workbook):
    rows = [["Our pool"], [], [None, *HEADER], [], [None, " Who? ", "Me"], [None, " "]]
    assert load_examples(workbook(lambda sheet: sheet.merge_cells("A1:C1"), pool=rows)) == EXAMPLES


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        ("007", "General", "007"),
        (7, "000", "007"),
        (19.0, "General", "19"),
        (0, "General", "0"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (1234.5, "#,##0.00", "1234.5"),
        (0.25, "0%", "25%"),
        (1 / 12, "# ??/??", "1/12"),
        (False, "General", "FALSE"),
        (date(2024, 3, 15), "dd/mm/yyyy", "2024-03-15"),
        (date(2024, 3, 1), "mmm-yy", "2024-03"),
        (datetime(2024, 3, 15, 9, 30), "m/d/yy h:mm", "2024-03-15 09:30:00"),
        ("one_x000D_\ntwo", "General", "one\ntwo"),
        ("'+' adds", "General", "'+' adds"),
    ],
)
def test_a_cell_is_read_as_text(value, number_format, text, workbook):
    assert load_examples(one_answer(workbook, value, number_format))[0]["answer"] == text


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        ("#DIV/0!", "General", "holds the error #DIV/0!"),
        ("=1+1", "General", "is a formula without a saved result"),
        (date(2024, 1, 2), "d-mmm", "is a date without a year"),
    ],
)
def test_a_cell_that_lost_its_text_is_named(value, number_format, cause, workbook):
    path = one_answer(workbook, value, number_format)
    assert refusal(path).startswith(f"{path}, sheet 'pool', row 2: cell B2 {cause}")


def test_a_formula_gives_its_saved_result(workbook):
    path = edit_sheet_xml(one_answer(workbook, "=1+1"), b"<f>1+1</f>", b"<f>1+1</f><v>2</v>")
    assert load_examples(path)[0]["answer"] == "2"


def test_a_cell_merged_downwards_belongs_to_each_row(workbook):
    rows = [["question", "context"], ["a?", "A table"], ["b?"], ["c?"]]
    examples = load_examples(workbook(lambda sheet: sheet.merge_cells("B2:B3"), pool=rows))
    assert [example.get("context") for example in examples] == ["A table", "A table", None]


def test_a_wrong_declared_size_cuts_nothing_off(workbook):
    assert load_examples(edit_sheet_xml(workbook(pool=ROWS), b'"A1:B2"', b'"A1"')) == EXAMPLES


def test_the_sheet_with_examples_is_found(workbook):
    notes = [["Author", "Ann"], ["Version", "two"]]
    assert load_examples(workbook(notes=notes, pool=ROWS, empty=[])) == EXAMPLES


def test_several_sheets_with_examples_need_a_split(workbook):
    path = workbook(train=[HEADER, ["What?", "That"]], test=ROWS)
    assert "Choose one as the split: train, test" in refusal(path)
    assert load_examples(path, split="Test") == EXAMPLES


def test_a_damaged_workbook_says_what_to_do(workbook, file):
    cut = file("cut.xlsx", workbook(pool=ROWS).read_bytes()[:-100])
    assert "Save it again as .xlsx" in refusal(cut)
    assert "Save it again" in refusal(edit_sheet_xml(workbook(pool=ROWS), b"</sheetData>", b"<"))
