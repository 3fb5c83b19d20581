"""Run an evaluation, or say what it would cost."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from langchain_icat.chains.factory import prepare_model
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.methods.answering import MethodApp
from langchain_icat.evaluation.methods.experiment import Experiment, ExperimentOptions
from langchain_icat.evaluation.methods.paper import paper_accuracy
from langchain_icat.evaluation.methods.table import checked_experiment
from langchain_icat.evaluation.runner import run_contest
from langchain_icat.evaluation.trials import Contest, run_trials
from langchain_icat.journal.counting_model import CountingModel
from langchain_icat.journal.model_settings import described
from langchain_icat.journal.recorded_model import ProviderError, requests_at_a_time
from langchain_icat.journal.run_folder import Log, claimed, folder_log
from langchain_icat.scoring.metrics import Metric, MetricOption, read_metric


def evaluate(
    target: Source | None,
    model: Model,
    *,
    out: str | os.PathLike[str],
    concurrency: int = 4,
    paper_sampling: bool = False,
    metric: MetricOption = "accuracy",
    **options: Unpack[ExperimentOptions],
) -> dict[str, Any]:
    """Put the same sample of questions to each method, and return the figures.

    Each reply is saved under `out` as it arrives. The same call resumes an interrupted run, and
    retries the requests that failed. `out` also gets `summary.json` and `report.html`.

    ```python
    summary = evaluate("svamp", model, pool="aqua", methods=["ftd", "knn"], limit=200, out="run")
    summary["methods"]["ftd"]["accuracy"]
    ```

    Args:
        target: Questions with answers: a name, a file or dicts, as for `load_examples`. With
            `None`, a part of the pool is held out for that.
        model: Any model that `create_icat_chain` takes.
        out: The run's folder.
        concurrency: The most requests at a time.
        paper_sampling: Set the paper's temperature, penalties and token limit on the model.
        metric: As for `compare`. A function gets the question's row, and the answer's text.
        **options: `pool`, the examples to select from; `methods`, by name; `limit` and `seed`,
            which decide the sample; `k`; the target's `split` and `columns`; `encoders`, by
            method; `demonstrations`, your own for the few-shot baselines; `input_keys` and
            `output_keys`, for columns of any name; `prompt`, `"icat"` or `"plain"`; and an
            `instruction` for every prompt.

    Raises:
        ValueError: If `out` holds a run with other settings.
    """
    judge, experiment = read_metric(metric), checked_experiment(target, **options)
    return run_experiment(experiment, model, judge, out, concurrency, paper_sampling)


def estimate_cost(target: Source | None, **options: Unpack[ExperimentOptions]) -> dict[str, Any]:
    """Return the requests and prompt tokens of a whole run, without calling a model.

    The arguments are those of `evaluate`. Tokens are counted at four bytes each. What depends on
    the replies comes on top: follow-ups, auto-CoT's reasoning, and grounded steps past the first.
    """
    experiment, methods = checked_experiment(target, **options), {}
    for name in experiment.methods:
        counter = CountingModel()
        contest = _contest(experiment, [name], counter, Log())
        list(run_trials(contest, [(name, n) for n in contest.cases], Log(), 1, f"Counting {name}"))
        methods[name] = counter.cost
    totals = {key: sum(m[key] for m in methods.values()) for key in ("requests", "prompt_tokens")}
    return {"n": len(experiment.sample), **totals, "methods": methods}


def run_experiment(
    experiment: Experiment,
    model: Model,
    metric: Metric,
    out: str | os.PathLike[str],
    concurrency: int,
    paper_sampling: bool,
) -> dict[str, Any]:
    """Do what `evaluate` does, once its data has been read and checked."""
    prepared, folder = prepare_model(model, paper_sampling), Path(out).expanduser()
    concurrency = requests_at_a_time(model, concurrency)
    settings = {**experiment.settings, **described(model), "paper_sampling": paper_sampling}
    heading = {"model": settings["model"][0]["name"], "target": experiment.name}
    heading |= {"seed": experiment.seed, "k": experiment.k}
    # The paper's figures are no measure of another metric.
    names = experiment.methods if metric == Metric("accuracy") else []
    paper = {name: paper_accuracy(experiment.name, name) for name in names}
    with claimed(folder, settings):
        contest = _contest(experiment, experiment.methods, prepared, folder_log(folder, "requests"))
        contest = replace(contest, heading=heading, paper=paper)
        return run_contest(contest, metric, folder, concurrency)


def _contest(experiment: Experiment, names: list[str], model: Model, requests: Log) -> Contest:
    methods = {name: partial(MethodApp, experiment, model, requests, name) for name in names}
    return Contest(methods, dict(enumerate(experiment.cases)), failure=ProviderError)
