"""Rows as questions and as cases."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_icat.datasets import DataError, EvaluationQuestion, Passage, load_questions
from langchain_icat.datasets.loading import load_cases
from langchain_icat.datasets.rows import written_value
from tests.datasets import layouts
from tests.datasets.support import refusal


def table(**cells):
    stream = io.StringIO()
    csv.writer(stream).writerows([["question", *cells], ["Which?", *cells.values()]])
    return stream.getvalue()


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    items=st.lists(st.text(" '\"\\,[]|\né1a", min_size=1, max_size=30), min_size=1, max_size=9)
    | st.lists(st.integers(-999, 999), min_size=1, max_size=40)
)
def test_a_list_reads_back_however_it_was_written(items):
    for text in (json.dumps(items), str(items), str(np.array(items))):
        assert written_value(text) == items


@pytest.mark.parametrize(
    "cell",
    [
        "['Rome' 'Paris' ... 'Oslo']",
        "[np.str_('Rome'), np.str_('Paris')]",
        "array(['Rome', 'Paris'], dtype=object)",
        "['Rome', ..., 'Oslo']",
        "Rome, Paris, Oslo",
    ],
)
def test_choices_that_cannot_be_told_apart_are_refused(cell, file):
    path = file("mine.csv", table(answer="Rome", choices=cell))
    assert "choice" in refusal(path, load_questions)


@pytest.mark.parametrize("answer", ["[0, 1]", "(3, 4)", "[citation needed]", '{"a": "b"}', "a | b"])
def test_other_answers_in_brackets_stay_text(answer, file):
    assert load_questions(file("mine.csv", table(answer=answer)))[0].answer == answer


def test_in_json_a_quoted_list_is_text(file):
    path = file("mine.jsonl", json.dumps({"question": "Split?", "answer": "['a', 'b']"}))
    assert load_questions(path)[0].answer == "['a', 'b']"


def test_a_question_takes_every_gold_field():
    passages = [{"title": "T", "text": "Yes.", "supporting": True}, "No."]
    record = {"question": "How much?", "answer": [0.25, "25%"], "aliases": ["1/4"], "value": "0.25"}
    assert load_questions([record | {"context": "c", "choices": [1, 2], "passages": passages}]) == [
        EvaluationQuestion(
            question="How much?",
            answer="0.25",
            aliases=("25%", "1/4"),
            context="c",
            choices=("1", "2"),
            value=0.25,
            passages=(Passage("T", "Yes.", supporting=True), Passage("", "No.")),
        )
    ]


@pytest.mark.parametrize("cell", ["a | b", '"a\nb"', '"[""a"", ""b""]"', "\"['a', 'b']\""])
def test_a_cell_holds_a_list(cell, file):
    [gold] = load_questions(file("mine.csv", f"question,answer,choices\nWhich?,a,{cell}\n"))
    assert (gold.choices, gold.source) == (("a", "b"), "mine")


@pytest.mark.parametrize("cell", ["['Austen', 'Jane Austen']", "['Austen' 'Jane Austen']"])
def test_a_list_in_the_answers_cell_gives_aliases(cell, file):
    [gold] = load_questions(file("mine.csv", table(answer=cell)))
    assert (gold.answer, gold.aliases) == ("Austen", ("Jane Austen",))


@pytest.mark.parametrize(
    ("name", "text", "answer"),
    [
        ("a.csv", "question,sql,tenant\nWho?,SELECT 1,acme\n", "SELECT 1"),
        ("a.csv", "question,context,ground_truth\nWho?,It is me.,Me\n", "Me"),
        ("a.json", '[{"db_id": "d", "question": "Who?", "query": "SELECT 1"}]', "SELECT 1"),
        ("a.json", '[{"question": "Who?", "answer": true}]', "true"),
        ("a.csv", "question,choices,answer\nWho?,Me | You,0\n", "Me"),
        ("a.csv", "sentence,label,\nWho?,ask,\n", "ask"),
        ("a.csv", "sentence,,label\nWho?,,ask\n", "ask"),
        ("a.csv", "sentence,label,Unnamed: 2\nWho?,ask,\n", "ask"),
        ("a.csv", "sentence,label,notes\nWho?,ask,\n", "ask"),
    ],
)
def test_the_answer_is_found_as_in_a_pool(name, text, answer, file):
    [gold] = load_questions(file(name, text))
    assert (gold.question, gold.answer) == ("Who?", answer)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("question\nWho?\n", "row 2: cannot tell the question and the answer"),
        ("text,label\na,b\n\nc,\n", "row 4: the label is empty"),
        ("question,choices,answer\nWho?,a|b|c,1\n", "row 2: The answer to 'Who?' is 1"),
    ],
)
def test_a_row_that_cannot_be_scored_is_named(text, cause, file):
    assert cause in refusal(file("mine.csv", text), load_questions)


def test_what_is_loaded_passes_through():
    cases = load_cases([{"question": "Who?", "answer": "Me"}])
    questions = [case.gold for case in cases]
    assert load_cases(iter(cases)) == cases
    assert load_questions(iter(questions)) == questions


def test_cases_have_their_places_and_keys_are_spelt_as_in_the_header(file):
    path = file("desk.csv", "Our tickets\nTicket Text,Question,Team\nNo login,Q1,IT\n\nHello,Q2,\n")
    first, second = load_cases(path, input_keys=["Ticket Text"], output_keys=["TEAM"])
    assert first.row == {"ticket_text": "No login", "question": "Q1", "team": "IT"}
    assert first.gold == EvaluationQuestion("No login", "IT", source="desk")
    assert (second.place, second.gold.answer) == (f"{path}, row 5", "")
    with pytest.raises(DataError, match="row 5: the team is empty"):
        second.check_answered()
    assert "has no 'Tema'" in refusal(path, load_cases, output_keys=["Tema"])


def test_a_case_keeps_the_objects_that_it_was_given():
    connection = object()
    [case] = load_cases([{"question": "Who?", "db": connection, "answer": "Me"}])
    assert case.example.inputs == {"question": "Who?", "db": connection}


def test_a_public_case_shows_an_application_no_gold_data():
    [case] = load_cases([layouts.MUSIQUE])
    assert case.public
    assert case.example.inputs.keys() == {"question", "passages", "source"}
    assert case.example.inputs["passages"][0].keys() == {"title", "text"}
    assert load_cases([layouts.MUSIQUE], as_pool=True)[0].example.reasoning.startswith(
        "[Question 1]"
    )
    assert not load_cases([layouts.GSM8K], output_keys=["answer"])[0].public
