"""Encodings, gzip, Parquet and the limits."""

import gzip
import json
from datetime import date, datetime
from decimal import Decimal
from itertools import repeat

import pyarrow
import pyarrow.parquet
import pytest

from langchain_icat.datasets import load_examples
from langchain_icat.datasets import rows as limits
from tests.datasets import layouts
from tests.datasets.support import edit_sheet_xml, refusal

ROWS = [["question", "answer"], ["Who?", "Me"]]
# Model-written.
MESSAGES = {
    1250: ["Gdzie mogę znaleźć moją kartę?", "Proszę o zwrot pieniędzy", "Zapomniałem hasła"],
    1251: ["Где моя карта?", "Верните мне деньги", "Я забыл пароль"],
    1252: ["Où est ma carte déjà ?", "J’ai été débité de 5 € de trop", "Mot de passe oublié"],
    1253: ["Πού είναι η κάρτα μου;", "Θέλω τα χρήματά μου πίσω", "Ξέχασα τον κωδικό"],
    1254: ["Kartım nerede?", "Paramı geri almak istiyorum", "Şifremi değiştirmek istiyorum"],
    1256: ["أين بطاقتي؟", "أريد استرداد أموالي", "نسيت كلمة المرور"],
    1257: ["Kur yra mano kortelė?", "Prašau grąžinti pinigus", "Pamiršau slaptažodį"],
    932: ["カードはどこですか", "返金してください", "パスワードを忘れました"],
}


@pytest.mark.parametrize("page", MESSAGES)
def test_excels_csv_is_read_in_its_code_page_which_is_named(page, file):
    text = "text,label\r\n" + "".join(f"{message},bank\r\n" for message in MESSAGES[page])
    with pytest.warns(UserWarning, match=rf"not Unicode and was read as \S*{page}"):
        examples = load_examples(file("pool.csv", text.encode(f"cp{page}")))
    assert [example["text"] for example in examples] == MESSAGES[page]


def test_the_only_accent_may_come_late(file):
    path = file("pool.csv", f"question,answer\nWho?,{'Me ' * 100_000}\nWho?,Zoë")
    assert load_examples(path)[1]["answer"] == "Zoë"


def test_a_workbook_under_the_name_of_a_text_is_refused(workbook, file):
    assert "this is not text" in refusal(file("pool.csv", workbook(pool=ROWS).read_bytes()))


def test_a_packed_file_loads_unless_it_is_cut_off(file):
    packed = gzip.compress(b'{"question": "Who?"}')
    assert load_examples(file("pool.JSONL.gz", packed)) == [{"question": "Who?"}]
    assert "cannot unpack it" in refusal(file("pool.jsonl.gz", packed[:-9]))


@pytest.fixture
def parquet(tmp_path):
    def save(records, **features):
        hub = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
        table = pyarrow.Table.from_pylist(records, metadata=hub)
        pyarrow.parquet.write_table(table, tmp_path / "pool.parquet")
        return tmp_path / "pool.parquet"

    return save


def test_values_keep_their_types_and_the_rest_become_text(parquet):
    kept = {"messages": [{"role": "user", "content": "Zoë?"}], "label": 3, "ok": True, "x": None}
    other = {"day": date(2024, 3, 15), "at": datetime(2024, 3, 15, 9, 30), "cost": Decimal("1.10")}
    assert load_examples(parquet([kept | other | {"__index_level_0__": 7}])) == [
        kept | {"day": "2024-03-15", "at": "2024-03-15 09:30:00", "cost": "1.10"}
    ]


def test_a_class_label_gives_its_name(parquet):
    label = {"names": ["neg", "pos"], "_type": "ClassLabel"}
    number = {"dtype": "int64", "_type": "Value"}
    record = {"label": 1, "n": 1, "tags": [0, 1], "spans": [{"kind": 0, "feature": 1}]}
    path = parquet(
        [record | {"old": {"kind": [1]}, "withheld": -1}],
        label=label,
        n=number,
        tags={"feature": label, "_type": "List"},
        spans=[{"kind": label, "feature": number}],
        old={"feature": {"kind": label}, "_type": "Sequence"},
        withheld=label,
    )
    named = {"label": "pos", "tags": ["neg", "pos"], "spans": [{"kind": "neg", "feature": 1}]}
    assert load_examples(path) == [{**named, "n": 1, "old": {"kind": ["pos"]}, "withheld": None}]


