"""The layouts that people keep: what is compared, and what the prompt shows."""

import json
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    MessagesPlaceholder,
)
from langsmith.schemas import Example as LangSmithExample
from pydantic import BaseModel

from langchain_icat import ChromaExampleStore, FTDExampleSelector, create_few_shot_prompt
from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.layout import Example, Layout
from langchain_icat.examples.rendering import render_example
from langchain_icat.selectors.any_selector import read_examples
from tests.store.support import WordEncoder

Q, A = "Where is Oslo?", "In Norway"
CHAT = [{"role": "user", "content": Q}, {"role": "assistant", "content": A}]
MESSAGES = [HumanMessage(Q), AIMessage(A)]
SHARED = [{"from": "human", "value": Q}, {"from": "gpt", "value": A}]
LAYOUTS = [
    {"id": "ex-1", "messages": CHAT},
    {"ref": "ex-1", "dialog": MESSAGES},
    {"messages": [("human", Q), ("ai", A)], "language": "English"},
    {"messages": [{"role": "User", "content": [{"type": "text", "text": Q}]}, CHAT[1]]},
    {"messages": messages_to_dict(MESSAGES)},
    {"messages": dumpd(MESSAGES)},
    {"messages": [message.model_dump() for message in MESSAGES]},
    {"conversations": SHARED, "tools": "[]"},
    {"prompt": CHAT[:1], "completion": CHAT[1:]},
    {"input": Q, "output": [AIMessage(A)]},
    {"id": "ex-1", "inputs": {"question": Q}, "outputs": {"answer": A}, "name": "first"},
    {"inputs": {"ticket": Q}, "outputs": {"reply": A}, "metadata": {"split": "train"}},
    {"inputs": {"messages": CHAT[:1]}, "outputs": {"messages": CHAT}},
    {"instruction": Q, "input": "", "output": A},
    {"instruction": Q, "context": "", "response": A, "category": "open"},
    {"prompt": Q, "completion": A},
    {"instruction": Q, "sql": A},
    {"ticket": Q, "label": A, "source": "email"},
    {"topic": Q, "joke": None, "completion": A, "tags": ["a"]},
    {"messages": [*CHAT, {"role": "user", "content": "Thanks"}]},
    {"input": {"messages": CHAT[:1]}, "output": A},
    {"inputs": {"messages": [dumpd(MESSAGES[:1])]}, "reference_outputs": {"answer": A}},
    {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": Q}]},
            {"type": "reasoning", "summary": []},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": A}],
            },
        ]
    },
    {"text": Q, "category": A},
    {"utterance": Q, "intent": A},
    {"source": Q, "target": A},
    {"text": Q, "label": A, "user_id": "u7", "created_at": "May"},
    {"input": Q, "sql": A, "db_id": "world", "topic": "places"},
    (Q, A),
    [Q, A],
    MESSAGES,
]


def read_example(row, input_keys=(), output_keys=()):
    return Layout.of([row], input_keys, output_keys).answered(row)


def outputs_of(*rows, **keys):
    layout = Layout.of(rows, **keys)
    return [layout.read(row).output for row in rows]


