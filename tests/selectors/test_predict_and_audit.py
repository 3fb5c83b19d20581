"""Answers from the pool alone, and what is wrong in it."""

import csv
import random
from enum import Enum

import numpy as np
import pytest

from langchain_icat import TunedExampleSelector, load_examples
from tests.selectors.support import labelled, tuned
from tests.shared_files import shared_path
from tests.store.support import requests


@pytest.fixture(scope="module")
def selector():
    return tuned(labelled(20))


async def test_a_prediction_has_its_chances_in_order(selector):
    sure, torn = selector.predict("keya keya wa"), await selector.apredict({"input": "keya keyb"})
    assert (sure.output, sure.alternatives[0]) == ("a", ("a", sure.confidence))
    assert sure.confidence > 0.9 > torn.confidence
    assert {output for output, _ in torn.alternatives[:2]} == {"a", "b"}
    chances = [chance for _, chance in torn.alternatives]
    assert chances == sorted(chances, reverse=True)
    assert selector.predict("nothing of the kind").familiarity < sure.familiarity - 0.2
    assert selector.predict("keya keya", filter={"answer": {"$ne": "a"}}).output != "a"


def test_real_messages_get_confidences_that_hold():
    pool = load_examples(shared_path("data/hint3/sofmattress_train.csv"))
    with shared_path("data/hint3/sofmattress_test.csv").open(encoding="utf-8") as file:
        asked = list(csv.DictReader(file))
    selector = TunedExampleSelector.from_examples(pool)
    guesses = [(selector.predict(row["sentence"]), row["label"]) for row in asked]
    inside = [(guess, label) for guess, label in guesses if label != "NO_NODES_DETECTED"]
    sure = [guess.output == label for guess, label in inside if guess.confidence >= 0.9]
    assert len(sure) >= 0.55 * len(inside) and np.mean(sure) >= 0.96
    outside = [guess.familiarity for guess, label in guesses if label == "NO_NODES_DETECTED"]
    assert np.mean([g.familiarity > other for g, _ in inside for other in outside]) >= 0.9


class Colour(Enum):
    RED, BLUE = "a", "b"


@pytest.mark.parametrize("spell", [ord, Colour, lambda label: {"intent": label, "urgent": False}])
def test_an_output_comes_as_the_pool_holds_it(spell):
    assert tuned(labelled(12, labels="ab", spell=spell)).predict("keyb keyb").output == spell("b")


def test_several_outputs_come_together():
    pool = [{**e, "team": e["answer"] * 2} for e in labelled(12, labels="ab")]
    guess = tuned(pool, output_keys=["answer", "team"]).predict("keyb keyb")
    assert guess.output == {"answer": "b", "team": "bb"}


def test_a_query_is_given_only_for_the_very_same_question():
    pool = requests(60)
    copies = [{**example, "id": n} for example in pool for n in range(3)]
    selector, (question, query, _) = tuned(copies), pool[0].values()
    same, near = (
        selector.predict(f" {question.upper()}".lower()),
        selector.predict(f"{question} waa"),
    )
    assert (same.output, same.confidence) == (query, 1)
    assert (near.output, near.confidence, near.alternatives) == (None, 0, [])
    assert near.familiarity > 0.7
    selector.add_example({"question": question, "answer": "VACUUM"})
    assert selector.predict(question).output == "VACUUM"
    assert selector.predict(question).confidence < 0.9


def test_the_same_question_about_another_table_gets_no_answer():
    selector = tuned([{"question": "how many", "context": "a | 3", "answer": "3"}])
    assert selector.predict({"question": "how many", "context": "a | 3"}).output == "3"
    assert selector.predict({"question": "how many", "context": "a | 4"}).output is None


def test_a_label_that_is_added_later_is_predicted_at_once():
    selector = tuned(labelled(20))
    selector.store.add_examples(labelled(3, labels="z", noise=1))
    assert selector.predict("keyz").output == "z"
    selector.store.delete(filter={"answer": {"$in": ["z", "a"]}})
    assert selector.predict("keyz keya").output not in ("z", "a")


def test_too_little_to_go_on_gets_a_plain_result(selector):
    for guess in (tuned([]).predict("hello"), selector.predict("  \n")):
        assert (guess.output, guess.confidence, guess.familiarity) == (None, 0, 0)
    alone = tuned(labelled(4, labels="a")).predict("keya")
    assert alone.output == "a" and alone.confidence < 0.9
    assert tuned([]).audit() == tuned(labelled(30, labels="a")).audit(["  "]) == []
    assert [finding.kind for finding in tuned([]).audit(["hello"])] == ["uncovered"]


