"""Compare ways of prompting: read the questions and the pool, and hand the rest to `compare`."""

import os
import random
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from langchain_core.runnables import RunnableLambda
from tqdm import tqdm

from langchain_icat.chains.models import Model
from langchain_icat.datasets import EvaluationQuestion, load_examples
from langchain_icat.datasets.loading import Case, Source, load_cases
from langchain_icat.datasets.rows import key_named
from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.evaluation.comparison import compare
from langchain_icat.evaluation.methods import METHODS, Experiment, Row, method_app, method_inputs
from langchain_icat.evaluation.report import Summary, write_report
from langchain_icat.examples.keys import checked_question
from langchain_icat.examples.values import value_at
from langchain_icat.journal import format_1
from langchain_icat.journal.replies import CountingModel, Journal, open_journal, requests_at_a_time
from langchain_icat.journal.runs import Log
from langchain_icat.leaks import asked, question_key, transfer_example
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.metrics import Metric, MetricOption, read_metric
from langchain_icat.scoring.normalisation import is_numeric

_DEFAULT_METHODS = ("ftd", "knn", "zero-shot-cot")
# For a pool that is of the very task, where the question is which selector to use.
_SELECTOR_METHODS = ("tuned", "ftd", "knn", "random")
_PROMPTS = ("icat", "plain")
# What the ICAT paper reports, in percent, with gpt-3.5-turbo and k = 6.
_PAPER_METHODS = (
    *("few-shot", "zero-shot-cot", "few-shot-cot", "self-ask", "auto-cot"),
    *("static-random", "static", "random", "knn", "mmr", "ftd"),
)
_PAPER = {
    "musique": (11.66, 12.22, 20.85, 23.64, None, 23.24, 25.24, 24.36, 26.99, 27.07, 27.24),
    "2wikimultihopqa": (28.41, 19.25, 34.08, 32.58, None, 25.08, 34.00, 29.41, 30.69, 30.33, 36.00),
    "multiarith": (85.74, 88.75, 94.79, None, 93.83, 92.44, 96.14, 92.95, 95.13, 94.96, 96.14),
    "svamp": (78.2, 75.4, 79.4, None, 76.2, 75.90, 80.0, 77.60, 80.70, 80.70, 80.70),
    "finqa": (42.55, 47.51, 52.22, None, None, 51.17, 53.35, 50.74, 52.65, 52.14, 55.36),
}


class ExperimentOptions(TypedDict, total=False):
    """The options that `evaluate` and `estimate_cost` share."""

    pool: Source | None
    methods: Sequence[str] | None
    limit: int | None
    seed: int
    k: int
    split: str | None
    columns: Mapping[str, str] | None
    encoders: Mapping[str, TokenEncoder] | None
    demonstrations: Source | None
    input_keys: Sequence[str] | None
    output_keys: Sequence[str] | None
    prompt: str | None
    instruction: str


