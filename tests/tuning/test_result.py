"""A tuning's vectors, its report and its stored form."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_icat.tuning.comparison import estimate
from langchain_icat.tuning.learning import tune
from langchain_icat.tuning.reading import condensed
from langchain_icat.tuning.regression import _RIDGE, _ridge
from langchain_icat.tuning.result import Tuning
from tests.tuning.support import encode, pool

INPUTS, OUTPUTS = pool(60)


@pytest.fixture(scope="module")
def tuning():
    return tune(INPUTS, OUTPUTS, encode)


@pytest.fixture(scope="module")
def stored(tuning):
    return tuning.to_bytes()


def test_the_regression_is_least_squares_with_a_penalty():
    draw = np.random.default_rng(0)
    features, targets = draw.normal(1, size=(30, 50)), draw.normal(1, size=(30, 4))
    centred = features - features.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(50), centred.T @ targets)
    assert features.T @ _ridge(features @ features.T, targets) == pytest.approx(expected)


def test_a_vector_does_not_depend_on_its_batch(tuning):
    together = tuning.vectors(INPUTS, encode(INPUTS), OUTPUTS)
    alone = tuning.vectors(INPUTS[7:8], encode(INPUTS[7:8]), OUTPUTS[7:8])
    assert together.dtype == np.float32
    assert np.array_equal(alone[0], together[7])
    assert tuning.vectors([], []).shape == (0, together.shape[1])


@given(text=st.text(), output=st.text())
def test_any_text_lies_on_the_unit_sphere(tuning, text, output):
    [vector] = tuning.vectors([text], encode([text]), [output])
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_condensed_tokens_give_the_same_vectors(tuning):
    short = tuning.vectors(INPUTS, list(map(condensed, encode(INPUTS))))
    assert short == pytest.approx(tuning.vectors(INPUTS, encode(INPUTS)), abs=1e-5)


def test_a_wide_encoder_gives_short_vectors():
    def wide(texts):
        return [np.tile(tokens, 50) for tokens in encode(texts)]

    assert tune(INPUTS, OUTPUTS, wide).vectors(["count"], wide(["count"])).shape[1] <= 320


def test_another_encoder_is_refused(tuning):
    with pytest.raises(ValueError, match=r"gives 24 numbers.*made with 48"):
        tuning.vectors(["count"], [encode(["count"])[0][:, :1]])


def test_the_report_is_a_table_and_json(tuning):
    report = tuning.report
    rows = {line.split()[0]: line for line in str(report).splitlines() if line}
    for name, score in zip(["Tuned", "FTD", "KNN", "BM25"], report.scores.values(), strict=True):
        assert all(f"{value:.1f}" in rows[name] for value in score)
        assert ("in use" in rows[name]) == (name == "Tuned")
    assert repr(report) == str(report)
    assert (
        json.loads(json.dumps(report.as_dict()))["scores"]["knn"]["low"] == report.scores["knn"].low
    )


def test_the_interval_is_students():
    # The standard error is 10, and t with one degree of freedom 12.71.
    assert estimate([-100, -80]) == pytest.approx((-90, -217.06, 37.06))


def test_a_stored_tuning_gives_the_very_same_vectors(tuning, stored):
    restored = Tuning.from_bytes(stored)
    assert restored.report == tuning.report
    assert np.array_equal(
        restored.vectors(INPUTS, encode(INPUTS), OUTPUTS),
        tuning.vectors(INPUTS, encode(INPUTS), OUTPUTS),
    )


@given(data=st.data())
def test_damage_anywhere_is_noticed(stored, data):
    place = data.draw(st.integers(0, len(stored) - 1))
    for damaged in (
        stored[:place],
        stored[:place] + bytes([stored[place] ^ 1]) + stored[place + 1 :],
    ):
        with pytest.raises(ValueError, match="Tune again"):
            Tuning.from_bytes(damaged)


def test_using_a_stored_tuning_imports_neither_torch_nor_scipy(stored):
    script = """
import sys, numpy, langchain_icat.tuning.learning
from langchain_icat.tuning.result import Tuning
Tuning.from_bytes(sys.stdin.buffer.read()).vectors(["count"], [numpy.ones((3, 2, 24))], ["x"])
sys.exit(", ".join({"torch", "scipy"} & set(sys.modules)) or 0)
"""
    subprocess.run([sys.executable, "-c", script], input=stored, check=True)


def test_labels_stay_in_order_of_distance_and_other_outputs_make_a_set(tuning):
    labelled = tune(INPUTS, [output.split()[1] for output in OUTPUTS], encode)
    candidates = "a b", ["a", "a c", "b"], ["x", "x", "y"], [0.7, 0.71, 0.72]
    assert Tuning.from_bytes(labelled.to_bytes()).arrange(*candidates) == [0, 1, 2]
    assert Tuning.from_bytes(tuning.to_bytes()).arrange(*candidates) == [0, 2, 1]
