"""The selection benchmark's structure labels, scores and intervals."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.scores import estimate, mean_over_tasks
from benchmarks.selection.tasks import load_task, operators, type_and_relations
from benchmarks.selection_quality import measure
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


def test_the_interval_of_a_fair_coin():
    # 1.96 × √(0.25 / 400) is 4.9 points.
    assert estimate([0, 1] * 200) == pytest.approx((50, 45.1, 54.9), abs=0.3)


def test_a_steady_lead_has_no_spread_when_paired():
    behind = np.array([0, 0.5] * 10)
    assert estimate((behind + 0.25) - behind) == (25, 25, 25)


def test_each_task_weighs_the_same_in_the_mean():
    assert mean_over_tasks([[1] * 300, [0] * 10]) == (50, 50, 50)


def test_the_benchmark_runs_through_the_real_selectors():
    task = load_task("GeoQuery", shared_path("data"))
    small = replace(task, pool=task.pool[:100], reported=task.reported[:30])
    scores, report = measure(small, CachedEncoder())
    means = {name: np.mean(each) for name, each in scores.items()}
    assert report.winner == "tuned"
    assert means["Random"] < means["KNN"] < means["Tuned"] <= means["Best possible"]
