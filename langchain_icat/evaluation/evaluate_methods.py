"""Run an evaluation, or say what it would cost."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from langchain_core.runnables import RunnableLambda

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.factory import prepare_model
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.contest import run_contest
from langchain_icat.evaluation.experiment import Experiment, ExperimentOptions
from langchain_icat.evaluation.method_apps import MethodApp
from langchain_icat.evaluation.methods import check_methods
from langchain_icat.evaluation.paper import paper_accuracy
from langchain_icat.evaluation.trials import Contest, run_trials
from langchain_icat.journal.model_settings import described
from langchain_icat.journal.recorded_model import ProviderError, requests_at_a_time
from langchain_icat.journal.run_folder import Log, claimed, folder_log
from langchain_icat.options import estimate_tokens
from langchain_icat.scoring.metrics import MetricOption, read_metric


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
    prepared, judge = prepare_model(model, paper_sampling), read_metric(metric)
    concurrency = requests_at_a_time(model, concurrency)
    experiment = Experiment(target, **options)
    check_methods(experiment)
    folder = Path(out).expanduser()
    settings = {**experiment.settings, **described(model), "paper_sampling": paper_sampling}
    with claimed(folder, settings):
        contest = _contest(experiment, prepared, folder_log(folder, "requests"))
        if judge.name != "accuracy" or judge.function:
            # The paper's figures are no measure of another metric.
            contest = replace(contest, paper={})
        heading = {"model": settings["model"][0]["name"], **contest.heading}
        return run_contest(replace(contest, heading=heading), judge, folder, concurrency)


def estimate_cost(target: Source | None, **options: Unpack[ExperimentOptions]) -> dict[str, Any]:
    """Return the requests and prompt tokens of a whole run, without calling a model.

    The arguments are those of `evaluate`. Tokens are counted at four bytes each. What depends on
    the replies comes on top: follow-ups, auto-CoT's reasoning, and grounded steps past the first.
    """
    experiment = Experiment(target, **options)
    check_methods(experiment)
    methods = {}
    for name in list(experiment.methods):
        experiment.methods = [name]
        methods[name] = _method_cost(experiment)
    totals = {key: sum(m[key] for m in methods.values()) for key in ("requests", "prompt_tokens")}
    return {"n": len(experiment.sample), **totals, "methods": methods}


def _method_cost(experiment: Experiment) -> dict[str, int]:
    sizes = []

    def count(prompt: Conversation) -> str:
        sizes.append(estimate_tokens(prompt.to_string()))
        return "[Final Answer]: unknown"

    [name], contest = experiment.methods, _contest(experiment, RunnableLambda(count), Log())
    list(run_trials(contest, [(name, n) for n in contest.cases], Log(), 1, f"Counting {name}"))
    return {"requests": len(sizes), "prompt_tokens": sum(sizes)}


def _contest(experiment: Experiment, model: Model, requests: Log) -> Contest:
    names = experiment.methods
    return Contest(
        methods={name: partial(MethodApp, experiment, model, requests, name) for name in names},
        cases=dict(enumerate(experiment.cases)),
        heading={"target": experiment.name, "seed": experiment.seed, "k": experiment.k},
        failure=ProviderError,
        paper={name: paper_accuracy(experiment.name, name) for name in names},
    )
