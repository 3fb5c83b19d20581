import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from langchain_icat.datasets import DataError, load_examples, write_examples

TABLES = ["csv", "tsv", "xlsx"]
DOCUMENTS = ["json", "jsonl", "yaml"]
FORMULAS = ["=1+1", "+1", "-7", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", '=A1&"it\'s"']
TRAPS = [*FORMULAS, "'=1", "'", "''", "'+' adds", "007", "no", "null", "#N/A", "_x0041_", "a\r\nb"]

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
texts = st.lists(
    st.sampled_from([*TRAPS, *"\"',;|\t\r\n #:\0\x85\u2028\ufeff"]) | st.text(max_size=3),
    max_size=4,
).map("".join)
filled = texts.filter(str.strip)
transfer_examples = st.fixed_dictionaries(
    {"question": filled, "reasoning": texts, "answer": filled}, optional={"context": texts}
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def round_trip(examples, suffix):
    with TemporaryDirectory() as folder:
        path = Path(folder, f"pool.{suffix}")
        write_examples(examples, path)
        return load_examples(path)


def answered(answers):
    return [{"question": "What?", "answer": answer} for answer in answers]


@pytest.mark.parametrize("suffix", TABLES + DOCUMENTS)
@quick
@given(examples=st.lists(transfer_examples, min_size=1, max_size=4))
def test_any_text_reads_back_unchanged(suffix, examples):
    assert round_trip(examples, suffix) == examples


@pytest.mark.parametrize("suffix", DOCUMENTS)
@quick
@given(value=json_values)
def test_any_json_value_reads_back_from_a_document(suffix, value):
    examples = [{"input": "a", "Extra": value}]
    assert round_trip(examples, suffix) == examples


@pytest.mark.parametrize("suffix", TABLES + DOCUMENTS)
def test_the_starter_pool_and_known_traps_read_back(suffix):
    for examples in (load_examples("starter"), answered(TRAPS)):
        assert round_trip(examples, suffix) == examples


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t")])
def test_no_text_cell_starts_a_formula(suffix, separator, tmp_path):
    path = tmp_path / f"pool.{suffix}"
    write_examples([{"question": "What?", "=name": formula} for formula in FORMULAS], path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        cells = [row[1] for row in csv.reader(stream, delimiter=separator)]
    assert cells == [f"'{text}" for text in ["=name", *FORMULAS]]


def test_the_mark_is_removed_after_a_spreadsheet_saved_the_file_again(file):
    assert load_examples(file("pool.csv", "question;answer\r\nWhat?;'-7\r\n")) == answered(["-7"])


def test_every_workbook_cell_is_text(tmp_path):
    answers = ["=1+1", "007", "1/2", "#N/A"]
    write_examples(answered(answers), tmp_path / "pool.xlsx")
    cells = load_workbook(tmp_path / "pool.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type, cell.quotePrefix) for cell in cells] == [
        (answer, "s", True) for answer in answers
    ]


@pytest.mark.parametrize("suffix", TABLES)
def test_text_that_spells_a_list_stays_text(suffix):
    chat = '[{"role": "user", "content": "Hi"}]'
    examples = [{"messages": chat, "inputs": '{"a": 1}', "answer": '["a", "b"]'}]
    assert round_trip(examples, suffix) == examples


@pytest.mark.parametrize("suffix", TABLES)
def test_a_table_holds_the_list_fields(suffix):
    examples = [{"question": "Which?", "choices": ["a | b", "=c"], "aliases": "d | e"}]
    assert round_trip(examples, suffix) == examples


@pytest.mark.parametrize("suffix", TABLES + DOCUMENTS)
def test_what_release_0_1_exported_loads_whole(suffix):
    examples = [{"word": trap, "a_long_name,_why?": f"One\n{trap}"} for trap in TRAPS]
    assert load_examples(Path(__file__).with_name("exported_0_1") / f"pool.{suffix}") == examples


def test_other_programs_read_the_same_yaml(tmp_path):
    write_examples(answered(TRAPS), tmp_path / "pool.yaml")
    assert yaml.safe_load((tmp_path / "pool.yaml").read_bytes()) == answered(TRAPS)


@pytest.mark.parametrize(
    ("name", "examples", "cause"),
    [
        ("pool.csv", answered([7]), "example 1 would have {'answer': '7'} for {'answer': 7}"),
        ("pool.csv", [{"input": "a", "b": "c"}, {"input": "d"}], "example 2 would have {'b': ''}"),
        ("pool.csv", [{"input": "a", "SQL": "b"}], "{'sql': 'b'} for {'SQL': 'b'}"),
        ("pool.csv", [{"question": "question"}], "holds no examples"),
        ("pool.xlsx", answered(["x" * 40_000]), "over 32,767 characters"),
        ("pool.json", [], "no examples to write"),
        ("pool.docx", answered(["a"]), "End the name in .csv"),
    ],
)
def test_a_refused_export_leaves_the_old_file(name, examples, cause, file, tmp_path):
    path = file(name, "old")
    with pytest.raises(DataError, match=cause):
        write_examples(examples, path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent.pool\.csv: cannot write"):
        write_examples(answered(["a"]), tmp_path / "absent" / "pool.csv")


def test_a_replaced_file_keeps_its_permissions(file):
    path = file("pool.jsonl", "old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    write_examples(answered(["a"]), path)
    assert (load_examples(path), path.stat().st_mode) == (answered(["a"]), mode)


@pytest.mark.parametrize(
    ("example", "cause"),
    [({"question": "a", "answer": ""}, "answer is empty"), ({"Question": "a"}, "have {'question'")],
)
def test_what_loading_would_change_is_saved_with_a_warning(example, cause, tmp_path):
    with pytest.warns(UserWarning, match=cause):
        write_examples([example], tmp_path / "pool.json")
    assert yaml.safe_load((tmp_path / "pool.json").read_text()) == [example]
