"""Lists in cells, and answers that are positions."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_icat.datasets import load_questions
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.written_lists import list_items
from langchain_icat.scoring.verdicts import score
from tests.datasets.support import refusal

COLOURS = ["red", "blue", "green"]


def table(**cells):
    stream = io.StringIO()
    csv.writer(stream).writerows([["question", *cells], ["Which?", *cells.values()]])
    return stream.getvalue()


def asked(*answers, choices=COLOURS):
    return [{"question": "Which?", "choices": choices, "answer": answer} for answer in answers]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    items=st.lists(st.text(" '\"\\,[]|\né1a", min_size=1, max_size=30), min_size=1, max_size=9)
    | st.lists(st.integers(-999, 999), min_size=1, max_size=40)
)
def test_a_list_reads_back_however_it_was_written(items):
    for text in (json.dumps(items), str(items), str(np.array(items))):
        assert list_items(text, "choices") == items


@pytest.mark.parametrize(
    "cell",
    [
        "['Rome' 'Paris' ... 'Oslo']",
        "[['Rome' 'Paris']]",
        "[np.str_('Rome'), np.str_('Paris')]",
        "array(['Rome', 'Paris'], dtype=object)",
        "Rome, Paris, Oslo",
    ],
)
def test_choices_that_cannot_be_told_apart_are_refused(cell, file):
    path = file("mine.csv", table(answer="Rome", choices=cell))
    assert "choice" in refusal(path, load_questions)


@pytest.mark.parametrize("cell", ["['Austen', 'Jane Austen']", "['Austen' 'Jane Austen']"])
def test_a_list_in_the_answers_cell_gives_aliases(cell, file):
    with pytest.warns(UserWarning, match="row 2: the answer is a list"):
        [gold] = load_questions(file("mine.csv", table(answer=cell)))
        [row] = load_rows(file("mine.csv", table(answer=cell)))
    assert row["answer"] == ["Austen", "Jane Austen"]
    assert (gold.answer, gold.aliases) == ("Austen", ("Jane Austen",))


@pytest.mark.parametrize("answer", ["[0, 1]", "(3, 4)", "[citation needed]", '{"a": "b"}', "a | b"])
def test_other_answers_in_brackets_stay_text(answer, file):
    assert load_questions(file("mine.csv", table(answer=answer)))[0].answer == answer


def test_in_json_a_quoted_list_is_text(file):
    path = file("mine.jsonl", json.dumps({"question": "Split?", "answer": "['a', 'b']"}))
    assert load_questions(path)[0].answer == "['a', 'b']"


@pytest.mark.parametrize("answers", [(1, 0), ("2", "1", "3"), ("1.0", "0.0")])
def test_the_file_shows_where_positions_start(answers):
    gold = load_questions(asked(*answers))[0]
    assert gold.answer == "blue"
    assert [score(reply, gold).correct for reply in ("blue", "B", "red")] == [True, True, False]


@pytest.mark.parametrize("answers", [(1,), (1, 2), (0, 3), (0, "blue")])
def test_positions_that_could_be_misread_are_refused(answers):
    message = refusal(asked(*answers), load_questions)
    assert message.startswith(f"Example 1: the answer {answers[0]} is none of the choices")


def test_the_whole_file_tells_positions_from_numeric_choices():
    def answers(*given):
        return [gold.answer for gold in load_questions(asked(*given, choices=["2 cm", "1", "8"]))]

    assert answers(2, 1) == ["2", "1"]
    assert answers(2, 1, 0) == ["8", "1", "2 cm"]


def test_questions_that_are_loaded_pass_through():
    questions = load_questions(asked("red"))
    assert load_questions(questions) == load_questions(iter(questions)) == questions