def test_a_clean_pool_has_no_findings():
    assert str(tuned(labelled(20, noise=2)).audit()) == "The audit found nothing wrong."


@pytest.mark.parametrize("anchors", [2500, 150])
def test_wrong_labels_are_suspects_with_the_right_one_suggested(anchors, monkeypatch):
    monkeypatch.setattr("langchain_icat.selectors.audit.AUDIT_ANCHORS", anchors)
    pool = labelled(40)
    wrong = random.Random(0).sample(range(len(pool)), 10)
    selector = tuned(
        {**e, "answer": pool[n - 1]["answer"]} if n in wrong else e for n, e in enumerate(pool)
    )
    ids = selector.store.ids()
    suspects = [(*f.ids, f.suggestion) for f in selector.audit() if f.kind == "suspect"]
    assert set(suspects[:10]) == {(ids[n], pool[n]["answer"]) for n in wrong}


def test_each_other_kind_is_found_the_gravest_first():
    pool = labelled(20)
    split = [{**e, "answer": "gh"[n % 2]} for n, e in enumerate(labelled(40, labels="g"))]
    extra = [
        {**pool[0], "id": 1},
        {"question": "only \x1b[31m here", "answer": "thin"},
        {"question": "twice told", "answer": "a"},
        {"question": "Twice  told", "answer": "b"},
    ]
    selector = tuned(pool + split + extra)
    ids, findings = selector.store.ids(), selector.audit()
    first = {f.kind: f for f in reversed(findings) if f.kind != "suspect"}
    assert [*first][::-1] == ["conflict", "confused", "thin", "duplicate"]
    assert (first["conflict"].ids, first["conflict"].suggestion) == (ids[-2:], "b")
    assert {e["answer"] for e in selector.store.get_examples(first["confused"].ids)} == {"g", "h"}
    assert (first["thin"].ids, first["duplicate"].ids) == ([ids[-3]], [ids[0], ids[-4]])
    assert "\x1b" not in str(findings) and "'thin' has only 1 example." in str(findings)


def test_questions_that_no_example_covers_are_grouped():
    pool = [("Where is my parcel?", "delivery"), ("I forgot my password.", "login")]
    jobs = ["Are you hiring?", "Do you have any open jobs?", "Can I apply for a job with you?"]
    asked = ["Has my parcel been sent?", "Is this cake vegan?", *jobs]
    findings = TunedExampleSelector.from_examples(pool).audit(asked)
    assert [sorted(each.questions) for each in findings] == [sorted(jobs), ["Is this cake vegan?"]]
    assert findings[0].suggestion in jobs


def test_a_query_that_paraphrases_share_is_still_no_label():
    pool = labelled(10, spell="SELECT name FROM users WHERE city = '{}'".format)
    assert tuned(pool).predict("keya not").output is None


def test_a_long_question_is_not_the_same_as_its_first_sentence():
    selector = tuned([("count the orders.", "SELECT COUNT(*) FROM orders")])
    assert selector.predict("count the orders. " + "only those from paris. " * 40).output is None


def test_a_correction_decides_for_paraphrases_too():
    pool = labelled(12, noise=1)
    selector = tuned(pool)
    selector.store.add_examples({**e, "answer": "new"} for e in pool if e["answer"] == "a")
    assert selector.predict("keya keya").output == "new"


def test_labels_that_the_inputs_do_not_tell_get_no_answer_and_untried_ones_are_never_sure():
    draw = random.Random(0)
    pool = [{**e, "answer": draw.choice(["yes", "no"])} for e in labelled(40)]
    assert tuned(pool).predict("keya waa").output is None
    untried = tuned([])
    untried.store.add_examples(labelled(20, noise=1))
    assert 0.5 < untried.predict("keya keya").confidence < 0.9


@pytest.mark.filterwarnings("ignore:No output was found")
def test_an_audit_that_cannot_tell_the_output_raises():
    with pytest.raises(ValueError, match=r"\['question', 'team', 'action'\].*output_keys"):
        tuned([{"question": "why", "team": "a", "action": "b"}]).audit()