def selector_of(*examples, **options):
    return FTDExampleSelector.from_examples(examples, encoder=WordEncoder(), **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_selects_by_the_users_text_and_reaches_the_prompt(layout):
    selector = selector_of(layout, {"question": "What is two and two?", "answer": "4"}, k=1)
    [(example, distance)] = selector.select_with_scores(Q)
    assert distance < 0.05
    assert read_examples(selector, [example]) == [Example(Q, A)]
    assert f"Question: {Q}\n[Final Answer]: {A}\n" in create_few_shot_prompt(selector).format(
        question=Q
    )


@pytest.mark.parametrize(
    "variables",
    [
        {"messages": [HumanMessage(Q)], "language": "French"},
        {"messages": [("system", "Be brief."), ("user", Q)], "tone": "dry"},
        {"messages": [{"role": "developer", "content": "Hi"}, *CHAT], "session_id": "s"},
        {"messages": [*MESSAGES, ToolMessage("3", tool_call_id="1")], "tone": "dry"},
        {"messages": [HumanMessage("Hi"), AIMessage("Hello")], "user_input": Q},
        {"messages": [], "ticket": Q},
        {"history": [HumanMessage("Hi")], "ticket": Q},
        {"topic": Q},
        {"topic": Q, "history": [HumanMessage("Hi")]},
    ],
)
def test_the_users_text_is_found_among_a_prompts_variables(variables):
    assert compared_text(variables, None, is_example=False) == Q


@pytest.mark.parametrize(
    "unclear",
    [
        {"id": "ex-1", "x": 3},
        {"exampleId": "ex-1", "turns": [{"who": "me", "said": Q}]},
        {"language": "French", "turns": [Q, A]},
        {"source": "Bonjour", "english": "Hello"},
        {"source": "Bonjour", "target": "Hello", "note": "formal"},
        {"instruction": Q, "output": A, "generator": "model"},
        {"context": "A long text.", "summary": "Short."},
        {"code": "x = 1", "docstring": "Set x."},
        {"nl": "Count the users", "query": "SELECT COUNT(*) FROM users"},
        {"text": "Find Ann", "query": "{ user(name: Ann) }"},
        {"dialog": [Q], "response": A},
        {"query-split": "train", "sentences": [{"text": Q}], "sql": ["SELECT 1"]},
        {"title": "Oslo", "paragraphs": [{"context": A}]},
        {"qid": "q17", "tokens": ["a"], "ner_tags": [0]},
        {"id": "ex-1", "inputs": {"premise": Q, "hypothesis": A}},
    ],
)
def test_an_id_or_a_tag_is_never_compared(unclear):
    with pytest.raises(ValueError, match="input_keys"):
        selector_of(unclear)


@pytest.mark.parametrize(
    "others",
    [{"tenant": "a"}, {"user_id": "u"}, {"category": "c", "author": "x"}, {"answer": None}],
)
def test_metadata_is_never_the_output(others):
    assert outputs_of({"question": Q, **others}) == [""]


@pytest.mark.parametrize("stray", [{"role": "critic", "content": "No"}, "Hello"])
def test_a_chat_that_is_partly_unreadable_is_refused(stray):
    with pytest.raises(ValueError, match=f"Cannot read {stray!r}"):
        selector_of({"messages": [*CHAT, stray]})


def test_a_prompts_own_instruction_is_compared_only_with_examples_that_have_one():
    variables = {"instruction": "Put into French", "input": "cat"}
    for example in ({"input": "cat"}, variables):
        assert selector_of(example).select_with_scores(variables)[0].distance < 0.05


def test_a_transcript_says_which_reply_is_which_and_keeps_a_label():
    rejected = [{"role": "assistant", "content": "In Peru"}]
    assert render_example({"prompt": CHAT[:1], "chosen": CHAT[1:], "rejected": rejected}) == (
        f"User: {Q}\nchosen:\nAssistant: {A}\nrejected:\nAssistant: In Peru"
    )
    labelled = {"id": 1, "messages": CHAT[:1], "category": "places"}
    assert render_example(labelled) == f"User: {Q}\ncategory: places"
    nested = {"inputs": {"messages": CHAT[:1]}, "reference_outputs": {"messages": CHAT}}
    assert render_example(nested) == f"User: {Q}\nAssistant: {A}"


def test_an_instruction_is_part_of_the_input():
    alpaca = {"instruction": "Put into French", "input": "cat", "output": "chat"}
    assert read_example(alpaca) == Example("Put into French\ncat", "chat")
    assert compared_text(alpaca, None) == "Put into French cat"
    assert read_example(alpaca, ["input"]) == Example("cat", "chat", context="Put into French")


def test_what_the_store_accepts_the_prompt_shows():
    assert read_example({"ticket": "hi", "label": 3}) == Example("hi", "3")
    assert read_example({"ticket": "hi", "query": "SELECT 1"}, ["ticket"]).output == "SELECT 1"
    unclear = {"input": "hi", "team": "IT", "author": "x"}
    assert read_example(unclear, output_keys=["team"]).output == "IT"
    with pytest.raises(ValueError, match="'team', 'author'"):
        read_example(unclear)


@pytest.mark.parametrize(
    "data", [[["model", "T5"]], [["user", "ann"]], {"from": "bot", "value": 3}]
)
def test_data_that_resembles_messages_stays_data(data):
    assert read_example({"question": Q, "answer": data}).output == json.dumps(data)


def test_nested_inputs_and_outputs_are_shown_whole():
    example = {
        "inputs": {"ticket": Q, "schema": "city(name)"},
        "outputs": {"reasoning": "Look it up.", "sql": "SELECT 1", "rows": 1},
    }
    expected = Example(Q, '{"sql": "SELECT 1", "rows": 1}', "Look it up.", "schema: city(name)")
    for keys in (["ticket"], ["inputs.ticket"]):
        assert compared_text(example, keys) == Q
        assert read_example(example, keys) == expected


def test_earlier_turns_and_the_system_prompt_are_the_context():
    earlier = [SystemMessage("Be brief."), HumanMessage("Hi"), AIMessage("Hello")]
    assert read_example({"messages": [*earlier, *MESSAGES]}) == Example(
        Q, A, context="System: Be brief.\nUser: Hi\nAssistant: Hello"
    )


def test_dumped_steps_are_the_reasoning():
    dumped = {"question": Q, "steps": [{"question": "What is it?", "answer": "A city"}]}
    assert render_example({**dumped, "rationale": "", "answer": A}) == (
        f"Question: {Q}\n[Question 1]: What is it?\n[Answer 1]: A city\n[Final Answer]: {A}"
    )


def test_a_whole_reply_as_the_reasoning_keeps_one_final_line():
    reply = f"[Rationale]: Look at a map.\n[Final Answer]: {A}"
    example = {"question": Q, "reasoning": reply, "answer": A}
    assert render_example(example) == f"Question: {Q}\n{reply}"


CALL = {"name": "locate", "args": {"city": "Oslo"}, "id": "1"}
CALLED = {"name": "locate", "arguments": '{"city":"Oslo"}'}
TRAJECTORY = [
    HumanMessage(Q, id="first"),
    AIMessage("", tool_calls=[CALL]),
    ToolMessage("Norway", tool_call_id="1", artifact={"rows": [1]}, status="error"),
    AIMessage(A),
]
USE = {"type": "tool_use", "id": "1", "name": "locate", "input": {"city": "Oslo"}}


@pytest.mark.parametrize(
    "middle",
    [
        TRAJECTORY[1:3],
        [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": CALLED}]},
            {"role": "tool", "content": "Norway"},
        ],
        [
            {"role": "assistant", "content": None, "function_call": CALLED},
            {"role": "function", "name": "locate", "content": "Norway"},
        ],
        [
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, USE]},
            {"role": "user", "content": [{"type": "tool_result", "content": "Norway"}]},
        ],
        [AIMessage([USE], tool_calls=[CALL]), ("tool", "Norway")],
        [
            {"type": "function_call", "call_id": "1", **CALLED},
            {"type": "function_call_output", "call_id": "1", "output": "Norway"},
        ],
        [
            {"role": "model", "parts": [{"functionCall": CALL}]},
            {"role": "user", "parts": [{"functionResponse": {"response": "Norway"}}]},
        ],
        [
            {"role": "assistant", "content": [{"toolUse": USE}]},
            {"role": "user", "content": [{"toolResult": {"content": [{"text": "Norway"}]}}]},
        ],
        [
            {"from": "function_call", "value": json.dumps(CALLED)},
            {"from": "observation", "value": "Norway"},
        ],
    ],
)
def test_a_tool_call_reads_the_same_in_every_spelling(middle):
    example = {"id": "ex-1", "messages": [CHAT[0], *middle, CHAT[1]]}
    work = 'Assistant calls locate({"city": "Oslo"})\nTool: Norway'
    assert compared_text(example, None) == Q
    assert render_example(example) == f"User: {Q}\n{work}\nAssistant: {A}"
    assert read_example(example) == Example(Q, A, work)
    assert read_example({"messages": [CHAT[0], *middle]}).output == 'locate({"city": "Oslo"})'


