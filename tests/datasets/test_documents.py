import json
from contextlib import suppress

import pandas as pd
import pytest

from langchain_icat.datasets import DataError, load_examples
from tests.datasets.support import refusal

EXAMPLES = [{"question": "Código?", "answer": "007"}, {"question": "Is it?", "answer": "no"}]
FIRST, SECOND = map(json.dumps, EXAMPLES)
PAIRS = [list(example.values()) for example in EXAMPLES]
COLUMNS = {key: [example[key] for example in EXAMPLES] for key in EXAMPLES[0]}
YAML = "- question: Código?\n  answer: 007\n- question: Is it?\n  answer: no\n"
SAME_EXAMPLES = {
    "list.json": json.dumps(EXAMPLES),
    "utf16.json": json.dumps(EXAMPLES, ensure_ascii=False).encode("utf-16"),
    "lines.json": f"{FIRST}\n{SECOND}\n",
    "by_id.json": json.dumps(dict(enumerate(EXAMPLES))),
    "wrapped_rows.json": json.dumps({"values": [["question", "answer"], *PAIRS]}),
    "wrapped.json": json.dumps({"source": "us", "tags": ["a"], "data": EXAMPLES}),
    "nested.json": json.dumps({"dataset": {"name": "ours", "cases": EXAMPLES}}),
    "nested_pairs.yaml": json.dumps({"dataset": {"name": "ours", "cases": PAIRS}}),
    "beside_notes.yaml": json.dumps({"about": {"by": [{"name": "Ann"}]}, "set": {"of": EXAMPLES}}),
    "key_case.json": json.dumps(EXAMPLES).replace("question", " Question"),
    "gaps.json": json.dumps([None, *EXAMPLES, {}]),
    "pandas.json": json.dumps({key: dict(enumerate(cells)) for key, cells in COLUMNS.items()}),
    "pandas_with_ids.json": json.dumps({key: {"x": a, "y": b} for key, (a, b) in COLUMNS.items()}),
    "pandas_split.json": json.dumps(
        {"columns": ["answer", "question"], "index": [0, 1], "data": [p[::-1] for p in PAIRS]}
    ),
    "columns.json": json.dumps(COLUMNS),
    "pairs.json": json.dumps(PAIRS),
    "wrapped_pairs.json": json.dumps({"version": 1, "examples": PAIRS}),
    "header_and_rows.json": json.dumps([["Answer", "Question"], *(p[::-1] for p in PAIRS)]),
    "pairs.jsonl": "\n".join(map(json.dumps, PAIRS)),
    "pairs.yaml": "- ['Código?', 007]\n- ['Is it?', no]\n",
    "fenced.json": f"```json\n{json.dumps(EXAMPLES)}\n```\n",
    "fenced.yaml": f"```yaml\n{YAML}```",
    "windows.jsonl": f"\ufeff{FIRST}\r\n\r\n\ufeff{SECOND}",
    "list.jsonl": json.dumps(EXAMPLES, indent=2),
    "list.yaml": YAML,
    "windows.yml": YAML.replace("\n", "  # checked\r\n").encode("utf-8-sig"),
    "documents.yaml": "question: Código?\nanswer: 007\n---\nquestion: Is it?\nanswer: no\n---\n",
    "blocks.yaml": YAML.replace("Is it?", "|\n    Is it?"),
    "merge.yaml": "base: &b {answer: no}\nall:\n- {<<: *b, question: 'Código?', answer: 007}\n"
    "- {<<: *b, question: 'Is it?'}\n",
}


@pytest.mark.parametrize("name", SAME_EXAMPLES)
def test_every_shape_gives_the_same_examples(name, file):
    assert load_examples(file(name, SAME_EXAMPLES[name])) == EXAMPLES


def test_columns_are_told_from_records_whatever_their_names(file):
    by_column = file("a.json", '{"Satz": {"0": "gut", "7": "so"}, "Note": {"0": 1, "7": 3}}')
    assert load_examples(by_column) == [{"Satz": "gut", "Note": 1}, {"Satz": "so", "Note": 3}]
    by_id = file("b.json", '{"a": {"Satz": "gut", "Note": 1}, "b": {"Satz": "so", "Note": 3}}')
    assert load_examples(by_id) == load_examples(by_column)


def test_text_labels_are_never_taken_for_fields(file):
    def saved(orient, **columns):
        return file("a.json", pd.DataFrame(columns, index=["x", "y"]).to_json(orient=orient))

    for orient in ("columns", "index"):
        known = saved(orient, text=["gut", "so"], team=["a", "b"], year=[1, 2])
        assert load_examples(known)[1] == {"text": "so", "team": "b", "year": 2}
        unknown = saved(orient, Satz=["gut", "so"], Klasse=["a", "b"])
        assert "are ids or fields" in refusal(unknown)
        assert load_examples(unknown, columns={"text": "Satz"})[1] == {"text": "so", "Klasse": "b"}


