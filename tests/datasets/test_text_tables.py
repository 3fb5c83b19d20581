import csv
import gzip
import io

import pytest

from langchain_icat.datasets import load_examples
from tests.datasets.support import refusal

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
    "title": f"Our questions\n{CLEAN}",
    "title with separators": "Pool, March 2024, by Ann\n\n" + table(delimiter=";"),
    "notes": f"Question,,\nSource,Ann,\n{CLEAN}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": f"{CLEAN}{HEADER}\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["csv", "TSV"])
@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_table_as_people_save_it_gives_the_clean_examples(name, suffix, file):
    assert load_examples(file(f"pool.{suffix}", SAME_AS_CLEAN[name])) == EXAMPLES


def test_a_packed_table_loads(file):
    assert load_examples(file("pool.CSV.gz", gzip.compress(CLEAN.encode()))) == EXAMPLES


@pytest.mark.parametrize(
    ("answer", "code_page"),
    [
        *((text, 1252) for text in ["Zoë", "£5", "“5 €” – è così", "äöüß", "déjà vu", "Ñu"]),
        ("東京は日本にあります", 932),
    ],
)
def test_a_windows_code_page_is_read_and_named(answer, code_page, file):
    path = file("pool.csv", f"question;answer\r\nWhat?;{answer}\r\n".encode(f"cp{code_page}"))
    with pytest.warns(UserWarning, match=rf"not Unicode and was read as \S*{code_page}"):
        assert load_examples(path) == [{"question": "What?", "answer": answer}]


@pytest.mark.filterwarnings("ignore:.*not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(encoding, file):
    path = file("pool.csv", f"question,answer\nWho?,{'Me ' * 500_000}\nWho?,Zoë".encode(encoding))
    assert load_examples(path)[1]["answer"] == "Zoë"


@pytest.mark.parametrize(
    "text",
    [
        ",question,answer\n0,Who?,Me\n",
        "| question | answer |\n|:---|---|\n| Who? | Me |\n",
        "question,answer,context\nWho?,Me\n",
        'question, answer\nWho?, "Me"\n',
    ],
    ids=["row numbers", "Markdown", "optional cell left out", "space before a quote"],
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
        "x" * 200_000,
    ],
    ids=lambda cell: cell[:20],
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
        ("Our list\nquestion\nWho?\n", {"question": "Who?"}),
    ],
)
def test_the_header_is_found_whatever_the_columns(text, first, file):
    assert load_examples(file("pool.csv", text))[0] == first


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Satz,Klasse\nhallo,question\ngut,lob\n", (1, 2)),
        ("Satz (de),Klasse\nwas ist denn das,question\n", (1, 2)),
        ("Autor,Ann\n\nSatz,Klasse\ngut,lob\n", (1, 3)),
    ],
)
def test_two_possible_headers_are_named_and_columns_settles_it(text, rows, file):
    path = file("pool.csv", text)
    assert all(f"row {number} (" in refusal(path) for number in rows)
    assert load_examples(path, columns={"label": "Klasse"})[0]["label"] in ("question", "lob")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Who is it now?,Me\nWhat is it now?,That\n", "row 1: found no header"),
        ("How?,So\nquestion,answer\nWho?,Me\n", "could be row 1 (How?, So) or row 2"),
        ("question,answer,Answer\nWho?,a,b\n", "row 1: two columns are named 'answer'"),
        ('"question,answer"\n"Who?,Me"\n', "row 1: the whole header is in one cell"),
        ("question,answer\nWho?,Me\nCost?,1,000\n", "row 3: cell 3 ('000') is under no column"),
        ("question,answer\nWho?,Me\nTotal: 1\n", "row 3: the row that starts 'Total: 1' ends"),
        ('question,answer\n"Who?,Me\nWhat?,That\n', "row 2: the quotes"),
        ('question,answer\n"Two\nlines?",a\n\nWho?,\n', "row 4: the answer is empty"),
        (b"PK\x03\x04\x14\x00\x00\x00", "this is not text"),
        ("question,answer\n", "holds no examples"),
        ("", "holds no examples"),
    ],
)
def test_a_broken_table_is_refused_with_its_file_row_and_cause(content, cause, file):
    path = file("pool.csv", content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert cause in message
