"""Run what is left of a contest, and write its summary and its report."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from langchain_icat.evaluation.judging import Judge
from langchain_icat.evaluation.report import render_report
from langchain_icat.evaluation.summary import summarise
from langchain_icat.evaluation.trials import Contest, Trial, finished_trial, run_trials
from langchain_icat.journal.run_folder import folder_log
from langchain_icat.scoring.metrics import Metric


def run_contest(
    contest: Contest, metric: Metric, folder: Path | None, concurrency: int
) -> dict[str, Any]:
    """Return the summary. The caller has claimed the folder, if there is one."""
    results, judge = folder_log(folder, "results"), Judge(metric, folder_log(folder, "scores"))
    keys = [(name, number) for number in contest.cases for name in contest.methods]
    done: dict[tuple[str, int], Trial] = {}
    for name, number in keys:
        saved = finished_trial(results, name, number)
        if saved and (judged := judge.again(saved, contest.cases[number])):
            done[name, number] = judged
    waiting = [key for key in keys if key not in done]
    with closing(run_trials(contest, waiting, results, concurrency)) as arriving:
        for trial, output in arriving:
            case = contest.cases[trial.number]
            done[trial.method, trial.number] = judge.score(trial, case, output)
    judge.check()
    trials = [done[key] for key in keys]
    summary = summarise(contest, metric, trials)
    if folder:
        (folder / "summary.json").write_text(json.dumps(summary, indent=2), encoding="ascii")
        page = render_report(contest, trials, summary)
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return summary
