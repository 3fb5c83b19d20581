import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from langchain_icat.evaluation.statistics import compare_methods, interval


@given(st.integers(0, 500), st.integers(0, 500))
def test_the_interval_is_wilsons(right, wrong):
    if count := right + wrong:
        expected = binomtest(right, count).proportion_ci(method="wilson")
        assert interval(right / count, count) == pytest.approx(list(expected), abs=1e-9)


def test_a_small_lead_is_said_to_be_possibly_chance():
    [pair] = compare_methods({"a": [False] * 3, "b": [True] * 3})
    assert pair["verdict"] == "b leads a by 3 questions, which could be chance (p = 0.25)."


def test_many_pairs_need_stronger_evidence():
    two = {"a": [True] * 6, "b": [False] * 6}
    assert not compare_methods(two)[0]["could_be_chance"]
    assert compare_methods({**two, "c": two["a"]})[0]["could_be_chance"]