def test_a_budget_counts_what_messages_say():
    pool = [{"messages": TRAJECTORY}]
    assert selector_of(*pool, max_tokens=30).select_examples({"q": Q}) == pool


def test_messages_come_back_as_messages_from_a_store(tmp_path):
    examples = [{"messages": TRAJECTORY}, {"messages": [("human", "Hi"), ("ai", "Hello")]}]
    ChromaExampleStore(tmp_path, encoder=WordEncoder()).add_examples(examples)
    store = ChromaExampleStore(tmp_path, encoder=WordEncoder())
    assert store.get_examples() == examples
    shots = FewShotChatMessagePromptTemplate(
        example_selector=FTDExampleSelector(store, k=1),
        example_prompt=ChatPromptTemplate([MessagesPlaceholder("messages")]),
    )
    assert shots.format_messages(input=Q) == TRAJECTORY


@given(st.text(), st.dictionaries(st.text(), st.text() | st.integers() | st.none(), max_size=3))
def test_any_call_comes_back_exactly(text, arguments):
    example = {
        "messages": [HumanMessage(Q), AIMessage(text, tool_calls=[CALL | {"args": arguments}])]
    }
    assert selector_of(example).store.get_examples() == [example]


@pytest.mark.parametrize("stray", [("human", "Hi"), "Hi", (1, 2, 3), HumanMessage("Hi")])
def test_what_is_no_example_is_refused(stray):
    with pytest.raises(TypeError, match=r"examples\[0\].*not an example"):
        selector_of(stray)


