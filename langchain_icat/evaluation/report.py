"""Add trials up into a summary, and write it out with one HTML page that needs nothing else."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.datasets.loading import Case
from langchain_icat.evaluation import statistics
from langchain_icat.evaluation.leaks import question_key
from langchain_icat.evaluation.trials import Trial
from langchain_icat.examples.layout import Layout
from langchain_icat.examples.rendering import example_text
from langchain_icat.examples.values import json_text
from langchain_icat.scoring.metrics import Metric, Scores, score

# What the ICAT paper reports, in percent, with gpt-3.5-turbo and k = 6.
_PAPER_METHODS = (
    *("few-shot", "zero-shot-cot", "few-shot-cot", "self-ask", "auto-cot"),
    *("static-random", "static", "random", "knn", "mmr", "ftd"),
)
_PAPER = {
    "musique": (11.66, 12.22, 20.85, 23.64, None, 23.24, 25.24, 24.36, 26.99, 27.07, 27.24),
    "2wikimultihopqa": (28.41, 19.25, 34.08, 32.58, None, 25.08, 34.00, 29.41, 30.69, 30.33, 36.00),
    "multiarith": (85.74, 88.75, 94.79, None, 93.83, 92.44, 96.14, 92.95, 95.13, 94.96, 96.14),
    "svamp": (78.2, 75.4, 79.4, None, 76.2, 75.90, 80.0, 77.60, 80.70, 80.70, 80.70),
    "finqa": (42.55, 47.51, 52.22, None, None, 51.17, 53.35, 50.74, 52.65, 52.14, 55.36),
}


class Summary(dict[str, Any]):
    """A run's figures, as `summary.json` holds them.

    Attributes:
        questions: Each case's question and gold answer, by its number.
        trials: What each method made of each case, in order of case.
    """

    questions: Mapping[int, EvaluationQuestion]
    trials: Sequence[Trial]


def summarise(cases: Mapping[int, Case], trials: Sequence[Trial], metric: Metric) -> Summary:
    """Return the figures of each method and the comparison of each pair."""
    questions = {number: case.gold for number, case in cases.items()}
    own: dict[str, list[Trial]] = {}
    for trial in trials:
        own.setdefault(trial.method, []).append(trial)
    worst, _ = statistics.score_range({"": [trial.score for trial in trials]})
    # An unreadable reply is the method's own fault. What an error hides is unknown.
    scores = {
        name: [worst if trial.status == "unreadable" else trial.score for trial in judged]
        for name, judged in own.items()
    }
    graded = statistics.is_graded(scores)
    methods = {
        name: {
            **_accuracy([worst if value is None else value for value in scores[name]], graded),
            **_word_scores(judged, questions),
            **_costs(judged),
            "own_examples": sum(_saw_its_case(t, questions[t.number].question) for t in judged),
            "paper": None,
        }
        for name, judged in own.items()
    }
    summary = Summary(model=None, target="", seed=0, k=None, n=len(cases), metric=metric.name)
    summary.update(graded=graded, methods=methods, comparisons=statistics.compare_methods(scores))
    summary.questions, summary.trials = questions, trials
    return summary


def add_papers_figures(summary: Summary) -> None:
    """Give each method the accuracy that the paper reports for it on this target, if any."""
    for name, percent in zip(_PAPER_METHODS, _PAPER.get(summary["target"], ()), strict=False):
        if percent and name in summary["methods"]:
            summary["methods"][name]["paper"] = round(percent / 100, 4)


def _accuracy(scores: Sequence[float], graded: bool) -> dict[str, Any]:
    mean, count = fmean(scores), len(scores)
    interval = statistics.mean_interval(scores) if graded else statistics.interval(mean, count)
    if min(scores) >= 0 and max(scores) <= 1:
        interval = [max(interval[0], 0.0), min(interval[1], 1.0)]
    correct = None if graded else round(sum(scores))
    return {"n": count, "correct": correct, "accuracy": mean, "accuracy_interval": interval}


def _word_scores(
    trials: Sequence[Trial], questions: Mapping[int, EvaluationQuestion]
) -> dict[str, Any]:
    scores = [
        score(trial.result.answer, gold) if trial.status == "answered" else Scores()
        for trial in trials
        if (gold := questions[trial.number]).answer
    ]
    names = ("exact_match", "cover_em", "f1")
    return {n: fmean(getattr(each, n) for each in scores) if scores else None for n in names}


def _costs(trials: Sequence[Trial]) -> dict[str, Any]:
    statuses = Counter(trial.status for trial in trials)
    figures: dict[str, Any] = {
        "unreadable": statuses["unreadable"],
        "errors": statuses["error"],
        "first_error": next((t.problem for t in trials if t.status == "error"), None),
        "follow_ups": sum(trial.result.used_follow_up for trial in trials),
    }
    for name in ("requests", "input_tokens", "output_tokens", "seconds"):
        values = [getattr(trial, name) for trial in trials if trial.status != "error"]
        known = [value for value in values if value is not None]
        figures[f"{name}_per_question"] = fmean(known) if known else None
    return figures


def _saw_its_case(trial: Trial, question: str) -> bool:
    examples = [example for example, _ in trial.result.examples]
    # An application's examples need not be of a layout that we know.
    with suppress(ValueError, TypeError):
        inputs = [example.input for example in map(Layout.of(examples).read, examples)]
        return question_key(question) in map(question_key, inputs)
    return False


class _Row(NamedTuple):
    """One case, with each method's trial and the word for its outcome."""

    gold: EvaluationQuestion
    trials: list[tuple[Trial, str]]
    spread: float


def write_report(summary: Summary, folder: Path) -> None:
    """Write `scores.jsonl`, `summary.json` and `report.html`."""
    scores = [json.dumps({"key": t.key, "score": t.score}) + "\n" for t in summary.trials]
    (folder / "scores.jsonl").write_text("".join(scores), encoding="ascii")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2), encoding="ascii")
    (folder / "report.html").write_text(_page(summary), encoding="utf-8", errors="replace")


def _page(summary: Summary) -> str:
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
        _row(summary.questions[number], list(own), graded)
        for number, own in groupby(summary.trials, key=lambda trial: trial.number)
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
        return example_text(example)
    except (ValueError, TypeError):
        return json_text(example)
