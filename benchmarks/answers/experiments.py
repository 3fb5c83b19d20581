"""Ask the model each task's questions once for each selector, and score what it writes."""

from contextlib import closing
from functools import partial
from statistics import fmean
from typing import NamedTuple

from benchmarks.answers.database import Database
from benchmarks.answers.methods import METHODS, selectors
from benchmarks.answers.prompts import output, prompt
from benchmarks.selection.tasks import load_task
from langchain_icat.evaluation import compare
from langchain_icat.evaluation.statistics import compare_methods, interval

QUESTIONS = 250
# The longest gold query has 104 tokens.
_QUERY_TOKENS = 120
_USUAL = tuple(method for method in METHODS if method != "Set-BSR")


class Experiment(NamedTuple):
    """A task's settings. With a `database` the model writes queries, and they are run."""

    k: int
    methods: tuple[str, ...] = _USUAL
    database: str | None = None


# The time goes into reading prompts, so tasks with long examples show fewer.
EXPERIMENTS = {
    "GeoQuery": Experiment(6, database="geoquery/geography.sqlite"),
    "Banking77": Experiment(6),
    "Break": Experiment(2),
    "2Wiki": Experiment(2),
    "GeoQuery, query split": Experiment(6, METHODS),
}


def measure(name, data, runner, methods=METHODS, limit=None, out=None):
    """Return a summary in the form of `compare`'s, for those of `methods` that the task has."""
    experiment, task = EXPERIMENTS[name], load_task(name, data)
    own = [method for method in experiment.methods if method in methods]
    chosen = selectors(own, task.examples(), experiment.k)
    cases = [case.example() for case in task.reported]
    if not experiment.database:
        return _by_exact_match(runner, chosen, cases[: limit or QUESTIONS])
    with closing(Database(data / experiment.database)) as database:
        # Where the right query returns nothing, many wrong ones do too.
        cases = [case for case in cases if database.rows(case["answer"])][:limit]
        return _by_execution(runner, chosen, cases, database, out)


def _by_execution(runner, chosen, cases, database, out):
    def write(selector, *asked):
        prompts = [_prompt(selector, case) for case in asked]
        return [reply.text.strip() for reply in runner.generate(prompts, _QUERY_TOKENS, "\n")]

    def app(selector, case):
        return write(selector, case)[0]

    # Replies are far cheaper together, and the runner keeps them for when `compare` asks.
    for selector in chosen.values():
        write(selector, *cases)
    apps = {method: partial(app, selector) for method, selector in chosen.items()}
    return compare(apps, cases, metric=database.same_rows, out=out, concurrency=1)


def _by_exact_match(runner, chosen, cases):
    scores = {}
    for method, selector in chosen.items():
        scripts = [(_prompt(selector, case), *output(case)) for case in cases]
        scores[method] = [match.exact for match in runner.match(scripts)]
    methods = {
        method: {"accuracy": fmean(own), "accuracy_interval": interval(fmean(own), len(own))}
        for method, own in scores.items()
    }
    return {"n": len(cases), "methods": methods, "comparisons": compare_methods(scores)}


def _prompt(selector, case):
    return prompt(selector.select_examples({"question": case["question"]}), case["question"])
