"""The selector that learns, on a pool in memory."""

import json
import random
import warnings
from collections import Counter
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_icat import KNNExampleSelector, TunedExampleSelector, create_few_shot_prompt
from tests.selectors.support import labelled, tuned, words_of
from tests.store.support import WordEncoder, requests

POOL, UNSEEN = requests(200), requests(40, seed=1)


def right(selector, unseen, key=lambda example: example.get("answer")):
    """Return how often the first example is right, and how often any is."""
    chosen = (selector.select_examples({"question": asked["question"]}) for asked in unseen)
    marks = [[key(e) == key(asked) for e in six] for six, asked in zip(chosen, unseen, strict=True)]
    return np.mean([[each[0], any(each)] for each in marks], axis=0)


def verb(example):
    return example["metadata"]["verb"]


def knn(selector):
    return KNNExampleSelector(selector.store)


@pytest.fixture(scope="module")
def learned():
    return tuned(POOL)


def test_it_learns_what_decides_the_form_of_an_output(learned):
    assert right(learned, UNSEEN, verb)[0] > max(0.9, right(knn(learned), UNSEEN, verb)[0] + 0.15)
    assert learned.report.winner == "tuned"
    assert "nearest in form" in str(learned.report)


@pytest.mark.parametrize("spell", [str, lambda label: json.dumps({"intent": label, "ok": True})])
def test_it_learns_labels_and_the_report_holds_on_unseen_questions(spell):
    pool, unseen = labelled(50, spell=spell), labelled(40, seed=1, spell=spell)
    selector = tuned(pool)
    ours, theirs = 100 * right(selector, unseen), 100 * right(knn(selector), unseen)
    assert ours[0] > theirs[0] + 10 and ours[1] > theirs[1] - 2
    assert selector.report.scores["tuned"] == pytest.approx(ours, abs=10)
    assert selector.report.scores["knn"] == pytest.approx(theirs, abs=10)


def test_a_sure_question_gets_one_label_and_a_doubtful_one_the_rivals():
    selector = tuned(labelled(20))
    for asked, expected in [("keya keya wa", {"a"}), ("keya keyb", {"a", "b"})]:
        assert {e["answer"] for e in selector.select_examples({"question": asked})} == expected


def test_labels_and_queries_in_one_pool_need_no_setting():
    selector = tuned(POOL + labelled(20) + [{"question": "no output here"}])
    unseen = labelled(10, seed=1)
    assert right(selector, unseen)[0] > right(knn(selector), unseen)[0] + 0.1
    assert right(selector, UNSEEN, lambda e: e.get("answer", "")[:8])[0] > 0.8
    assert selector.select_examples({"question": "output here"})[0] == {
        "question": "no output here"
    }


def test_labels_that_are_made_of_parts_teach_each_other():
    def calls(size, seed):
        draw, examples = random.Random(seed), []
        for _ in range(size):
            slots = sorted(draw.sample("abcdefg", draw.randint(2, 3)))
            text = " ".join([*(f"key{slot}" for slot in slots), *words_of(draw, 4)])
            examples.append({"question": text, "answer": f"book({', '.join(slots)})"})
        return examples

    assert right(tuned(calls(250, 0)), calls(60, 1))[0] > 0.85


@pytest.mark.parametrize("how", ["rare", "later", "without outputs"])
def test_what_it_has_not_learned_it_finds_as_knn_does(how):
    others = labelled(2 if how == "rare" else 12, labels="wxyz", noise=2)
    if how == "without outputs":
        others = [{"question": e["question"], "id": e["answer"]} for e in others]
    selector = tuned(labelled(30) + ([] if how == "later" else others))
    selector.store.add_examples(others)
    unseen, name = (
        labelled(10, seed=1, labels="wxyz", noise=2),
        lambda e: e.get("id") or e["answer"],
    )
    assert selector.report.winner == "tuned"
    assert (right(selector, unseen, name) >= right(knn(selector), unseen, name)).all()
    assert bool(selector.report.rare_scores) == (how == "rare")


@pytest.mark.parametrize(
    "pool",
    [
        POOL[:8],
        [{**e, "answer": "yes"} for e in POOL],
        [{**e, "answer": "ab"[n % 3 == 0]} for n, e in enumerate(POOL)],
        [{**e, "answer": " ".join(words_of(random.Random(n), 9))} for n, e in enumerate(POOL)],
    ],
    ids=["few", "alike", "random labels", "unrelated"],
)
def test_a_pool_that_teaches_nothing_selects_as_knn_with_no_warning(pool):
    with warnings.catch_warnings(action="error"):
        selector = tuned(pool)
        for asked in UNSEEN[:5]:
            assert selector.select_with_scores(asked) == knn(selector).select_with_scores(asked)
    assert selector.report.winner == "knn" and "KNN selects" in str(selector.report)


def test_two_examples_are_told_apart_by_their_meaning():
    pool = [("thanks", "You are welcome"), ("I was charged twice and need a refund", "Sorry")]
    assert (
        TunedExampleSelector.from_examples(pool).select_with_scores("refund")[0][0]["answer"]
        == "Sorry"
    )


def test_a_distance_means_the_same_before_and_after_tuning(learned):
    asked = UNSEEN[0]["question"]
    by_cosine = {each.id: each.distance for each in knn(learned).select_with_scores(asked, k=999)}
    assert {e.id: e.distance for e in learned.select_with_scores(asked, k=999)} == by_cosine
    assert len(by_cosine) == len(POOL)


