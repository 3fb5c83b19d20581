"""The selection benchmark's structure labels and scores."""

import pytest

from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.measures import auroc, contest
from benchmarks.selection.tasks import load_task, operators, type_and_relations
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


def test_auroc_counts_the_pairs_in_order_and_half_of_the_ties():
    assert auroc([3, 2], [2, 1]) == 87.5


def test_the_benchmark_runs_through_the_real_selectors():
    task = load_task("GeoQuery", shared_path("data"))
    hits = contest(task.pool[:150], task.reported[:50], CachedEncoder())
    first = {name: each[:, 0].mean() for name, each in hits.items()}
    assert first["KNN"] + 10 < min(first["Tuned"], first["Tuned, on Embeddings"])
