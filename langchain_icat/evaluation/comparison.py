"""`compare` runs applications on cases. `evaluate` builds applications, and calls `compare`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable

from langchain_icat.chains.models import Model
from langchain_icat.datasets.loading import Case, Source, load_cases
from langchain_icat.evaluation import format_1
from langchain_icat.evaluation.experiment import shuffled
from langchain_icat.evaluation.folder import Log, claimed, save_settings
from langchain_icat.evaluation.journal import CountingModel, Journal
from langchain_icat.evaluation.methods import method_app, method_cases, read_experiment
from langchain_icat.evaluation.outputs import digest
from langchain_icat.evaluation.report import Summary, add_papers_figures, summarise, write_report
from langchain_icat.evaluation.trials import Application, Runner, raise_failure
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.metrics import MetricOption


def compare(
    apps: Mapping[str, Application],
    cases: Source,
    *,
    metric: MetricOption = "accuracy",
    output_keys: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    concurrency: int = 4,
    limit: int | None = None,
    seed: int = 0,
) -> Summary:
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
        output_keys: The keys that hold the right output, unless they are evident. Give `[]` if
            none does.
        out: A folder for `summary.json`, `report.html` and each result as it arrives.
        resume: Reuse the outputs that `out` has under these names, and retry its errors. That
            is your word that nothing has changed. All outputs are scored anew, so a metric of
            your own makes again any that is not JSON data, a message, a dataclass or Pydantic's.
        concurrency: The most cases under way at a time.
        limit: Use a random sample of so many cases.
        seed: Decides that sample.

    Returns:
        A dict: `methods`, with each application's mean score as its `accuracy`, and
        `comparisons`, with a `verdict` for each pair.

    Raises:
        ValueError: If `out` has results and `resume` is false, or they are of other cases.
    """
    if not (isinstance(apps, Mapping) and apps and all(isinstance(n, str) and n for n in apps)):
        raise TypeError(f"apps={apps!r:.60} must have names, as in {{'old': a, 'new': b}}.")
    for name, app in apps.items():
        if not isinstance(app, Runnable) and not callable(app):
            raise TypeError(f"The app {name!r} is {app!r:.60}. Give a Runnable or a function.")
    runner, folder = Runner(metric, concurrency), None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise ValueError("resume=True needs out=, the folder of the run to resume.")
    every = _read_cases(cases, output_keys, needs_answers=runner.metric.function is None)
    size = None if limit is None else whole_number(limit, "limit", 1)
    numbers = shuffled(range(len(every)), whole_number(seed, "seed"))[:size]
    sample = {number: every[number] for number in sorted(numbers)}
    with claimed(folder, "compare") as settings:
        results = _open_results(folder, settings, every, resume) if folder else None
        summary = summarise(sample, runner.run(apps, sample, results), runner.metric)
        target = Path(cases).stem if isinstance(cases, str | os.PathLike) else ""
        summary.update(target=target, seed=seed)
        if folder:
            write_report(summary, folder)
    _warn(summary)
    return summary


def evaluate(
    target: Source | None,
    model: Model,
    *,
    out: str | os.PathLike[str],
    concurrency: int = 4,
    paper_sampling: bool = False,
    metric: MetricOption = "accuracy",
    **options: Any,
) -> Summary:
    """Put the same sample of questions to each method, and return the summary of `compare`.

    Each reply is saved under `out` as it arrives, and a later call pays only for the requests
    that this model has not answered there. `out` also gets `summary.json` and `report.html`.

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
        **options: `pool`, the examples to select from, or a list of names and files; `methods`,
            by name; `limit` and `seed`, which decide the sample; `k`; the target's `split` and
            `columns`; `encoders`, by method; `demonstrations`, your own for the few-shot
            baselines; `input_keys` and `output_keys`, for columns of any name; `prompt`,
            `"icat"` or `"plain"`; and an `instruction` for every prompt.
    """
    # A wrong option should show before the pool is encoded.
    Runner(metric, concurrency)
    experiment, journal = read_experiment(target, **options), Journal(model, paper_sampling)
    with journal.kept_in(folder := Path(out).expanduser(), "evaluate"):
        apps = {name: method_app(experiment, name, journal) for name in experiment.methods}
        threads = 1 if journal.is_local else concurrency
        summary = compare(apps, method_cases(experiment), metric=metric, concurrency=threads)
        summary.update(model=format_1.described(model)["model"][0]["name"], target=experiment.name)
        summary.update(seed=experiment.seed, k=experiment.k)
        # The paper's figures are no measure of another metric.
        if isinstance(metric, str) and summary["metric"] == "accuracy":
            add_papers_figures(summary)
        (folder / "results.jsonl").unlink(missing_ok=True)
        results = Log(folder / "results.jsonl")
        for trial in summary.trials:
            results.add(trial.key, trial.model_dump())
        write_report(summary, folder)
    return summary


