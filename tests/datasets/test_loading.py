"""Sources, the layouts of an example, and the columns option."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_icat.datasets import (
    load_examples,
    load_questions,
    rank_transfer_sets,
    write_examples,
)
from langchain_icat.examples.keys import compared_text
from tests.datasets.support import refusal

CHAT = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Me"}]
LAYOUTS = {
    "chat": {"id": "ex-1", "messages": CHAT},
    "ShareGPT": {
        "conversations": [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": "Me"}],
        "tools": "[]",
    },
    "Alpaca": {"instruction": "Who?", "input": "", "output": "Me"},
    "LangSmith": {"inputs": {"question": "Who?"}, "outputs": {"answer": "Me"}},
}
TOOL_CALL = [
    HumanMessage("Is it warm?", name="ann"),
    AIMessage("", tool_calls=[{"name": "weather", "args": {"days": 1}, "id": "1"}]),
    ToolMessage("25 °C", tool_call_id="1"),
    AIMessage([{"type": "text", "text": "Yes."}]),
]


def table(record, spell):
    stream = io.StringIO()
    cells = [value if isinstance(value, str) else spell(value) for value in record.values()]
    csv.writer(stream).writerows([record, cells])
    return stream.getvalue()


SPELLINGS = {
    "list.json": lambda record: json.dumps([record]),
    "one.json": json.dumps,
    "lines.jsonl": json.dumps,
    "json_cells.csv": lambda record: table(record, json.dumps),
    "pandas_cells.csv": lambda record: table(record, repr),
    "numpy_cells.csv": lambda record: table(record, lambda value: str(np.array(value))),
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_loads_whole_and_can_be_evaluated(layout, name, file):
    path = file(name, SPELLINGS[name](LAYOUTS[layout]))
    [example], [gold] = load_examples(path), load_questions(path)
    assert example == LAYOUTS[layout]
    assert compared_text(example, None) == "Who?"
    assert (gold.question, gold.answer, gold.context) == ("Who?", "Me", "")
    assert rank_transfer_sets([example], {"same": ["who"]}) == [("same", 0)]


def test_layouts_may_be_mixed_and_an_instruction_needs_no_input():
    records = [
        *LAYOUTS.values(),
        {"instruction": "Put into French", "input": "cat", "output": "chat"},
        {"instruction": "Greet", "input": None, "output": "Hi"},
        {"instruction": "Greet", "output": "Hi"},
        {"question": "Who?", "answer": "Me"},
    ]
    assert load_examples(records) == records
    assert load_questions(records)[4].question == "Put into French\ncat"
    assert "the input is empty" in refusal([{"instruction": "", "input": "", "output": "Hi"}])


def test_a_pair_or_a_conversation_is_an_example(file):
    expected = [{"question": "Who?", "answer": "Me"}, {"messages": CHAT}]
    assert load_examples([("Who?", "Me"), CHAT]) == expected
    assert load_examples(file("pair.jsonl", '["Who?", "Me"]')) == expected[:1]
    assert load_examples(file("chat.jsonl", json.dumps(CHAT))) == expected[1:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["json", "jsonl", "yaml"])
def test_messages_survive_export(suffix, tmp_path):
    examples = [{"messages": TOOL_CALL}, {"input": "Warm?", "output": TOOL_CALL[1]}]
    write_examples(examples, tmp_path / f"pool.{suffix}")
    assert load_examples(tmp_path / f"pool.{suffix}") == examples == load_examples(examples)


def test_a_damaged_message_is_named():
    damaged = {"icat_message": "tool", "content": "no id of a call"}
    assert refusal([{"messages": [damaged]}]).startswith("Example 1: a saved message is damaged")


@pytest.mark.parametrize(
    "paths", [("log.0.content", "log.1.content"), ("Log[0].Content", "log.-1.content")]
)
@pytest.mark.parametrize("name", ["list.json", "json_cells.csv", "pandas_cells.csv"])
def test_a_path_leads_into_lists_and_dicts(paths, name, file):
    path = file(name, SPELLINGS[name]({"log": CHAT, "topic": "us"}))
    loaded = load_examples(path, columns={"question": paths[0], "answer": paths[1]})
    assert loaded == [{"question": "Who?", "answer": "Me", "topic": "us"}]


def test_a_mapped_value_moves_and_what_is_beside_it_stays():
    record = {"messages": CHAT, "meta": {"tenant": "a", "v1": {"gold": "Me"}}}
    columns = {"reply": "messages.-1.content", "answer": "meta.v1.gold"}
    assert load_examples([record], columns=columns) == [
        {"messages": CHAT[:1], "reply": "Me", "answer": "Me", "meta": {"tenant": "a"}}
    ]


def test_a_column_with_a_dot_in_its_name_comes_before_a_path():
    record = {"qa": {"text": "nested"}, "qa.text": "flat"}
    assert load_examples([record], columns={"question": "qa.text"})[0]["question"] == "flat"


def test_a_path_that_leads_nowhere_is_named():
    message = refusal([{"qa": {"text": "Who?"}}], columns={"question": "qa.txt"})
    assert "no column 'qa.txt'" in message
    assert "qa holds {'text': 'Who?'}" in message
    short = [{"log": CHAT}, {"log": CHAT[:1]}]
    message = refusal(short, columns={"question": "log.0.content", "answer": "log.1.content"})
    assert message.startswith("Example 2: there is no answer")


def test_any_iterable_of_dicts_is_copied():
    record = {"input": "List users", "tables": ["users"]}
    [example] = load_examples(iter([record]))
    assert example == record
    assert example["tables"] is not record["tables"]


def test_examples_may_name_their_text_differently():
    records = [{"input": "a", "output": "b"}, {"question": "c", "answer": "d"}]
    assert load_examples(records) == records


def test_columns_are_mapped_in_any_case_and_the_rest_kept(file):
    path = file("pool.csv", "Liste\nDie Frage;Antwort;Thema\nWer?;Ich;wir\n")
    loaded = load_examples(path, columns={"question": "die frage", "answer": "ANTWORT"})
    assert loaded == [{"question": "Wer?", "answer": "Ich", "thema": "wir"}]


def test_a_mapped_column_replaces_its_namesake():
    record = {"question": "Who?", "answer": "draft", "final": "Me"}
    loaded = load_examples([record], columns={"answer": "final"})
    assert loaded == [{"question": "Who?", "answer": "Me"}]


def test_a_missing_column_lists_those_there_are():
    message = refusal([{"frage": "Wer?"}], columns={"question": "Fragen"})
    assert "no column 'Fragen' to use as question. The columns are: frage." in message


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"question": " "}, "the question is empty"),
        ({"other": "b"}, "there is no question, only other"),
        ({"question": "b", "file": object()}, "file holds"),
        ("b", "expected named fields"),
    ],
)
def test_a_bad_record_is_named(record, cause):
    assert refusal([{"question": "a"}, record]).startswith(f"Example 2: {cause}")


@pytest.mark.parametrize("source", [{"question": "a"}, b"pool.csv", None])
def test_what_is_not_a_source_is_a_type_error(source):
    with pytest.raises(TypeError, match="a name, a path or an iterable of dicts"):
        load_examples(source)


def test_a_wrong_path_or_option_says_what_is_wrong(tmp_path, file):
    assert "no such file" in refusal(tmp_path / "pool.csv")
    assert "this is a folder" in refusal(tmp_path)
    assert "Save the file as .csv" in refusal(file("pool.xls", "x"))
    assert "It has no splits" in refusal(file("pool.csv", "question\nWho?"), split="train")
    assert "columns is for your own files" in refusal("starter", columns={"question": "q"})


@pytest.mark.parametrize("records", [lambda frame: frame, lambda frame: frame.to_dict("records")])
def test_a_dataframe_gives_plain_values(records):
    frame = pd.DataFrame(
        {
            "question": ["How many?", "And now?"],
            "answer": np.array([3, 4]),
            "context": ["Three figs", np.nan],
            "aliases": [np.array(["three"]), np.nan],
            "day": pd.to_datetime(["2024-03-15 09:30", None]),
        }
    )
    first = {"context": "Three figs", "aliases": ["three"], "day": "2024-03-15T09:30:00"}
    assert load_examples(records(frame)) == [
        {"question": "How many?", "answer": 3, **first},
        {"question": "And now?", "answer": 4, **dict.fromkeys(first)},
    ]
    golds = [(gold.answer, gold.aliases, gold.context) for gold in load_questions(records(frame))]
    assert golds == [("3", ("three",), "Three figs"), ("4", (), "")]
    frame.loc[1, "answer"] = np.nan
    assert refusal(records(frame)).startswith("Example 2: the answer is empty")


def test_a_tables_list_fields_are_lists_and_other_cells_text(file):
    cells = {"question": "Which?", "Optionen": "a | b", "aliases": "A", "tags": "['x']"}
    loaded = load_examples(file("pool.csv", table(cells, str)), columns={"choices": "Optionen"})
    assert loaded == [
        {"question": "Which?", "choices": ["a", "b"], "aliases": ["A"], "tags": "['x']"}
    ]
