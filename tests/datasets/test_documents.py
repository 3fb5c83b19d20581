import json

import pytest

from langchain_icat.datasets import load_examples
from tests.datasets.support import refusal

EXAMPLES = [{"question": "Código?", "answer": "007"}, {"question": "Is it?", "answer": "no"}]
FIRST, SECOND = map(json.dumps, EXAMPLES)
YAML = "- question: Código?\n  answer: 007\n- question: Is it?\n  answer: no\n"
SAME_EXAMPLES = {
    "list.json": json.dumps(EXAMPLES),
    "utf16.json": json.dumps(EXAMPLES, ensure_ascii=False).encode("utf-16"),
    "lines.json": f"{FIRST}\n{SECOND}\n",
    "by_id.json": json.dumps(dict(enumerate(EXAMPLES))),
    "wrapped.json": json.dumps({"source": "us", "tags": ["a"], "data": EXAMPLES}),
    "key_case.json": json.dumps(EXAMPLES).replace("question", " Question"),
    "gaps.json": json.dumps([None, *EXAMPLES, {}]),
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


def test_split_chooses_among_lists(file):
    path = file("pool.json", json.dumps({"train": EXAMPLES[:1], "test": EXAMPLES[1:]}))
    assert load_examples(path, split="Test") == EXAMPLES[1:]
    assert "Choose one as the split: train, test" in refusal(path)
    assert "no split 'dev'" in refusal(path, split="dev")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", f"{FIRST}\n\n{SECOND[:-1]},}}\n", "line 3, column"),
        ("a.jsonl", f"{FIRST}\n[1]\n", "line 2: expected named fields"),
        ("a.json", f'[{FIRST}, {{"question": "q"}}]', "record 2: there is no answer"),
        ("a.json", '[{"question": "a", "question": "b"}]', "'question' appears twice"),
        ("a.json", '[{"question": "a", "Question": "b"}]', "two fields would be named"),
        ("a.json", '[{"question": "a", "score": NaN}]', "record 1: score is nan"),
        ("a.json", '{"question": {"0": "a"}, "answer": {"0": "b"}}', "column by column"),
        ("a.json", '{"version": 1, "examples": []}', "found no list of examples"),
        ("a.yaml", "- question: a\n  answer: b\n  question: c\n", "line 3: 'question' appears"),
        ("a.yaml", "- question: a\n  reasoning: [Rationale]: b\n", "line 2: not valid YAML"),
        ("a.yaml", "- question: Who is #1 now?\n", "line 1: YAML would drop '#1'"),
        ("a.yaml", "- question: a\n  answer: null\n", "(line 1): the answer is null"),
        ("a.yaml", "- question: *bold\n", "line 1: *bold is an alias of nothing"),
        ("a.yaml", "- question: !!python/name:os.sep ''\n", "with the tag"),
        ("a.yaml", "# nothing yet\n", "holds no examples"),
    ],
)
def test_a_broken_document_is_refused_with_its_file_place_and_cause(name, content, cause, file):
    path = file(name, content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert cause in message
