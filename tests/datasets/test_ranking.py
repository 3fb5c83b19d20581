import math

import pytest
from scipy.spatial.distance import jensenshannon

from langchain_icat.datasets import EvaluationQuestion, rank_transfer_sets


def divergence(first, second):
    return rank_transfer_sets(first, {"set": second})[0][1]


def test_sets_come_nearest_first():
    ranked = rank_transfer_sets(["a b"], {"apart": ["c"], "half": ["a c"], "same": ["B, a?"]})
    assert [name for name, _ in ranked] == ["same", "half", "apart"]
    assert [value for _, value in ranked] == pytest.approx([0, math.log(2) / 2, math.log(2)])


def test_it_is_the_square_of_scipys_distance_either_way_round():
    first, second = ["a a b", "c a"], ["b b c d"]
    expected = pytest.approx(jensenshannon([3, 1, 1, 0], [0, 2, 1, 1]) ** 2)
    assert divergence(first, second) == expected
    assert divergence(second, first) == expected


@pytest.mark.parametrize(
    "item",
    [
        {"question": "café", "answer": "other", "context": "words"},
        {"input": "café", "output": "other"},
        {"text": "café", "id": 1},
        EvaluationQuestion("café", "other"),
        "cafe\u0301",
    ],
)
def test_only_the_question_counts(item):
    assert divergence(iter([item]), ["café"]) == 0


@pytest.mark.parametrize(
    ("examples", "error", "cause"),
    [
        ("gsm8k", TypeError, "load_examples turns a name"),
        ([7], TypeError, "not int"),
        ([], ValueError, "no words in the set 'set'"),
        ([{"a": "x", "b": "y"}], ValueError, "which text to compare"),
    ],
)
def test_what_cannot_be_compared_is_named(examples, error, cause):
    with pytest.raises(error, match=cause):
        divergence(["a"], examples)
