"""What tuning learns, when it falls back, and what it leaves alone."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_icat.tuning import sample
from langchain_icat.tuning.learning import FEWEST_EXAMPLES, tune
from langchain_icat.tuning.regression import fit_space
from langchain_icat.tuning.report import TuningReport
from langchain_icat.tuning.result import Tuning
from tests.tuning.support import QUERIES, WORDS, encode, nearest, nonsense, pool

LABELS = {
    "queries": QUERIES,
    "names": dict(zip(QUERIES, ["card_lost", "card_found", "top_up", "refund"], strict=True)),
    "numbers": dict(zip(QUERIES, "0123", strict=True)),
    "numbers in JSON": {verb: f'{{{{\n  "label": {n}\n}}}}' for n, verb in enumerate(QUERIES)},
    "Chinese": dict(zip(QUERIES, ["退款", "密码", "物流", "发票"], strict=True)),
    "after long reasoning": {verb: "Let me think. " * 200 + verb.upper()[::-1] for verb in QUERIES},
}


@pytest.mark.parametrize("kind", LABELS)
def test_it_learns_the_word_that_decides_the_output(kind):
    inputs, outputs = pool(80, outputs=LABELS[kind])
    tuning = tune(inputs, outputs, encode)
    tuned, *fixed = tuning.report.scores.values()
    assert tuning.method == "tuned"
    assert all(tuned.low > score.high for score in fixed)
    chosen = nearest(tuning, inputs, outputs, pool(40, seed=1)[0])
    assert np.mean(chosen % 4 == np.arange(40)[:, None] % 4) > 0.9


def test_a_rare_label_is_not_chosen_on_a_weak_sign():
    # One in ten is rare, all among those that open with "sort", of which they are the fewer.
    inputs, _ = pool(400)
    outputs = ["rare" if n % 4 == 2 and n % 10 < 3 else "usual" for n in range(400)]
    drawn = sample.draw_sample(list(zip(inputs, outputs, strict=True)), encode, seed=0)
    tuning = Tuning(TuningReport("tuned", "", {}, 400, 0), fit_space(drawn.readings, drawn.forms))
    questions = pool(200, seed=1)[0]
    chosen = np.array(outputs)[nearest(tuning, inputs, outputs, questions)]
    assert np.mean(chosen == "rare") < 0.15


@pytest.mark.parametrize(("kind", "new"), [("numbers", "7"), ("numbers in JSON", '{"label": 7}')])
def test_a_new_label_is_placed_by_its_input_alone(kind, new):
    inputs, outputs = pool(40, outputs=LABELS[kind])
    texts = ["ship my parcel"] * 3
    unlabelled, with_new, with_old = tune(inputs, outputs, encode).vectors(
        texts, encode(texts), ["", new, outputs[0]]
    )
    assert np.array_equal(with_new, unlabelled)
    assert not np.allclose(with_old, unlabelled)


def test_examples_of_a_new_kind_are_found_without_tuning_again():
    inputs, outputs = pool(80)
    tuning = tune(inputs, outputs, encode)
    added = [f"please ship my parcel to {word}" for word in WORDS[100:103]]
    [chosen] = nearest(tuning, inputs + added, outputs + ["post"] * 3, ["ship my parcel"], k=3)
    assert sorted(chosen) == [80, 81, 82]


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [
        ([], [], "at least"),
        (*pool(FEWEST_EXAMPLES - 1), f"has {FEWEST_EXAMPLES - 1}"),
        (*(side * 10 for side in pool(8)), "has 8"),
        (pool(60)[0], [" \n"] * 60, "No example has an output"),
        (pool(60)[0], ["yes"] * 60, "all alike"),
        (pool(60)[0], WORDS[100:160], "unrelated"),
        (pool(60)[0], [str(1000 + 7 * n) for n in range(60)], "all alike"),
        (pool(60)[0], nonsense(60, 8, seed=1), "unrelated"),
        (pool(60)[0], random.Random(0).choices("abc", k=60), "unrelated"),
        (pool(100)[0], random.Random(0).choices("ab", [9, 1], k=100), "unrelated"),
        (["the same question"] * 60, pool(60)[1], "near-duplicates"),
    ],
)
def test_a_pool_that_teaches_nothing_is_left_to_ftd(inputs, outputs, cause):
    tuning = tune(inputs, outputs, encode)
    assert (tuning.method, tuning.report.examples) == ("ftd", len(inputs))
    assert cause in tuning.reason and tuning.reason in str(tuning.report)
    with pytest.raises(ValueError, match="select by ftd"):
        tuning.vectors(["a"], encode(["a"]))


def test_tuning_selects_where_every_method_is_perfect():
    inputs = [f"{verb} {verb}s {verb}ing {word}" for verb in QUERIES for word in WORDS[:10]]
    tuning = tune(inputs, [text.split()[0] for text in inputs], encode)
    assert tuning.report.scores["bm25"].mean == tuning.report.scores["tuned"].mean == 100
    assert tuning.method == "tuned"


def test_the_best_fixed_distance_selects_when_tuning_does_less_well():
    # Each output repeats its input's rare words, which a blind encoder hides from FTD and KNN.
    draw = np.random.default_rng(0)
    inputs = [" ".join(draw.choice(WORDS[:400], 5).tolist()) for _ in range(100)]
    tuning = tune(inputs, inputs, lambda texts: encode(nonsense(len(texts), 5, seed=1)))
    assert tuning.method == "bm25"
    assert "less well than BM25" in tuning.reason


@pytest.mark.parametrize(
    "copy", [str.upper, "{}?".format, "please {}".format, lambda text: text.rpartition(" ")[0]]
)
def test_near_duplicates_do_not_leak_across_the_split(copy):
    inputs, outputs = nonsense(50, 9, seed=0), nonsense(50, 5, seed=1)
    lowered = lambda texts: encode([text.lower() for text in texts])  # noqa: E731
    report = tune(inputs + list(map(copy, inputs)), outputs * 2, lowered).report
    assert report.held_out == 50
    assert max(score.mean for score in report.scores.values()) < 3


def test_examples_without_an_output_are_not_learned_from():
    inputs, outputs = pool(40)
    alone = tune(inputs, outputs, encode)
    mixed = tune(inputs + nonsense(30, 4, seed=2), outputs + [""] * 30, encode)
    assert mixed.report.scores == alone.report.scores


def test_the_seed_decides_and_the_order_of_the_pool_does_not():
    inputs, outputs = pool(40)
    first = tune(inputs, outputs, encode)
    assert tune(inputs[::-1], outputs[::-1], encode).to_bytes() == first.to_bytes()
    assert tune(inputs, outputs, encode, seed=1).report.scores != first.report.scores


@pytest.mark.parametrize(("limit", "value"), [("MOST_LEARNED", 50), ("_LEARNED_CHARACTERS", 3800)])
def test_only_a_sample_of_a_large_pool_is_encoded(monkeypatch, limit, value):
    monkeypatch.setattr(sample, limit, value)
    monkeypatch.setattr(sample, "MOST_COMPARED", 40)
    seen = []
    report = tune(*pool(5000), lambda texts: seen.extend(texts) or encode(texts)).report
    assert 40 < len(seen) < 60
    assert (report.winner, report.examples, report.held_out) == ("tuned", 5000, 40)


def test_it_leaves_random_states_and_torch_settings_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    expected, before = tune(*pool(40), encode).to_bytes(), states()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            assert tune(*pool(40), encode).to_bytes() == expected
            assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert states() == before


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(
    st.lists(st.text(max_size=12), min_size=30, max_size=30, unique=True),
    st.lists(st.text(max_size=6), min_size=1, max_size=30),
)
def test_any_text_gives_a_tuning_that_can_be_stored(inputs, outputs):
    tuning = tune(inputs, (outputs * 30)[:30], encode)
    assert np.isfinite(list(tuning.report.scores.values())).all()
    assert Tuning.from_bytes(tuning.to_bytes()).report == tuning.report
