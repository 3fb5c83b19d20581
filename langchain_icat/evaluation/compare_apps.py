"""Compare the user's own applications on the user's own cases."""

import os
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable

from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.apps.calling import call, event_loop
from langchain_icat.evaluation.apps.changes import check_unchanged
from langchain_icat.evaluation.apps.inputs import read_cases
from langchain_icat.evaluation.runner import run_contest
from langchain_icat.evaluation.trials import App, Contest
from langchain_icat.journal.run_folder import claimed
from langchain_icat.journal.saved_values import digest
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.metrics import MetricOption, read_metric

Application = Runnable[Any, Any] | Callable[[dict[str, Any]], Any]


def compare(
    apps: Mapping[str, Application],
    cases: Source,
    *,
    metric: MetricOption = "accuracy",
    output_keys: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    concurrency: int = 4,
    limit: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Run each application on the same cases, and say whether one is really better.

    ```python
    summary = compare({"old": old_chain, "new": new_chain}, cases, output_keys=["sql"], out="run")
    summary["methods"]["new"]["accuracy"]
    print(summary["comparisons"][0]["verdict"])
    ```

    Args:
        apps: Runnables or functions, sync or async, by name. Each gets a case as a dict, less
            its output keys.
        cases: Dicts, a file of them, or a public set's name.
        metric: `"accuracy"`, `"exact_match"`, `"cover_em"`, `"f1"`, or a function of the whole
            case and an application's output. It returns a truth value, or a score of which
            more is better.
        output_keys: The keys that hold the right output. By default `answer` or `output`, or
            the only key beside the question.
        out: A folder for the results, `summary.json` and `report.html`. With it, the same call
            resumes an interrupted run and retries the cases that raised an error.
        concurrency: The most cases under way at a time.
        limit: Use a random sample of so many cases.
        seed: Decides that sample.

    Returns:
        The summary that `evaluate` returns: `methods`, with each application's mean score as
        its `accuracy`, and `comparisons`, with a `verdict` for each pair.

    Raises:
        ValueError: If `out` holds a run with other cases, or with another application under
            one of these names.
    """
    _check_apps(apps)
    concurrency, seed = whole_number(concurrency, "concurrency", 1), whole_number(seed, "seed")
    named = None if output_keys is None else checked_keys(output_keys, "output_keys") or []
    judge = read_metric(metric)
    every = read_cases(cases, named, needs_answers=judge.function is None)
    # Shuffled whole, so that a larger limit extends a smaller one's sample.
    order = random.Random(seed).sample(range(len(every)), len(every))
    size = len(every) if limit is None else whole_number(limit, "limit", 1)
    sample = {number: every[number] for number in sorted(order[:size])}
    folder = None if out is None else Path(out).expanduser()
    with ExitStack() as stack:
        if folder:
            stack.enter_context(claimed(folder, _settings(every, seed)))
            check_unchanged(folder, apps)
        loop = stack.enter_context(event_loop())

        def entered(app: Application) -> App:
            # Each gets a copy, so that none can change another's case.
            return lambda n, observer: call(app, deepcopy(sample[n].inputs), observer.config, loop)

        methods = {name: partial(entered, app) for name, app in apps.items()}
        name = Path(cases).stem if isinstance(cases, str | os.PathLike) else ""
        heading = {"model": None, "target": name, "seed": seed, "k": None}
        summary = run_contest(Contest(methods, sample, heading), judge, folder, concurrency)
    for name, figures in summary["methods"].items():
        if figures["errors"]:
            warnings.warn(
                f"{name} has no score for {figures['errors']} of {figures['n']} cases. The first "
                f"error: {figures['first_error'][:300]}",
                stacklevel=2,
            )
        if figures["own_examples"]:
            warnings.warn(
                f"For {figures['own_examples']} of {figures['n']} cases, {name} selected an "
                "example that asks the same question. Take the cases out of its pool.",
                stacklevel=2,
            )
    return summary


def _check_apps(apps: Mapping[str, Application]) -> None:
    if not isinstance(apps, Mapping) or not all(isinstance(name, str) and name for name in apps):
        raise TypeError(f"apps={apps!r:.60} must have names, as in {{'old': a, 'new': b}}.")
    if not apps:
        raise ValueError("There are no apps. Give them by name, as in {'old': a, 'new': b}.")
    for name, app in apps.items():
        if not isinstance(app, Runnable) and not callable(app):
            raise TypeError(f"The app {name!r} is {app!r:.60}. Give a Runnable or a function.")


def _settings(cases: Sequence[Case], seed: int) -> dict[str, Any]:
    return {
        "target": f"({len(cases)} cases, digest {digest([case.row for case in cases])})",
        "output_keys": sorted(
            {str(key) for case in cases for key in case.row.keys() - case.inputs.keys()}
        ),
        "seed": seed,
    }
