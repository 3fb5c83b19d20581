import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm

from langchain_icat import frechet_term_distance


def oracle(a, b):
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    cov_a, cov_b = (np.cov(t.T) if len(t) > 1 else np.zeros((t.shape[1],) * 2) for t in (a, b))
    with warnings.catch_warnings(action="ignore"):
        root = sqrtm(cov_a @ cov_b).real if cov_a.any() and cov_b.any() else np.zeros_like(cov_a)
    return np.linalg.norm(a.mean(0) - b.mean(0)) + np.trace(cov_a + cov_b - 2 * root)


def test_a_case_worked_by_hand():
    # Means 5 apart, variances 2 and 8 along one axis: 5 + (2 + 8 - 2 * 4).
    a, b = [[-1, 0], [1, 0]], [[1, 4], [5, 4]]
    assert frechet_term_distance(a, b) == pytest.approx(7)
    assert frechet_term_distance(a, b, squared_mean=True) == pytest.approx(27)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(2, 10), st.integers(0, 10**6))
def test_agrees_with_sqrtm_and_is_symmetric(n, m, width, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(n, width)), rng.normal(1, 2, size=(m, width))
    assert frechet_term_distance(a, b) == pytest.approx(oracle(a, b), rel=1e-4)
    assert frechet_term_distance(a, b) == pytest.approx(frechet_term_distance(b, a))


@pytest.mark.parametrize("other", ["why", "go go go go", "What is 3/4 of 12?"])
def test_agrees_with_sqrtm_on_real_tokens(encoder, other):
    a, b = encoder.encode(["Who directed Alien?", other])
    assert frechet_term_distance(a, b) == pytest.approx(oracle(a, b), rel=1e-4)


def test_repeated_vectors_have_no_spread():
    assert frechet_term_distance([[1, 1]] * 5, [[4, 5]]) == pytest.approx(5)


def test_identical_texts_are_at_zero_and_never_below(encoder, starter):
    for tokens in encoder.encode([example["question"] for example in starter[:20]]):
        assert 0 <= frechet_term_distance(tokens, tokens) < 1e-9


@pytest.mark.parametrize(
    ("a", "message"),
    [(np.zeros((0, 2)), "shape"), ([1, 2], "shape"), ([[np.nan, 1]], "NaN"), ([[1, 2, 3]], "same")],
)
def test_bad_arrays_are_named(a, message):
    with pytest.raises(ValueError, match=message):
        frechet_term_distance(a, [[1, 2]])