def test_the_report_says_whether_its_pool_has_changed():
    selector = tuned(POOL)
    before = selector.report
    assert (before.examples, before.changed) == (len(POOL), False)
    selector.store.add_examples(UNSEEN)
    selector.store.delete(selector.store.ids()[:3])
    stale = selector.report
    assert (stale.pool, stale.added, stale.deleted) == (before.pool, 40, 3)
    assert "40 added and 3 deleted" in str(stale)
    assert json.loads(json.dumps(stale.as_dict()))["changed"]
    assert selector.tune().pool != before.pool and not selector.report.changed


def test_twins_are_held_out_together():
    draw = random.Random(0)
    firsts = [
        {"question": " ".join(words_of(draw, 8)), "answer": draw.choice("abcd")} for _ in range(80)
    ]
    twins = [{**e, "question": " ".join(reversed(e["question"].split()))} for e in firsts]
    report = tuned(firsts + twins).report
    assert report.held_out == 80
    assert max(score.first for score in report.scores.values()) < 45


def test_tuning_repeats_whatever_the_order_of_the_pool(learned):
    again = tuned(POOL[::-1])
    assert again.report == learned.report
    for asked in UNSEEN[:10]:
        assert again.select_with_scores(asked) == learned.select_with_scores(asked)


def test_building_encodes_each_text_once_and_the_tuning_keeps_no_word():
    class Counting(WordEncoder):
        texts = Counter()  # noqa: RUF012

        def encode(self, texts):
            self.texts.update(texts)
            return super().encode(texts)

    pool = POOL + labelled(10, spell="label-{}".format)
    selector = TunedExampleSelector.from_examples(pool, encoder=Counting())
    assert Counting.texts == Counter({e["question"] for e in pool})
    stored = selector.store.saved_tuning().tuning.to_bytes().lower()
    assert [w for w in (b"rename", b"returning", b"keya", b"label-a") if w in stored] == []


def test_named_outputs_are_learned_and_shown():
    pool = [{"question": e["question"], "answer": "3 rows", "sql": e["answer"]} for e in POOL]
    selector = tuned(pool, output_keys=["sql"], k=1)
    text = create_few_shot_prompt(selector).format(question="waa wba wca remove wda wea wfa")
    assert "DELETE FROM" in text and "3 rows" not in text
    with pytest.raises(ValueError, match=r"'query'.*\['question', 'answer', 'sql'\]"):
        tuned(pool, output_keys=["sql", "query"])


def test_metadata_teaches_nothing_unless_it_is_named():
    bare = [{"question": e["question"], "metadata": e["metadata"]} for e in POOL]
    with pytest.warns(UserWarning, match=r"\['question', 'metadata'\].*output_keys"):
        assert tuned(bare).report.winner == "knn"
    assert right(tuned(bare, output_keys=["metadata.verb"]), UNSEEN, verb)[0] > 0.9


texts = st.lists(st.sampled_from([*"abcdefgh", "é", "1", "?", "東"]), min_size=1, max_size=4).map(
    " ".join
)
outputs = st.sampled_from(["x", "y", "z", "", 0, None]) | texts.map("SELECT ({})".format)


@settings(max_examples=40)
@given(st.lists(st.tuples(texts, outputs), max_size=60), st.integers(0, 3), texts)
@pytest.mark.filterwarnings("ignore:No output was found", "error::RuntimeWarning")
def test_any_pool_is_selected_from_predicted_from_and_audited(pairs, repeats, asked):
    selector = tuned(pairs + labelled(3 * repeats, labels="ab"))
    chosen = selector.select_with_scores(asked, k=999)
    assert {e.id for e in chosen} == {e.id for e in knn(selector).select_with_scores(asked, k=999)}
    guess = selector.predict(asked)
    assert 0 <= guess.familiarity <= 1 and sum(p for _, p in guess.alternatives) <= 1 + 1e-5
    known = set(selector.store.ids())
    assert all(known.issuperset(finding.ids) for finding in selector.audit([asked]))


@pytest.mark.parametrize(
    "shape",
    [
        lambda label, text: {
            "answer": json.dumps({"name": f"do_{label}", "args": {"query": text}})
        },
        lambda label, text: {"reasoning": f"It says '{text}'. That settles it.", "answer": label},
        lambda label, text: {"answer": f"Please see our help page about topic {label} for more."},
    ],
    ids=["call", "reasoning", "sentence"],
)
def test_rare_outputs_of_any_shape_are_found_as_knn_finds_them(shape):
    pool = labelled(16, noise=2) + labelled(2, labels="mnopqrstuvwxyz", noise=2)
    selector = tuned({**e, "id": e["answer"], **shape(e["answer"], e["question"])} for e in pool)
    unseen = [
        {**e, "id": e["answer"]} for e in labelled(4, seed=1, labels="mnopqrstuvwxyz", noise=2)
    ]
    ours, theirs = (right(each, unseen, itemgetter("id"))[0] for each in (selector, knn(selector)))
    assert ours >= theirs and selector.report.rare_scores


@pytest.mark.parametrize("conclude", [lambda draw: draw.choice(["yes", "no"]), lambda draw: "Done"])
def test_reasoning_is_learned_where_its_conclusion_tells_nothing(conclude):
    draw = random.Random(0)
    selector = tuned({**e, "reasoning": e["answer"], "answer": conclude(draw)} for e in POOL)
    assert right(selector, UNSEEN, verb)[0] > 0.9
    assert selector.predict(UNSEEN[0]["question"]).output is None


def test_the_examples_of_a_label_stand_together():
    chosen = tuned(labelled(20)).select_examples({"question": "keya keyb"})
    labels = [example["answer"] for example in chosen]
    assert labels == sorted(labels, key=labels.index) and len(set(labels)) > 1
