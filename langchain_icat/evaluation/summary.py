"""Add trials up into each method's figures."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from langchain_icat.evaluation.experiment import Experiment
from langchain_icat.evaluation.paper import paper_accuracy
from langchain_icat.evaluation.statistics import compare_methods, interval
from langchain_icat.evaluation.trials import Trial
from langchain_icat.scoring.verdicts import Scores, score


def trial_scores(experiment: Experiment, trial: Trial) -> Scores:
    """Return a trial's scores. One without an answer is wrong."""
    if trial.status != "answered":
        return Scores()
    return score(trial.result.answer, experiment.sample[trial.number])


def summarise(experiment: Experiment, trials: Sequence[Trial]) -> dict[str, Any]:
    """Return the figures of each method and the comparison of each pair, as JSON values."""
    target = experiment.name
    methods, verdicts = {}, {}
    for name in experiment.methods:
        own = [trial for trial in trials if trial.method == name]
        scores = [trial_scores(experiment, trial) for trial in own]
        methods[name] = {**_accuracy(scores), **_costs(own), "paper": paper_accuracy(target, name)}
        verdicts[name] = [each.correct for each in scores]
    head = {
        "target": target,
        "n": len(experiment.sample),
        "seed": experiment.seed,
        "k": experiment.k,
    }
    return {**head, "methods": methods, "comparisons": compare_methods(verdicts)}


def _accuracy(scores: Sequence[Scores]) -> dict[str, Any]:
    figures: dict[str, Any] = {"n": len(scores), "correct": sum(each.correct for each in scores)}
    for name, values in zip(
        ("accuracy", *Scores._fields[1:]), zip(*scores, strict=True), strict=True
    ):
        figures[name] = fmean(values)
        figures[f"{name}_interval"] = interval(figures[name], len(scores))
    return figures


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