@pytest.mark.parametrize("suffix", ["json", "jsonl", "yaml"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda cases: {"name": "x", "items": cases},
        lambda cases: {"question": "Our set", "items": cases},
        lambda cases: {"prompt": "Classify", "items": cases},
        lambda cases: [{"name": "x", "items": cases}],
        lambda cases: {"data": [{"title": "x", "parts": [{"items": cases}]}]},
        lambda cases: {"train": dict(enumerate(cases)), "test": dict(enumerate(cases))},
        lambda cases: {"name": "x", "cases": [[*case.values()] for case in cases]},
    ],
)
def test_a_wrapper_gives_its_examples_or_is_refused(wrap, suffix, file):
    path = file(f"a.{suffix}", json.dumps(wrap([{"text": t, "label": "l"} for t in "ab"])))
    with suppress(DataError):
        assert [[*each.values()] for each in load_examples(path)] == [["a", "l"], ["b", "l"]]


def test_json_values_keep_their_types_and_other_keys_their_case(file):
    records = [{"input": "Add", "toolCalls": [{"args": {"a": 1, "b": 2.5}}], "ok": True, "x": None}]
    assert load_examples(file("pool.jsonl", json.dumps(records[0]))) == records


@pytest.mark.parametrize(
    "typed", ["NA", "no", "007", "1.10", "12:30", "2024-01-02", "0x1F", "None"]
)
def test_yaml_values_stay_text(typed, file):
    assert load_examples(file("pool.yaml", f"- answer: {typed}")) == [{"answer": typed}]


def test_yaml_null_and_tagged_values_are_not_text(file):
    path = file("pool.yaml", "- {a: null, b: 'null', c: !!int 7, d: !!bool True}")
    assert load_examples(path) == [{"a": None, "b": "null", "c": 7, "d": True}]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_what_pandas_writes_is_read(orient, file):
    frame = pd.DataFrame({"Satz": ["gut", "so"], "Note": [1, 3]}, index=[0, 7])
    examples = load_examples(file("a.json", frame.to_json(orient=orient)))
    assert [(each["Satz"], each["Note"]) for each in examples] == [("gut", 1), ("so", 3)]


def test_a_nested_list_is_found_whatever_its_fields(file):
    cases = [{"Satz": "gut", "Note": 1}, {"Satz": "so", "Note": 3}]
    assert load_examples(file("a.json", json.dumps({"set": {"v": 1, "cases": cases}}))) == cases


def test_records_by_id_may_hold_lists_of_their_own(file):
    records = [{"ticket": text, "calls": [{"name": "f"}]} for text in ("a", "b")]
    assert load_examples(file("a.json", json.dumps({"x": records[0], "y": records[1]}))) == records


def test_split_chooses_among_nested_lists(file):
    parts = {"train": {"cases": EXAMPLES[:1]}, "test": {"cases": EXAMPLES[1:]}}
    path = file("pool.yaml", json.dumps(parts))
    assert "train.cases, test.cases" in refusal(path)
    assert load_examples(path, split="test.cases") == EXAMPLES[1:]


def test_split_chooses_among_lists(file):
    path = file("pool.json", json.dumps({"train": EXAMPLES[:1], "test": EXAMPLES[1:]}))
    assert load_examples(path, split="Test") == EXAMPLES[1:]
    assert "Choose one as the split: train, test" in refusal(path)
    assert "no split 'dev'" in refusal(path, split="dev")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.jsonl",
            f"{FIRST}\n\n{SECOND[:-1]},}}\n",
            "line 3: the value that starts here is not valid JSON",
        ),
        ("a.jsonl", f"{FIRST}\n[1]\n", "line 2: expected named fields"),
        ("a.json", f'[{FIRST}, {{"question": "q"}}]', "record 2: there is no answer"),
        ("a.json", '[{"question": "a", "question": "b"}]', "'question' appears twice"),
        ("a.json", '[{"question": "a", "Question": "b"}]', "two fields would be named"),
        ("a.json", '[{"question": {"text": "a"}}]', "the question is a dict, not text"),
        (
            "a.json",
            '{"question": {"0": "a", "1": "b"}, "answer": {"0": "c"}}',
            "record '1': the answer is",
        ),
        ("a.json", '[["a", "b"], ["a", "b", "c"]]', "record 2: expected named fields"),
        ("a.json", '{"version": 1, "examples": []}', "found no list of examples"),
        ("a.yaml", "- question: a\n  answer: b\n  question: c\n", "line 1: 'question' appears"),
        ("a.yaml", "- question: a\n  reasoning: [Rationale]: b\n", "line 2: not valid YAML"),
        ("a.yaml", "- question: Who is #1 now?\n", "line 1: YAML would drop '#1'"),
        ("a.yaml", "- question: a\n  answer: null\n", "record 1: the answer is empty or null"),
        ("a.yaml", "- question: *bold\n", "line 1: not valid YAML (found undefined alias"),
        ("a.yaml", "- question: !!python/name:os.sep ''\n", "for the tag"),
        ("a.json", '{"dataset": {"name": "x", "cases": []}}', "found no list of examples"),
        ("a.json", f'{{"dataset": {{"a": {FIRST}, "b": {SECOND}}}}}', "found no list"),
        ("a.yaml", f"- name: x\n  cases: [{FIRST}, {SECOND}]", "several under ['cases']"),
        ("a.jsonl", f'{{"set": {{"cases": [{FIRST}, {SECOND}]}}}}', "several under ['set']"),
        ("a.yaml", "# nothing yet\n", "holds no examples"),
    ],
)
def test_a_broken_document_is_refused_with_its_file_place_and_cause(name, content, cause, file):
    path = file(name, content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert cause in message
