"""Run applications on the same cases, score their outputs, and resume a saved run if asked to."""

import os
import random
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable

from langchain_icat.datasets.loading import Case, Source, load_cases
from langchain_icat.evaluation.outputs import restored_output
from langchain_icat.evaluation.report import Summary, summarise, write_report
from langchain_icat.evaluation.trials import Application, Trial, event_loop, run_trial, with_answer
from langchain_icat.journal import format_1
from langchain_icat.journal.replies import fingerprint
from langchain_icat.journal.runs import (
    FAILURES_TO_GIVE_UP,
    Log,
    Outcome,
    claimed,
    outcomes,
    save_settings,
)
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.metrics import Metric, MetricError, MetricOption, read_metric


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
            is your word that those applications have not changed. All outputs are scored anew.
        concurrency: The most cases under way at a time.
        limit: Use a random sample of so many cases.
        seed: Decides that sample.

    Returns:
        A dict: `methods`, with each application's mean score as its `accuracy`, and
        `comparisons`, with a `verdict` for each pair.

    Raises:
        ValueError: If `out` has results and `resume` is false, or they are of other cases.
    """
    _check_apps(apps)
    concurrency, seed = whole_number(concurrency, "concurrency", 1), whole_number(seed, "seed")
    judge, folder = read_metric(metric), None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise ValueError("resume=True needs out=, the folder of the run to resume.")
    every = _read_cases(cases, output_keys, needs_answers=judge.function is None)
    # Shuffled whole, so that a larger limit extends a smaller one's sample.
    order = random.Random(seed).sample(range(len(every)), len(every))
    size = len(every) if limit is None else whole_number(limit, "limit", 1)
    sample = {number: every[number] for number in sorted(order[:size])}
    with claimed(folder, "compare") as settings:
        results = _open_results(folder, settings, every, resume) if folder else Log()
        summary = summarise(sample, _run(apps, sample, judge, results, concurrency), judge)
        target = Path(cases).stem if isinstance(cases, str | os.PathLike) else ""
        summary.update(target=target, seed=seed)
        if folder:
            write_report(summary, folder)
    _warn(summary)
    return summary


def _check_apps(apps: Mapping[str, Application]) -> None:
    if not isinstance(apps, Mapping) or not all(isinstance(name, str) and name for name in apps):
        raise TypeError(f"apps={apps!r:.60} must have names, as in {{'old': a, 'new': b}}.")
    if not apps:
        raise ValueError("There are no apps. Give them by name, as in {'old': a, 'new': b}.")
    for name, app in apps.items():
        if not isinstance(app, Runnable) and not callable(app):
            raise TypeError(f"The app {name!r} is {app!r:.60}. Give a Runnable or a function.")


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
    path = folder / "results.jsonl"
    results = Log(path)
    rows = [case.row for case in cases]
    # The inputs say what was hidden. What cannot be pickled is known by its text alone.
    given = [rows, [case.example.inputs for case in cases]]
    digest = fingerprint(given) or format_1.digest(given)
    if all(result.get("status") == "error" for result in results.records.values()):
        path.unlink(missing_ok=True)
        save_settings(folder, "compare", cases=digest)
        return Log(path)
    if not resume:
        raise ValueError(
            f"{folder} holds the results of an earlier run. If its applications and cases have not "
            "changed, pass resume=True to reuse them. Otherwise use another folder, or empty it."
        )
    gold_keys = {key for case in cases for key in case.example.outputs if key in case.row}
    if settings.get("cases") != digest and not format_1.has_cases(settings, rows, gold_keys):
        raise ValueError(
            f"{folder} holds the results of other cases, or of other output_keys. Repeat the call "
            "that made them, or use another folder."
        )
    return results


def _run(
    apps: Mapping[str, Application],
    cases: Mapping[int, Case],
    metric: Metric,
    results: Log,
    concurrency: int,
) -> list[Trial]:
    """Return the scored trials in order of case, after making those that `results` lacks."""
    keys = [(name, number) for number in cases for name in apps]
    scorer = _Scorer(metric, cases)
    for name, number in keys:
        if saved := _saved_trial(results.records.get(f"{name}/{number}"), cases[number], metric):
            scorer.add(*saved)
    waiting = [key for key in keys if key not in scorer.trials]
    with event_loop() as loop:

        def attempt(key: tuple[str, int]) -> Outcome:
            name, number = key
            outcome = run_trial(name, apps[name], number, cases[number], loop)
            results.add(f"{name}/{number}", outcome.value[0].model_dump())
            return outcome

        with closing(outcomes(attempt, waiting, concurrency, "Asking")) as arriving:
            for outcome in arriving:
                scorer.add(*outcome.value)
    scorer.check()
    return [scorer.trials[key] for key in keys]


def _saved_trial(record: Any, case: Case, metric: Metric) -> tuple[Trial, Any] | None:
    """Return a saved trial and its output, unless it failed or lacks what the metric needs."""
    # A record that is damaged, or whose output's class has changed, is made again.
    with suppress(ValueError, KeyError):
        trial = Trial.model_validate(record)
        if trial.status != "answered":
            return (trial, None) if trial.status == "unreadable" else None
        saved = trial.output or {"value": trial.result.answer, "is_whole": True}
        output = restored_output(saved["value"]) if saved["is_whole"] else None
        trial = with_answer(trial, output, case) if saved["is_whole"] else trial
        if saved["is_whole"] if metric.function else not trial.problem:
            return trial, output
    return None


class _Scorer:
    """Scores trials in the caller's thread, where a metric's database is open."""

    def __init__(self, metric: Metric, cases: Mapping[int, Case]) -> None:
        self._metric = metric
        self._cases = cases
        self._failures: list[BaseException] = []
        self.trials: dict[tuple[str, int], Trial] = {}

    def add(self, trial: Trial, output: Any) -> None:
        """Score a trial. If the metric raises on it, it counts as an error."""
        self.trials[trial.method, trial.number] = trial
        if trial.status != "answered":
            return
        case = self._cases[trial.number]
        try:
            if trial.problem and not self._metric.function:
                raise MetricError(trial.problem)
            scored = output if self._metric.function else trial.result.answer
            trial.score = self._metric.judge(
                scored, case.gold, {**case.example.outputs, **case.row}
            )
            trial.problem = ""
        except MetricError as error:
            trial.status, trial.problem = "error", str(error)
            self._failures.append(error.__cause__ or error)
            if len(self._failures) == FAILURES_TO_GIVE_UP:
                self.check()

    def check(self) -> None:
        """Raise the metric's own error if it has done nothing but raise."""
        if self._failures and all(trial.score is None for trial in self.trials.values()):
            raise self._failures[0]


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
