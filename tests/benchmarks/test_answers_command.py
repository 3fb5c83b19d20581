"""The answer benchmark's prompts, tables and command."""

import json

import pytest

from benchmarks.answers.__main__ import main, table
from benchmarks.answers.prompts import output, prompt
from benchmarks.answers.runner import Reply, Runner
from benchmarks.selection.tasks import load_task
from langchain_icat.evaluation.statistics import compare_methods
from tests.shared_files import shared_path


def test_the_nearest_example_comes_last():
    examples = [{"question": "near", "answer": "1"}, {"question": "far", "answer": "2"}]
    assert prompt(examples, "new") == "Q: far\nA: 2\n\nQ: near\nA: 1\n\nQ: new\nA:"


def test_a_decomposition_asks_for_its_questions_and_its_end_but_gives_its_answers():
    reasoning = "[Question 1]: Who?\n[Answer 1]: Ada\n[Question 2]: When?\n[Answer 2]: 1815"
    parts = output({"reasoning": reasoning, "answer": "1815"})
    assert (parts[::2], parts[1::2]) == ([" Who?", "When?", "\n"], [" Ada\n", " 1815\n"])


def test_a_lead_is_shown_for_the_later_method():
    comparisons = compare_methods({"KNN": [0] * 9 + [1], "Tuned": [1] * 9 + [0]})
    *_, row = table("Task", {"n": 10, "methods": {}, "comparisons": comparisons}).splitlines()
    assert " ".join(row.split()) == "Tuned minus KNN 80.0 (27.8 to 100.0) won 9, lost 1, p = 0.021"


def test_geoquery_is_scored_by_rows_and_reported_by_compare(tmp_path, monkeypatch, capsys):
    data = shared_path("data")
    first, second, third = load_task("GeoQuery", data).reported[:3]
    written = {
        first.question: f" SELECT * FROM ({first.answer})",
        second.question: f" {first.answer}",
        third.question: " DROP TABLE city",
    }

    def generate(self, prompts, limit, stop):
        return [Reply(written[text.splitlines()[-2][3:]], False) for text in prompts]

    monkeypatch.setattr(Runner, "generate", generate)
    files = [f"--out={tmp_path}"]
    command = [str(data), "--task=GeoQuery", "--method=Random", "--limit=3", "--json", *files]
    for _ in range(2):
        capsys.readouterr()
        main(command)
    figures = json.loads(capsys.readouterr().out)["GeoQuery"]["methods"]["Random"]
    assert (figures["n"], figures["correct"], figures["errors"]) == (3, 1, 0)
    assert "DROP TABLE city" in (tmp_path / "GeoQuery/report.html").read_text(encoding="utf-8")


def test_a_missing_file_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path), "--task=Break"])
    assert "dev.csv" in capsys.readouterr().err
