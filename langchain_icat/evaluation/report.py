"""One HTML page that shows a run and needs nothing else."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from langchain_icat.evaluation.experiment import Experiment
from langchain_icat.evaluation.summary import trial_scores
from langchain_icat.evaluation.trials import Trial
from langchain_icat.examples.rendering import render_example


def render_report(
    experiment: Experiment, trials: Sequence[Trial], summary: Mapping[str, Any]
) -> str:
    """Return the page. `trials` come in order of question."""
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    environment.filters["example"] = render_example
    questions = [
        (experiment.sample[number], [(trial, _outcome(experiment, trial)) for trial in own])
        for number, own in groupby(trials, key=lambda trial: trial.number)
    ]
    template = environment.get_template("report.html")
    return template.render(**summary, questions=questions)


def _outcome(experiment: Experiment, trial: Trial) -> str:
    if trial.status != "answered":
        return trial.status
    return "right" if trial_scores(experiment, trial).correct else "wrong"
