"""The selection benchmark's structure labels, scores and intervals."""

import numpy as np
import pytest
from scipy.linalg import sqrtm

from benchmarks.selection.scores import best_shares, estimate, shares
from benchmarks.selection.tasks import load_tasks, operators, step_count, type_and_relations
from benchmarks.selection.variants import mask_both, shrunk_distance
from langchain_icat import RandomExampleSelector
from tests.shared_files import shared_path


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"answer": "Half is 8/2 = <<8/2=4>>4. In all <<4+8+1=13>>13.\n#### 13"}, "+/"),
        ({"answer": "A two-day trip costs $3/day: <<2*3=6>>6"}, "*"),
        ({"answer": "<<-20+10=-10>> and <<3*-2=-6>>"}, "*+"),
        ({"answer": "2 + 2 = 4, with no calculator mark"}, ""),
        ({"Equation": "( ( 7.0 - 2.0 ) * 3.0 )"}, "*-"),
        ({"lEquations": ["X=((3.0+4.0)-5.0)"]}, "+-"),
    ],
)
def test_operators_come_from_the_calculations_alone(record, expected):
    assert operators(record) == expected


def test_relations_keep_their_order_and_drop_their_entities():
    record = {"type": "inference", "evidences": [["A", "mother", "B"], ["B", "father", "C"]]}
    assert type_and_relations(record) == "inference: mother, father"


def test_steps_are_counted():
    assert step_count({"decomposition": ["Who?", "Where was #1 born?"]}) == "2"


def test_a_share_counts_matches_among_six_places():
    pool = dict(zip("abcdef", "++---*", strict=True))
    selector = RandomExampleSelector.from_examples([{"question": text} for text in pool])
    assert shares(selector, pool, {"x": "+", "y": "-", "z": "/"}).tolist() == [2 / 6, 3 / 6, 0]


def test_the_best_share_is_limited_by_the_pool():
    pool = dict(zip("abcdefghij", "+++++++---", strict=True))
    assert best_shares(pool, {"x": "+", "y": "-", "z": "/"}).tolist() == [1, 0.5, 0]


def test_the_interval_of_a_fair_coin():
    # 1.96 × √(0.25 / 400) is 4.9 points.
    assert estimate([0, 1] * 200) == pytest.approx((50, 45.1, 54.9), abs=0.3)


def test_a_steady_lead_has_no_spread_when_paired():
    behind = np.array([0, 0.5] * 10)
    assert estimate((behind + 0.25) - behind) == (25, 25, 25)


def test_masking_spares_the_first_word_of_a_sentence():
    assert mask_both("Did Ada King pay 1,200.50? Who did?") == "Did X pay N? Who did?"


@pytest.mark.parametrize("width", [5, 20])
def test_the_shrunk_distance_follows_the_full_formula(width):
    a, b = np.split(np.random.default_rng(0).normal(size=(9, width)), [4])
    one, two = (
        0.7 * cov + 0.3 * np.trace(cov) / width * np.eye(width) for cov in map(np.cov, (a.T, b.T))
    )
    expected = np.linalg.norm(a.mean(0) - b.mean(0)) + np.trace(one + two - 2 * sqrtm(one @ two))
    assert shrunk_distance(a, b, 0.3) == pytest.approx(expected)


def test_pool_tuning_and_reported_questions_are_apart():
    for task in load_tasks(shared_path("data")):
        assert (len(task.tuning), len(task.reported)) == (300, 500)
        assert len(task.pool | task.tuning | task.reported) == len(task.pool) + 800