def evaluate(
    target: Source | None,
    model: Model,
    *,
    out: str | os.PathLike[str],
    concurrency: int = 4,
    paper_sampling: bool = False,
    metric: MetricOption = "accuracy",
    **options: Unpack[ExperimentOptions],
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
    judge, experiment = read_metric(metric), read_experiment(target, **options)
    folder = Path(out).expanduser()
    with open_journal(folder, "evaluate", model, paper_sampling) as journal:
        concurrency = requests_at_a_time(model, concurrency)
        model_name = format_1.described(model)["model"][0]["name"]
        apps = {name: method_app(experiment, name, journal) for name in experiment.methods}
        summary = compare(apps, experiment.cases, metric=metric, concurrency=concurrency)
        summary.update(model=model_name, target=experiment.name)
        summary.update(seed=experiment.seed, k=experiment.k)
        # The paper's figures are no measure of another metric.
        percents = _PAPER.get(experiment.name, ()) if judge == Metric("accuracy") else ()
        for name, percent in zip(_PAPER_METHODS, percents, strict=False):
            if percent and name in apps:
                summary["methods"][name]["paper"] = round(percent / 100, 4)
        (folder / "results.jsonl").unlink(missing_ok=True)
        results = Log(folder / "results.jsonl")
        for trial in summary.trials:
            results.add(trial.key, trial.model_dump())
        write_report(summary, folder)
    return summary


def estimate_cost(target: Source | None, **options: Unpack[ExperimentOptions]) -> dict[str, Any]:
    """Return the requests and prompt tokens of a whole run, without calling a model.

    The arguments are those of `evaluate`. Tokens are counted at four bytes each. What depends on
    the replies comes on top: follow-ups, auto-CoT's reasoning, and grounded steps past the first.
    """
    experiment, methods = read_experiment(target, **options), {}
    for name in experiment.methods:
        counter = CountingModel()
        app = RunnableLambda(method_app(experiment, name, Journal(counter)))
        for case in tqdm(experiment.cases, f"Counting {name}", disable=None, leave=False):
            app.invoke(dict(case.example.inputs))
        methods[name] = counter.cost
    totals = {key: sum(m[key] for m in methods.values()) for key in ("requests", "prompt_tokens")}
    return {"n": len(experiment.cases), **totals, "methods": methods}


def read_experiment(
    target: Source | None,
    *,
    pool: Source | None = None,
    methods: Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    k: int = 6,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoders: Mapping[str, TokenEncoder] | None = None,
    demonstrations: Source | None = None,
    input_keys: Sequence[str] | None = None,
    output_keys: Sequence[str] | None = None,
    prompt: str | None = None,
    instruction: str = "",
) -> Experiment:
    """Read and check all that `evaluate` is given. It encodes nothing, so it fails quickly."""
    if prompt not in (None, *_PROMPTS):
        raise ValueError(f"prompt={prompt!r:.60} must be one of {', '.join(_PROMPTS)}.")
    if target is None and pool is None:
        raise ValueError("Give a target, or a pool of which a part can be held out.")
    seed, k = whole_number(seed, "seed"), whole_number(k, "k", 1)
    limit = None if limit is None else whole_number(limit, "limit", 1)
    keys = {
        "input_keys": checked_keys(input_keys, "input_keys") or [],
        "output_keys": checked_keys(output_keys, "output_keys") or [],
    }
    reading = {"split": split, "columns": columns, "as_pool": target is None, **keys}
    cases = _read(pool if target is None else target, "the target", **reading)
    is_usual = target is not None and prompt != "plain" and not any(keys.values())
    is_usual = is_usual and any(c.public or {"question", "answer"} <= c.row.keys() for c in cases)
    names = _method_names(methods, encoders or {}, is_usual)
    # The starter pool has nothing to show a task that is not the usual one.
    is_held_out = target is None or (pool is None and not is_usual)
    examples = cases if is_held_out else _read_examples(pool, "pool", keys)
    if "tuned" in names and not is_held_out:
        rest = _without_questions(examples, random.Random(seed).sample(cases, len(cases))[:limit])
        examples, is_held_out = rest or examples, not rest
    if is_held_out:
        cases, examples = hold_out(examples, limit, seed)
    # Shuffled whole, so that a larger limit extends a smaller one's sample.
    cases = random.Random(seed).sample(cases, len(cases))
    questions = [case.gold for case in cases]
    for question in questions:
        checked_question(question.question)
    if any(METHODS[n].is_grounded for n in names) and not any(
        q.passages for q in questions[:limit]
    ):
        raise ValueError(
            "The method 'grounded' retrieves from each question's passages, and the target has "
            "none. Use a file with passages, or leave the method out."
        )
    sources = sorted({question.source for question in questions})
    name = " + ".join(sources) if len(sources) <= 3 else f"{len(sources)} sources"
    is_bare = not is_usual and not any(case.example.reasoning for case in examples)
    return Experiment(
        name="Held-out examples" if is_held_out else name,
        methods=names,
        cases=[
            replace(case, example=replace(case.example, inputs=method_inputs(number, case.gold)))
            for number, case in enumerate(cases[:limit])
        ],
        questions=questions,
        pool=[_flat(case) if is_held_out else case.row for case in examples],
        demonstrations=_demonstrations(demonstrations, questions, keys)[:k],
        k=k,
        seed=seed,
        is_plain=prompt == "plain" if prompt else is_bare,
        instruction=instruction,
        encoders=encoders or {},
    )


def _method_names(
    methods: Sequence[str] | None, encoders: Mapping[str, Any], is_usual: bool
) -> list[str]:
    if methods is None:
        methods = _DEFAULT_METHODS if is_usual else _SELECTOR_METHODS
    typed = methods.split(",") if isinstance(methods, str) else methods
    names = list(dict.fromkeys(name.strip().lower() for name in typed if name.strip()))
    for name in [*(names or [""]), *encoders]:
        if name not in METHODS:
            raise ValueError(f"There is no method {name!r}. Choose among {', '.join(METHODS)}.")
    return names


def _sources(source: Any) -> list[Source]:
    """Return the names and files in a list of them, or else the one source."""
    is_listed = isinstance(source, list | tuple) and source
    return list(source) if is_listed and isinstance(source[0], str | os.PathLike) else [source]


def _read(source: Source | None, role: str, **reading: Any) -> list[Case]:
    """Return cases that all have an answer, so that none stops a run halfway."""
    cases = [case for each in _sources(source) for case in load_cases(each, **reading)]
    if not cases:
        raise ValueError(f"There are no examples in {role}. Give at least one, with its answer.")
    for case in cases:
        case.check_answered()
    return cases


def _read_examples(source: Source | None, role: str, keys: Mapping[str, list[str]]) -> list[Case]:
    """Return a pool. If it has the keys that were named, its rows are cut down to those."""
    named, cases = [key for listed in keys.values() for key in listed], []
    for each in _sources("starter" if source is None else source):
        rows = load_examples(each)
        first = rows[0] if rows else {}
        if named and all(value_at(first, key_named(key, first)) is not None for key in named):
            rows = [_flat(case) for case in _read(rows, role, **keys)]
        cases += _read(rows, role, as_pool=True)
    return cases


def _flat(case: Case) -> Row:
    """Return a case as a transfer example, with one answer of those that count as right."""
    reasoning = {"reasoning": case.example.reasoning} if case.example.reasoning else {}
    return {**asked(case.gold), **reasoning, "answer": case.gold.answer}


def _demonstrations(
    source: Source | None, questions: Sequence[EvaluationQuestion], keys: Mapping[str, list[str]]
) -> list[Row]:
    """Return the user's own, or six model-written ones of the task that most questions are."""
    if source is not None:
        return [transfer_example(c.example) for c in _read_examples(source, "demonstrations", keys)]
    kinds = [
        "table" if each.context else "arithmetic" if is_numeric(each.answer) else "multi-hop"
        for each in questions
    ]
    kind = max(sorted(set(kinds)), key=kinds.count)
    built_in = load_examples(Path(__file__).with_name("demonstrations.jsonl"))
    return [example for example in built_in if example["kind"] == kind]


def _without_questions(pool: Sequence[Case], sample: Sequence[Case]) -> list[Case]:
    """Return the pool less the sample's questions, since `tuned` would learn their outputs."""
    taken = {question_key(case.gold.question) for case in sample}
    rest = [case for case in pool if question_key(case.gold.question) not in taken]
    if 0 < len(rest) < len(pool):
        warnings.warn(
            f"{len(pool) - len(rest)} of the pool's {len(pool)} examples ask the target's "
            "questions. They are left out, so that tuned cannot learn their answers.",
            stacklevel=4,
        )
    return rest


def hold_out(pool: Sequence[Case], limit: int | None, seed: int) -> tuple[list[Case], list[Case]]:
    """Return the cases and the rest of the pool. The cases are a fifth, or `limit` up to a half.

    A case's copies are in neither: those with the same words in any order, and those with the
    same answer and one word more or less.
    """
    words = [frozenset(question_key(example.gold.question).split()) for example in pool]
    distinct = list(dict(zip(words, pool, strict=True)).items())
    size = min(limit or max(len(distinct) // 5, 1), len(distinct) // 2)
    cases = dict(random.Random(seed).sample(distinct, len(distinct))[:size])
    whole = {(own, case.gold.answer.casefold()) for own, case in cases.items()}
    shortened = {(fewer, answer) for own, answer in whole for fewer in _less_a_word(own)}

    def is_copy(own: frozenset[str], example: Case) -> bool:
        answer = example.gold.answer.casefold()
        is_longer = any((fewer, answer) in whole for fewer in _less_a_word(own))
        return own in cases or is_longer or (own, answer) in shortened

    rest = [example for own, example in zip(words, pool, strict=True) if not is_copy(own, example)]
    if not cases or not rest:
        raise ValueError(
            f"The pool has {len(pool)} examples, and too few that differ to hold some out. "
            "Give more, or give a separate target."
        )
    return list(cases.values()), rest


def _less_a_word(words: frozenset[str]) -> list[frozenset[str]]:
    # In a short question one word makes it another, and past a hundred this would cost too much.
    return [words - {word} for word in words] if 4 < len(words) <= 100 else []