SQL = "SELECT COUNT(*) FROM users"
RESPONSE = {"role": "assistant", "content": A}


@pytest.mark.parametrize(
    ("row", "output"),
    [
        ({"question": Q, "sql": SQL, "tenant": "a"}, SQL),
        ({"question": Q, "sql": SQL, "author": "kim", "category": "count"}, SQL),
        ({"question": Q, "context": "", "ground_truth": A}, A),
        ({"question": Q, "answer": True}, "true"),
        ({"question": Q, "answer": 8.0}, "8"),
        ({"question": Q, "answer": 0}, "0"),
        ({"db_id": "a", "question": Q, "query": SQL, "question_toks": ["Where"]}, SQL),
        ({"question": Q, "query": SQL, "query_toks": ["SELECT"], "sql": {"from": []}}, SQL),
        ({"sentence": Q, "label": A, "column_3": ""}, A),
        ({"review": Q, "label": A, "note": ""}, A),
        ({"question": Q, "team": A, "note": None}, A),
        ({"text": Q, "query": SQL}, SQL),
        ({"query": Q, "route": A}, A),
        ({"question": Q, "answers": {"text": [A, "Another"], "answer_start": [0, 9]}}, A),
        ({"query": Q, "text": "A passage.", "label": 1}, "1"),
        ({"question": Q, "solution": A, "category": "maps"}, A),
        ({"question": Q, "answer": "2 + 2 = 4\n#### 4,000"}, "4000"),
        ({"inputs": {"q": Q}, "outputs": {"id": "r", "choices": [{"message": RESPONSE}]}}, A),
        ({"inputs": {"q": Q}, "outputs": {"generations": [[{"message": dumpd(MESSAGES[1])}]]}}, A),
        ({"input": Q, "output": {"object": "response", "output": [RESPONSE]}}, A),
        ({"input": Q, "output": {"output": {"message": RESPONSE}, "stopReason": "end_turn"}}, A),
        ({"input": Q, "output": {"candidates": [{"content": {"role": "model", "parts": [A]}}]}}, A),
        ({"messages": [CHAT[0], {**RESPONSE, "content": "No", "weight": 0}, RESPONSE]}, A),
        ({"messages": [*CHAT, {"role": "user", "content": "Sure?"}, RESPONSE | {"weight": 0}]}, A),
    ],
)
def test_a_rows_input_and_output_are_found(row, output):
    example = read_example(row)
    assert (compared_text(row, None), example.input, example.output) == (Q, Q, output)
    assert "No" not in example.reasoning
    assert output not in map(str, example.inputs.values())


@pytest.mark.parametrize(
    "row",
    [
        {"input": Q, "output": None, "author": "kim"},
        {"input": Q, "label": float("nan"), "author": "kim"},
        {"messages": [CHAT[0], RESPONSE | {"weight": 0}]},
    ],
)
def test_a_missing_output_is_not_filled_from_elsewhere(row):
    assert outputs_of(row) == [""]
    with pytest.raises(ValueError, match=r"nothing in|Cannot tell"):
        read_example(row)


@given(st.permutations(range(5)))
def test_keys_are_decided_from_all_rows_in_any_order(order):
    rows = [
        ({"input": "a", "sql": SQL, "author": "kim"}, SQL),
        ({"input": "b", "author": "kim"}, ""),
        ({"input": "c", "sql": None, "author": "kim"}, ""),
        ({"question": Q, "answer": A, "category": "maps"}, A),
        ({"text": Q, "category": "maps"}, "maps"),
    ]
    pool, outputs = zip(*(rows[n] for n in order), strict=True)
    assert outputs_of(*pool) == list(outputs)
    assert Layout.of(pool[:2]).extended(pool[2:]) == Layout.of(pool)


def test_a_named_output_beats_a_usual_one():
    rows = [{"question": Q, "sql": SQL, "answer": "7"}, {"question": Q, "answer": "8"}]
    assert outputs_of(*rows, output_keys=["sql"]) == [SQL, ""]


def test_a_blank_input_is_not_filled_from_elsewhere():
    with pytest.raises(ValueError, match="'input' is empty"):
        selector_of({"input": "Count", "query": SQL}, {"input": None, "query": SQL})


@pytest.mark.parametrize(
    "choices",
    [
        ["red", "green"],
        {"A": "red", "B": "green"},
        {"text": ["red", "green"], "label": ["A", "B"]},
        [{"label": "A", "text": "red"}, {"label": "B", "text": "green"}],
    ],
)
def test_choices_read_alike_in_every_spelling(choices):
    example = read_example({"question": Q, "choices": choices, "answer": "red"})
    assert example.choices == {"A": "red", "B": "green"}


