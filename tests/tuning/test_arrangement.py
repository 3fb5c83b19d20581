"""Choosing the nearest examples as a set."""

from hypothesis import given
from hypothesis import strategies as st

from langchain_icat.tuning.arrangement import as_a_set

QUESTION = "longest river in the largest state"
INPUTS = ["longest river in ohio", "longest river in utah", "name the largest state"]
OUTPUTS = ["SELECT MAX(length)", "SELECT MAX(length)", "SELECT MAX(area)"]


def test_where_nothing_is_near_the_examples_cover_the_parts_of_the_question():
    assert as_a_set(QUESTION, INPUTS, ["a", "b", "c"], [0.7, 0.71, 1.0]) == [0, 2, 1]


def test_where_nothing_is_near_an_output_is_not_repeated():
    assert as_a_set("other words", INPUTS, OUTPUTS, [0.7, 0.71, 0.75]) == [0, 2, 1]


def test_near_examples_keep_their_order():
    assert as_a_set(QUESTION, INPUTS, OUTPUTS, [0.05, 0.06, 0.35]) == [0, 1, 2]


def test_the_question_itself_comes_first():
    assert as_a_set(INPUTS[2], INPUTS, OUTPUTS, [0.1, 0.2, 3.0])[0] == 2


@given(st.lists(st.tuples(st.text("ab "), st.text("xy "), st.floats(0, 4)), max_size=40))
def test_every_candidate_comes_once_and_the_nearest_first(candidates):
    inputs, outputs, distances = ([each[part] for each in candidates] for part in range(3))
    order = as_a_set("a b c", inputs, outputs, distances)
    assert sorted(order) == list(range(len(candidates)))
    assert not order or distances[order[0]] == min(distances)
