import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_rel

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


def test_a_lead_stands_if_the_errors_are_too_few_to_explain_it():
    [pair] = compare_methods({"a": [1] * 12, "b": [0] * 10 + [None] * 2})
    assert (pair["winner"], pair["p_value"]) == ("a", 2 / 2**10)
    [pair] = compare_methods({"a": [1] * 12, "b": [0] * 5 + [None] * 7})
    assert (pair["winner"], pair["verdict"][:10]) == (None, "No verdict")


@given(st.lists(st.tuples(*[st.sampled_from([0, 0, 0, 1, None])] * 2, st.booleans()), min_size=1))
def test_a_winner_also_wins_whatever_the_errors_hid(rows):
    rows += [(1, 0, True)] * 7
    [pair] = compare_methods({"a": [r[0] for r in rows], "b": [r[1] for r in rows]})
    filled = {n: [r[2] if r[i] is None else r[i] for r in rows] for i, n in enumerate("ab")}
    assert pair["winner"] in (None, compare_methods(filled)[0]["winner"])


@pytest.mark.parametrize("count", [10, 60, 400])
def test_scores_get_a_paired_permutation_test(count):
    random = np.random.default_rng(count)
    a = random.normal(size=count) * 10
    b = a + random.normal(1.5 / count**0.5, size=count)
    [pair] = compare_methods({"a": list(a), "b": list(b)})
    assert pair["p_value"] == pytest.approx(ttest_rel(a, b).pvalue, abs=0.03)
    assert pair["difference_interval"] == pytest.approx(ttest_rel(a, b).confidence_interval())
