"""The selector that learns, on a pool in memory."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_icat import FTDExampleSelector, KNNExampleSelector, TunedExampleSelector
from langchain_icat.store.vector_index import VectorIndex
from tests.store.support import WordEncoder, requests

POOL, UNSEEN = requests(200), requests(40, seed=1)


def tuned(examples=POOL, **options):
    return TunedExampleSelector.from_examples(examples, encoder=WordEncoder(), **options)


def same_form(selector):
    return np.mean(
        [
            chosen["metadata"]["verb"] == asked["metadata"]["verb"]
            for asked in UNSEEN
            for chosen in selector.select_examples({"question": asked["question"]})
        ]
    )


@pytest.fixture(scope="module")
def learned():
    return tuned()


def test_it_learns_what_decides_the_output_and_the_report_says_so(learned):
    fixed = [same_form(kind(learned.store)) for kind in (FTDExampleSelector, KNNExampleSelector)]
    assert same_form(learned) > max(fixed) + 0.2
    assert learned.report.winner == "tuned"
    assert all(name in str(learned.report) for name in ("Tuned", "FTD", "KNN", "BM25"))


def test_tuning_repeats_whatever_the_order_of_the_pool(learned):
    again = tuned(POOL[::-1])
    assert again.report == learned.report
    for asked in UNSEEN:
        assert again.select_with_scores(asked) == learned.select_with_scores(asked)


def test_metadata_teaches_nothing_unless_it_is_named(learned):
    plain = tuned([{"question": e["question"], "answer": e["answer"]} for e in POOL])
    assert plain.report.scores["tuned"].mean == pytest.approx(learned.report.scores["tuned"].mean)
    bare = [{"question": e["question"], "metadata": e["metadata"]} for e in POOL]
    with pytest.warns(UserWarning, match=r"\['question', 'metadata'\].*output_keys"):
        assert tuned(bare).report.winner == "ftd"
    assert same_form(tuned(bare, output_keys=["metadata.verb"])) > 0.9


def test_an_output_key_that_no_example_has_is_named():
    with pytest.raises(ValueError, match=r"'sql'.*\['question', 'answer', 'metadata'\]"):
        tuned(output_keys=["answer", "sql"])


def test_later_examples_are_selectable_at_once_and_deleted_ones_are_not():
    selector = tuned()
    report = selector.report
    correction = {"question": "please count the rows", "answer": "VACUUM"}
    new_id = selector.add_example(correction)
    first = selector.select_with_scores("Please count the rows")[0]
    assert (first.id, *first) == (new_id, correction, 0)
    selector.store.delete([new_id])
    assert correction not in selector.select_examples(correction)
    assert selector.report is report


def test_k_may_pass_the_candidates_and_the_pool(learned):
    assert len({each.id for each in learned.select_with_scores("count", k=1000)}) == len(POOL)


@pytest.mark.parametrize(
    "pool",
    [POOL[:8], [{**e, "answer": "yes"} for e in POOL], [{"question": e["question"]} for e in POOL]],
    ids=["few", "alike", "missing"],
)
def test_a_pool_that_teaches_nothing_falls_back_and_says_so_once(pool):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        selector = tuned(pool)
        chosen = [selector.select_examples(asked) for asked in UNSEEN[:3]]
    assert [str(each.message) for each in caught] == [selector.report.reason]
    kind = {"ftd": FTDExampleSelector, "knn": KNNExampleSelector}[selector.report.winner]
    assert chosen == [kind(selector.store).select_examples(asked) for asked in UNSEEN[:3]]


@pytest.mark.parametrize("method", ["knn", "bm25"])
def test_any_fixed_distance_can_be_the_fallback(method, monkeypatch):
    monkeypatch.setattr("langchain_icat.tuning.result.Tuning.method", method)
    with pytest.warns(UserWarning):
        selector = tuned(POOL[:8], k=3, filter={"metadata.tenant": "a"})
    chosen = selector.select_with_scores(POOL[1])
    assert chosen[0].example == POOL[1]
    assert [each.distance for each in chosen] == sorted(each.distance for each in chosen)
    assert {each.example["metadata"]["tenant"] for each in chosen} == {"a"}
    by_knn = KNNExampleSelector(selector.store, k=3, filter=selector.filter).select_with_scores(
        POOL[1]
    )
    is_knn = [e.distance for e in chosen] == pytest.approx([e.distance for e in by_knn], abs=1e-5)
    assert is_knn == (method == "knn")


@given(st.integers(0, 2**32), st.lists(st.integers(1, 3000), min_size=1, max_size=4))
def test_the_index_finds_what_brute_force_does_after_any_changes(seed, sizes):
    draw = np.random.default_rng(seed)
    batches = [draw.integers(-3, 4, (size, 6)).astype(np.float32) for size in sizes]
    rows = np.concatenate(batches)
    gone = np.flatnonzero(draw.random(len(rows)) < 0.3)[1:]
    index, rows = VectorIndex(None).extended(batches).without(gone), np.delete(rows, gone, axis=0)
    query, allowed = draw.normal(size=6).astype(np.float32), draw.random(len(rows)) < 0.5
    positions, distances = index.nearest(query, 5, allowed)
    exact = np.square(rows - query, dtype=np.float64).sum(axis=1)
    assert allowed[positions].all()
    assert distances.tolist() == exact[positions].tolist()
    assert sorted(distances)[:5] == sorted(exact[allowed])[:5]
