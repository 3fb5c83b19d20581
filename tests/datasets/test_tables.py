import csv
import io
from datetime import date, datetime

import pytest

from langchain_icat.datasets import load_examples
from tests.datasets.support import edit_sheet_xml, refusal

EXAMPLES = [
    {"question": 'Who is "Bond", in Zürich?', "reasoning": "One; two.\nThree.", "answer": "007"},
    {"question": "What is Namibia's code?", "reasoning": "", "answer": "NA"},
    {"question": "Is 1,5 a lot?", "reasoning": "a | b", "answer": "no"},
]


def table(**dialect):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(EXAMPLES[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(EXAMPLES)
    return stream.getvalue()


CLEAN = table()
HEADER, BODY = CLEAN.split("\n", 1)
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "declared separator": "sep=;\n" + table(delimiter=";"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "typed header": f" QUESTION , Reasoning:,Answer\u00a0\n{BODY}",
    "empty rows": f"\n{HEADER}\n,,\n\n{BODY} , ,\n\n",
    "empty columns": f"{HEADER},,\n{BODY}",
    "empty columns saved again by pandas": f"{HEADER},Unnamed: 3\n{BODY}",
    "title": f"Our questions\n{CLEAN}",
    "title with separators": "Pool, March 2024, by Ann\n\n" + table(delimiter=";"),
    "notes": f"Question,,\nSource,Ann,\n{CLEAN}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": f"{CLEAN}{HEADER}\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_table_as_people_save_it_gives_the_clean_examples(name, file):
    assert load_examples(file("pool.CSV", SAME_AS_CLEAN[name])) == EXAMPLES


@pytest.mark.parametrize(
    "text",
    [
        ",question,answer\n0,Who?,Me\n",
        "| question | answer |\n|:---|---|\n| Who? | Me |\n",
        "question,answer,context\nWho?,Me\n",
        'question, answer\nWho?, "Me"\n',
        'question,answer\n"Who?" ,Me\n',
    ],
    ids=["row numbers", "Markdown", "optional cell left out", "space, quote", "quote, space"],
)
def test_layout_is_not_data(text, file):
    assert load_examples(file("pool.txt", text)) == [{"question": "Who?", "answer": "Me"}]


@pytest.mark.parametrize(
    "cell",
    [
        '"Alien" is by whom?',
        'A 5" nail?',
        "'+' means what?",
        "\x1b[1mA\x1b[0m",
        "=1+1",
        "1e3",
    ],
)
def test_a_cell_stays_as_typed(cell, file):
    assert load_examples(file("pool.csv", f"question,answer\n{cell},x\n"))[0]["question"] == cell


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("text,label\nwhat is it,question\n", {"text": "what is it", "label": "question"}),
        ("My pool,March\ntext,label\nfine,pos\n", {"text": "fine", "label": "pos"}),
        ("Pool, March 2024\nquestion,topic\nWho?,us\n", {"question": "Who?", "topic": "us"}),
        ("Titel\nFrage;Antwort\nWer?;1,5\nWas?;2,5\n", {"frage": "Wer?", "antwort": "1,5"}),
        (",Satz,Klasse\n0,gut,lob\n1,so,lob\n", {"satz": "gut", "klasse": "lob"}),
        ("title,genre\nRome,history\nC,code\n", {"title": "Rome", "genre": "history"}),
        ("question,Is it so?\nWho?,yes\n", {"question": "Who?", "is_it_so?": "yes"}),
        (
            "Satz (de),Klasse\nwas ist denn das,question\n",
            {"satz_(de)": "was ist denn das", "klasse": "question"},
        ),
        ("Satz,Klasse\ngut,lob\n", {"satz": "gut", "klasse": "lob"}),
        ("Ticket Text,Team\nNo login,IT\n", {"ticket_text": "No login", "team": "IT"}),
        ("word,antonym\nhappy,sad\n", {"word": "happy", "antonym": "sad"}),
        ("Our list\nquestion\nWho?\n", {"question": "Who?"}),
    ],
)
def test_the_header_is_found_whatever_the_columns(text, first, file):
    assert load_examples(file("pool.csv", text))[0] == first


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Satz,Klasse\nhallo,question\ngut,lob\n", (1, 2)),
        ("Source,Ann\n\nSatz,Klasse\ngut,lob\n", (1, 3)),
    ],
)
def test_two_possible_headers_are_named_and_columns_settles_it(text, rows, file):
    path = file("pool.csv", text)
    assert all(f"row {number} (" in refusal(path) for number in rows)
    assert load_examples(path, columns={"label": "Klasse"})[0]["label"] in ("question", "lob")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Who is it now?,Me\nWhat is it now?,That\n", "no header, since row 1"),
        ("my card never came,card\nrefund please,refund\n", "no header, since row 1"),
        ("hi,greet\nwhere is my card now,card\nhello,greet\n", "no header, since row 1"),
        ("hi,question\nwhere is my card now,card\nwhy,question\n", "no header, since row 1"),
        ("happy,sad\ntall,short\n", "no header, since row 1"),
        ('\ufeff"Well, who?",Me\nWhat?,That\n', "no header, since row 1"),
        ("How?,So\nquestion,answer\nWho?,Me\n", "row 2 (question, answer) or row 1 (How?, So)"),
        ("question,answer,Answer\nWho?,a,b\n", "row 1: two columns are named 'answer'"),
        ('"question,answer"\n"Who?,Me"\n', "a name in a cell of its own"),
        ("question,answer\nWho?,Me\nCost?,1,000\n", "row 3: cell 3 ('000') is under no column"),
        ("question,answer\nWho?,Me\nTotal: 1\n", "row 3: the row 'Total: 1' ends"),
        ('question,answer\n"Who?,Me\nWhat?,That\n', "row 2: the quotes"),
        ('question,answer\n"Two\nlines?",a\n\nWho?,\n', "row 4: the answer is empty"),
        ("question,answer\n", "holds no examples"),
        ("", "holds no examples"),
    ],
)
def test_a_broken_table_is_refused_with_its_file_row_and_cause(content, cause, file):
    path = file("pool.csv", content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert cause in message


def test_a_long_cell_is_read_without_touching_the_csv_modules_limit(file, monkeypatch):
    limit, set_limit = csv.field_size_limit(), csv.field_size_limit
    # Even for a moment, since other threads share it.
    monkeypatch.setattr(csv, "field_size_limit", None)
    long = "x" * 2 * limit
    assert load_examples(file("pool.csv", f"question,answer\n{long},a\n"))[0]["question"] == long
    assert set_limit() == limit == 128 * 1024


HEADINGS = ["Question", "Answer"]
ROWS = [HEADINGS, ["Who?", "Me"]]
ONE_EXAMPLE = [{"question": "Who?", "answer": "Me"}]


def one_answer(workbook, value, number_format="General"):
    def edit(sheet):
        sheet["B2"].number_format = number_format

    return workbook(edit, pool=[HEADINGS, ["What?", value]])


def test_a_title_and_empty_rows_and_columns_are_passed_over(workbook):
    rows = [["Our pool"], [], [None, *HEADINGS], [], [None, " Who? ", "Me"], [None, " "]]
    assert (
        load_examples(workbook(lambda sheet: sheet.merge_cells("A1:C1"), pool=rows)) == ONE_EXAMPLE
    )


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
    assert refusal(path).startswith(f"{path}, sheet 'pool': cell B2 {cause}")


def test_a_formula_gives_its_saved_result(workbook):
    path = edit_sheet_xml(one_answer(workbook, "=1+1"), b"<f>1+1</f>", b"<f>1+1</f><v>2</v>")
    assert load_examples(path)[0]["answer"] == "2"


def test_a_cell_merged_downwards_belongs_to_each_row(workbook):
    rows = [["question", "context"], ["a?", "A table"], ["b?"], ["c?"]]
    examples = load_examples(workbook(lambda sheet: sheet.merge_cells("B2:B3"), pool=rows))
    assert [example.get("context") for example in examples] == ["A table", "A table", None]


def test_a_wrong_declared_size_cuts_nothing_off(workbook):
    assert load_examples(edit_sheet_xml(workbook(pool=ROWS), b'"A1:B2"', b'"A1"')) == ONE_EXAMPLE


def test_the_sheet_with_examples_is_found(workbook):
    notes = [["Author", "Ann"], ["Version", "two"]]
    assert load_examples(workbook(notes=notes, pool=ROWS, empty=[])) == ONE_EXAMPLE


def test_several_sheets_with_examples_need_a_split(workbook):
    path = workbook(train=[HEADINGS, ["What?", "That"]], test=ROWS)
    assert "Choose one as the split: train, test" in refusal(path)
    assert load_examples(path, split="Test") == ONE_EXAMPLE


def test_a_damaged_workbook_says_what_to_do(workbook, file):
    cut = file("cut.xlsx", workbook(pool=ROWS).read_bytes()[:-100])
    assert "Save it again as .xlsx" in refusal(cut)
    assert "Save it again" in refusal(edit_sheet_xml(workbook(pool=ROWS), b"</sheetData>", b"<"))