def test_a_public_set_is_recognised(parquet):
    assert load_examples(parquet([layouts.MUSIQUE])) == load_examples([layouts.MUSIQUE])


def test_what_cannot_be_read_is_named(parquet, file):
    assert "row 2: the answer is empty or null" in refusal(
        parquet([{"question": "a", "answer": "b"}, {"question": "c"}])
    )
    assert "holds bytes" in refusal(parquet([{"question": "a", "image": b"PNG"}]))
    cut = file("cut.parquet", parquet([{"question": "a"}]).read_bytes()[:-20])
    assert "cannot read it as Parquet" in refusal(cut)


def test_a_repeated_value_counts_each_time(parquet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    path = parquet([{"question": "a" * 10_000}] * 200)
    assert "more than 1,048,576 bytes when unpacked" in refusal(path)


def nested(depth):
    return '[{"input": "a", "deep": ' + "[" * depth + "]" * depth + "}]"


@pytest.mark.parametrize("name", ["pool.json", "pool.yaml"])
def test_nesting_is_limited(name, file):
    assert load_examples(file(name, nested(64))) == json.loads(nested(64))
    assert "more than 64 levels" in refusal(file(name, nested(65)))
    assert "nest" in refusal(file(name, nested(100_000)))


def test_yaml_aliases_may_share_text_but_not_multiply(file):
    shared = f"- context: &table {'x' * 10_000}\n" + "- context: *table\n" * 1_000
    assert len(load_examples(file("pool.yaml", shared))) == 1_001
    levels = [f"- a: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    multiplied = file("pool.yaml", "\n".join(["- a: &a0 []", *levels]))
    assert "what the aliases expand to" in refusal(multiplied)


@pytest.mark.parametrize(("name", "line"), [("pool.csv", "a,b\n"), ("pool.jsonl", '{"a":1}\n')])
def test_rows_are_limited(name, line, file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000)
    assert "more than 1,000 rows" in refusal(file(name, line * 1_002))


def test_an_endless_iterable_is_refused():
    assert "more than 1,048,576 rows" in refusal(repeat({"question": "a"}))


def test_short_rows_under_a_wide_header_count_in_full(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1_000)
    header = ",".join(["question", "answer", *(f"c{n}" for n in range(98))])
    path = file("pool.csv", header + "\nWho?,Me" * 11)
    assert "more than 1,000 cells" in refusal(path)


def test_file_size_is_limited(file):
    path = file("pool.yaml", "")
    with path.open("r+b") as stream:
        stream.truncate(limits.MAX_YAML_BYTES + 1)
    assert "more than 134,217,728 bytes" in refusal(path)


def test_an_inflated_workbook_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    path = edit_sheet_xml(workbook(pool=ROWS), b"<sheetData>", b"<sheetData>" + b" " * 2**20)
    assert "more than 1,048,576 bytes when unpacked" in refusal(path)


def test_an_inflated_gzip_file_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    path = file("pool.csv.gz", gzip.compress(b"question\n" + b"a" * 2**20))
    assert "more than 1,048,576 bytes when unpacked" in refusal(path)


def test_formatting_in_a_far_cell_is_harmless(workbook):
    def edit(sheet):
        sheet["XFD10000"].number_format = "0%"

    assert load_examples(workbook(edit, pool=ROWS)) == [{"question": "Who?", "answer": "Me"}]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (b'<row r="2000000000"><c><v>1</v></c></row>', "more than 5,000 rows"),
        (b"<row></row>" * 5_000, "more than 5,000 rows"),
        (b'<row><c r="XFD3"/></row>' * 10, "more than 100,000 cells"),
    ],
    ids=["far row", "many rows", "many wide rows"],
)
def test_a_sparse_workbook_is_refused(extra, cause, workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    path = edit_sheet_xml(workbook(pool=ROWS), b"</sheetData>", extra + b"</sheetData>")
    assert cause in refusal(path)