def test_the_whole_pool_shows_whether_answers_are_positions_and_from_where():
    def outputs(choices, *answers):
        return outputs_of(*({"question": Q, "choices": choices, "answer": a} for a in answers))

    assert outputs(["red", "green"], 1, 0) == ["green", "red"]
    assert outputs(["red", "green"], "1", "2.0") == ["red", "green"]
    listed = {"question": Q, "choices": ["red", "green", "blue"], "answer": [0, 2]}
    assert read_example(listed).answers == ("red", "blue")
    assert read_example(listed).output == '["red", "blue"]'
    assert outputs(["2 cm", "1 cm"], 1, 2) == ["1", "2"]
    with pytest.raises(ValueError, match="from 0 or from 1"):
        outputs(["red", "green"], 1)


def test_a_prompt_is_read_by_the_pools_own_key():
    selector = selector_of({"review": "Too loud", "label": 0}, {"review": "Very good", "label": 1})
    variables = {"format": "Too loud", "review": "Very good"}
    assert selector.select_examples(variables)[0]["label"] == 1


def test_what_an_application_is_given_ends_with_the_users_question():
    earlier = [SystemMessage("Be brief."), HumanMessage("Hi"), AIMessage("Hello")]
    example = read_example({"id": 1, "messages": [*earlier, *TRAJECTORY]})
    assert example.inputs == {"id": 1, "messages": [*earlier, TRAJECTORY[0]]}


def test_what_is_compared_beside_a_question_is_not_asked():
    layout = Layout(input_keys=("topic", "question"))
    assert layout.question_keys({"topic": "maps", "question": Q}) == ["question"]
    assert layout.question({"topic": "maps", "question": Q}) == f"maps {Q}"


@pytest.mark.parametrize(
    "media",
    [
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "document", "source": {"type": "base64", "data": "AAAA"}},
        {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
    ],
)
@pytest.mark.parametrize("key", ["input", "ticket", "messages"])
def test_blocks_compare_by_their_text_and_an_image_is_never_left_out(key, media):
    blocks = [{"type": "text", "text": Q}, media]
    asked = {key: [HumanMessage(blocks)] if key == "messages" else blocks}
    row = {**asked, "answer": A}
    assert compared_text(row, None) == Layout.of([row]).question(asked) == Q
    with pytest.raises(ValueError, match="holds an image or a file"):
        read_example(row)
    with pytest.raises(ValueError, match="holds an image or a file"):
        render_example(row)
    assert read_example({key: blocks[:1], "answer": A}) == Example(Q, A)


@pytest.mark.parametrize("saved", [list, messages_to_dict, dumpd])
def test_a_conversation_is_added_without_the_examples_that_it_was_shown(saved):
    def example(**metadata):
        return {"messages": saved([MESSAGES[0], AIMessage(A, id="1", response_metadata=metadata)])}

    noted = example(model="m", icat_examples={"examples": {"key": ["another's"]}})
    assert selector_of(noted).store.get_examples() == [example(model="m")]
    assert "another's" in repr(noted)


class City(BaseModel):
    name: str


VALUES = [
    (City(name="Oslo"), {"name": "Oslo"}),
    (np.int64(3), 3),
    (np.array([0.5]), [0.5]),
    (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (date(2024, 3, 15), "2024-03-15"),
    (Decimal("1.10"), "1.10"),
    ((1, 2), [1, 2]),
    ({1: "a"}, {"1": "a"}),
    (float("nan"), None),
]


def test_any_usual_value_comes_back_as_added_from_memory_and_as_json_from_a_store(tmp_path):
    examples = [{"question": f"{Q} {n}", "value": value} for n, (value, _) in enumerate(VALUES)]
    assert repr(selector_of(*examples).store.get_examples()) == repr(examples)
    store = ChromaExampleStore(tmp_path, encoder=WordEncoder())
    store.add_examples(examples)
    assert [each["value"] for each in store.get_examples()] == [stored for _, stored in VALUES]


def test_langsmiths_own_examples_and_a_data_frame_are_pools():
    example = LangSmithExample(
        id=UUID(int=1), dataset_id=UUID(int=2), inputs={"question": Q}, outputs={"answer": A}
    )
    frame = pd.DataFrame({"question": [Q], "answer": [A], "year": [pd.NA], "note": [np.nan]})
    for pool in ([example], frame):
        selector = FTDExampleSelector.from_examples(pool, encoder=WordEncoder())
        assert f"{Q}\n[Final Answer]: {A}" in create_few_shot_prompt(selector).format(question=Q)
