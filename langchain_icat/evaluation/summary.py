"""Add trials up into each method's figures."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from langchain_icat.evaluation import statistics
from langchain_icat.evaluation.trials import Contest, Trial
from langchain_icat.scoring.leaks import other_questions
from langchain_icat.scoring.metrics import Metric
from langchain_icat.scoring.verdicts import Scores, score


def summarise(contest: Contest, metric: Metric, trials: Sequence[Trial]) -> dict[str, Any]:
    """Return the figures of each method and the comparison of each pair, as JSON values."""
    own = {name: [each for each in trials if each.method == name] for name in contest.methods}
    worst, _ = statistics.score_range({"": [each.score for each in trials]})
    # An unreadable reply is the method's own fault. What an error hides is unknown.
    scores = {
        name: [worst if trial.status == "unreadable" else trial.score for trial in judged]
        for name, judged in own.items()
    }
    graded = statistics.is_graded(scores)
    methods = {
        name: {
            **_accuracy([worst if value is None else value for value in scores[name]], graded),
            **_word_scores(contest, judged),
            **_costs(judged),
            "own_examples": sum(_saw_its_case(contest, each) for each in judged),
            "paper": contest.paper.get(name),
        }
        for name, judged in own.items()
    }
    head = {**contest.heading, "n": len(contest.cases), "metric": metric.name, "graded": graded}
    return {**head, "methods": methods, "comparisons": statistics.compare_methods(scores)}


def _accuracy(scores: Sequence[float], graded: bool) -> dict[str, Any]:
    mean, count = fmean(scores), len(scores)
    interval = statistics.mean_interval(scores) if graded else statistics.interval(mean, count)
    if min(scores) >= 0 and max(scores) <= 1:
        interval = [max(interval[0], 0.0), min(interval[1], 1.0)]
    correct = None if graded else round(sum(scores))
    return {"n": count, "correct": correct, "accuracy": mean, "accuracy_interval": interval}


def _word_scores(contest: Contest, trials: Sequence[Trial]) -> dict[str, Any]:
    golds = [contest.cases[trial.number].gold for trial in trials]
    scores = [
        score(trial.result.answer, gold) if trial.status == "answered" else Scores()
        for trial, gold in zip(trials, golds, strict=True)
        if gold.answer
    ]
    figures: dict[str, Any] = {}
    for name in Scores._fields[1:]:
        mean = fmean(getattr(each, name) for each in scores) if scores else None
        figures[name] = mean
        figures[f"{name}_interval"] = (
            None if mean is None else statistics.interval(mean, len(scores))
        )
    return figures


def _saw_its_case(contest: Contest, trial: Trial) -> bool:
    question = contest.cases[trial.number].gold.question
    return len(other_questions(trial.result.examples, question)) < len(trial.result.examples)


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
    if supports := [trial.support for trial in trials if trial.support]:
        figures["passages"] = {key: sum(each[key] for each in supports) for key in supports[0]}
    return figures
