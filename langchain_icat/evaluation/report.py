"""One HTML page that shows a run and needs nothing else."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.evaluation.trials import Contest, Trial
from langchain_icat.examples.rendering import render_example
from langchain_icat.examples.values import json_text


class _Row(NamedTuple):
    """One case, with each method's trial and the word for its outcome."""

    gold: EvaluationQuestion
    trials: list[tuple[Trial, str]]
    spread: float


def render_report(contest: Contest, trials: Sequence[Trial], summary: Mapping[str, Any]) -> str:
    """Return the page. `trials` come in order of case."""
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    percent, graded = "{:.1%}".format, summary["graded"]
    environment.filters["percent"] = percent
    environment.filters["score"] = "{:.3g}".format if graded else percent
    environment.filters["example"] = _example_text
    rows = [
        _row(contest.cases[number].gold, list(own), graded)
        for number, own in groupby(trials, key=lambda each: each.number)
    ]
    rows.sort(key=lambda row: (-row.spread, len({word for _, word in row.trials}) == 1))
    ends = [end for figures in summary["methods"].values() for end in figures["accuracy_interval"]]
    axis = min(0, *ends), max(1, *ends)
    return environment.get_template("report.html").render(**summary, rows=rows, axis=axis)


def _row(gold: EvaluationQuestion, trials: list[Trial], graded: bool) -> _Row:
    # An error says nothing of how the methods differ.
    scores = [trial.score or 0.0 for trial in trials if trial.status != "error"] or [0.0]

    def outcome(trial: Trial) -> str:
        if trial.score is None:
            return trial.status
        if not graded:
            return "right" if trial.score else "wrong"
        if min(scores) == max(scores):
            return "tied"
        return "best" if trial.score == max(scores) else "behind"

    return _Row(gold, [(each, outcome(each)) for each in trials], max(scores) - min(scores))


def _example_text(example: Mapping[str, Any]) -> str:
    try:
        return render_example(example)
    except (ValueError, TypeError):
        # An application's examples need not be of a layout that we know.
        return json_text(example)