def estimate_cost(target: Source | None, **options: Any) -> dict[str, Any]:
    """Return the requests and prompt tokens of a whole run, without calling a model.

    The arguments are those of `evaluate`. Tokens are counted at four bytes each. What depends on
    the replies comes on top: follow-ups, auto-CoT's reasoning, and grounded steps past the first.
    """
    experiment, methods = read_experiment(target, **options), {}
    cases = dict(enumerate(method_cases(experiment)))
    for name in experiment.methods:
        counter = CountingModel()
        raise_failure(Runner().run({name: method_app(experiment, name, Journal(counter))}, cases))
        methods[name] = counter.cost
    totals = {key: sum(m[key] for m in methods.values()) for key in ("requests", "prompt_tokens")}
    return {"n": len(cases), **totals, "methods": methods}


def _read_cases(
    source: Source, output_keys: Sequence[str] | None, needs_answers: bool
) -> list[Case]:
    named = checked_keys(output_keys, "output_keys")
    if isinstance(source, list) and source and isinstance(source[0], Case):
        return source
    cases = load_cases(source, output_keys=named or ())
    if not cases:
        raise ValueError("There are no cases. Give at least one.")
    if output_keys is not None and not named:
        cases = [case if case.public else _without_output(case) for case in cases]
    for case in cases:
        if case.example.unclear:
            raise ValueError(
                f"{case.place}: cannot tell which of the keys {list(case.row)} hold the right "
                "output. Name them with output_keys=[...], or pass output_keys=[] if none does."
            )
        if not case.example.inputs:
            raise ValueError(f"{case.place} has only the outputs {list(case.row)}. Add an input.")
        if needs_answers:
            case.check_answered()
    return cases


def _without_output(case: Case) -> Case:
    example = replace(case.example, output="", inputs=case.row, outputs={}, unclear=())
    return replace(case, example=example, gold=replace(case.gold, answer="", aliases=()))


def _open_results(
    folder: Path, settings: Mapping[str, Any], cases: Sequence[Case], resume: bool
) -> Log:
    """Return the folder's log of results. If that has none, it is begun anew for these cases."""
    results = Log(path := folder / "results.jsonl")
    rows = [case.row for case in cases]
    # The inputs say what was hidden.
    given = digest([rows, [case.example.inputs for case in cases]])
    if all(result.get("status") == "error" for result in results.records.values()):
        path.unlink(missing_ok=True)
        save_settings(folder, "compare", cases=given)
        return Log(path)
    if not resume:
        raise ValueError(
            f"{folder} holds the results of an earlier run. If its applications and cases have not "
            "changed, pass resume=True to reuse them. Otherwise use another folder, or empty it."
        )
    gold_keys = {key for case in cases for key in case.example.outputs if key in case.row}
    if settings.get("cases") != given and not format_1.has_cases(settings, rows, gold_keys):
        raise ValueError(
            f"{folder} holds the results of other cases, or of other output_keys. Repeat the call "
            "that made them, or use another folder."
        )
    return results


def _warn(summary: Summary) -> None:
    for name, figures in summary["methods"].items():
        if figures["errors"]:
            warnings.warn(
                f"{name} has no score for {figures['errors']} of {figures['n']} cases. The first "
                f"error: {figures['first_error'][:300]}",
                stacklevel=3,
            )
        if figures["own_examples"]:
            warnings.warn(
                f"For {figures['own_examples']} of {figures['n']} cases, {name} selected an "
                "example that asks the same question. Take the cases out of its pool.",
                stacklevel=3,
            )
