"""Chats, Alpaca, LangSmith's layout and pairs, and paths into any other."""

import csv
import io
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_icat.datasets import (
    load_examples,
    load_questions,
    rank_transfer_sets,
    write_examples,
)
from langchain_icat.examples.compared_text import compared_text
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


@pytest.mark.parametrize("messages", [CHAT[:1], [{"role": "usr", "content": "Who?"}, CHAT[1]]])
def test_a_chat_without_an_exchange_cannot_be_evaluated(messages):
    assert "messages is not a conversation" in refusal([{"messages": messages}], load_questions)


def test_beside_a_question_only_a_usual_name_is_the_answer():
    assert load_questions([{"question": "Who?", "output": "Me"}])[0].answer == "Me"
    assert "there is no answer" in refusal([{"question": "Who?", "note": "x"}], load_questions)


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
    record = {"messages": CHAT, "meta": {"tenant": "a", "v1.2": {"gold": "Me"}}}
    columns = {"reply": "messages.-1.content", "answer": "meta.v1.2.gold"}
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
