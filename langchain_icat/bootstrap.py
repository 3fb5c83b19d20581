"""Grow a pool of worked examples from questions that have only their answers."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

from langchain_core.exceptions import OutputParserException

from langchain_icat.chains.chain import ICATChain, create_icat_chain
from langchain_icat.chains.models import Model
from langchain_icat.datasets import DataError, write_examples
from langchain_icat.datasets.export import WRITERS
from langchain_icat.datasets.loading import Case, Source, load_cases
from langchain_icat.environment import cache_folder
from langchain_icat.journal import format_1
from langchain_icat.journal.replies import (
    CountingModel,
    Journal,
    RecordedModel,
    open_journal,
    requests_at_a_time,
)
from langchain_icat.journal.runs import Outcome, as_json, outcomes, problem_text
from langchain_icat.leaks import FixedSelector, asked, other_questions, transfer_example
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.metrics import Metric, MetricError, MetricOption, read_metric
from langchain_icat.selectors.any_selector import question_variables, read_examples, scored_examples

# The same prompt would get the same reply from a cache, or at temperature 0. None of these says
# what was answered before: with two choices, that would give the answer away.
_APPROACHES = (
    "Write down each step before you answer, and check it before you go on.",
    "First list what is given and what is asked. Then work it out in small steps.",
    "Think of two ways to the answer, and write out the one that is safer.",
)


class Bootstrapped(list[dict[str, Any]]):
    """The examples that were kept, in the order of their pairs.

    Attributes:
        dropped: For each other pair: the `pair`, the last attempt's `reason`, and as `attempts`
            the answer or the error that each one gave.
        usage: The `requests`, `input_tokens` and `output_tokens` of all the attempts.
    """

    dropped: list[dict[str, Any]]
    usage: dict[str, int]


@dataclass
class _Pair:
    """A question with its answer, and how far it has come."""

    case: Case
    reasoning: str = ""
    retries: int = 0
    reason: str = ""
    attempts: list[str] = field(default_factory=list)
    failure: BaseException | None = None

    @property
    def is_kept(self) -> bool:
        return bool(self.case.example.reasoning or self.reasoning)


def bootstrap_examples(
    pairs: Source,
    teacher: Model,
    *,
    attempts: int = 2,
    metric: MetricOption = "accuracy",
    out: str | os.PathLike[str] | None = None,
    instruction: str = "",
    input_keys: Sequence[str] | None = None,
    output_keys: Sequence[str] | None = None,
    concurrency: int = 4,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Bootstrapped:
    """Have a model write the reasoning for questions and answers, and keep what proves right.

    The model never sees an answer. A pair is kept, with all its fields and a new `reasoning`,
    only if the model reaches that answer by itself. Pairs that have reasoning pass unchanged.

    ```python
    examples = bootstrap_examples(pairs, model, out="pool.jsonl")
    selector = TunedExampleSelector.from_examples(examples)
    examples.dropped  # the pairs that no attempt got right, and why
    ```

    Args:
        pairs: Dicts, `(question, answer)` tuples, or a file of them.
        teacher: A model, or a chain from `create_icat_chain` with your own examples or retriever.
        attempts: The most tries for each pair. Each has a different prompt.
        metric: A built-in metric's name as for `compare`, or a function of the pair and the
            text of the model's answer. A score must be 1 or more.
        out: A folder, or a file such as `pool.jsonl`. Replies are saved as they arrive, and a
            later call pays only for the requests that this model has not answered.
        instruction: What the model must know for every pair, such as a database's schema.
        input_keys: The keys of the question, unless they are usual ones.
        output_keys: The keys of the answer, unless they are usual ones.
        concurrency: The most requests at a time.
        split: As for `load_examples`.
        columns: As for `load_examples`.

    Returns:
        A list of examples, with the attributes `dropped` and `usage`.
    """
    attempts, judge = whole_number(attempts, "attempts", 1), read_metric(metric)
    every = _read_pairs(pairs, input_keys, output_keys, split, columns)
    folder, file = _destination(out)
    chain = _teaching_chain(teacher)
    concurrency = requests_at_a_time(teacher, concurrency)
    bare = [pair for pair in every if not pair.is_kept]
    usage = Counter(requests=0, input_tokens=0, output_tokens=0)
    with open_journal(folder, "bootstrap_examples", chain.model) as journal:
        attempt = partial(_attempt, chain, journal, instruction)
        for number in range(1, attempts + 1):
            waiting = [pair for pair in bare if not pair.is_kept]
            activity = f"Attempt {number}"
            arriving = outcomes(attempt, waiting, concurrency, activity, journal.has_answered)
            with closing(arriving):
                for (pair, result, used), failure, _ in arriving:
                    usage.update(used)
                    _judge(pair, result, failure, judge)
        if (failures := [pair.failure for pair in bare if pair.failure]) and len(failures) == len(
            bare
        ):
            raise failures[0]
        examples = Bootstrapped(_example(pair) for pair in every if pair.is_kept)
        examples.usage = dict(usage)
        examples.dropped = [
            {"pair": dict(pair.case.row), "reason": pair.reason, "attempts": pair.attempts}
            for pair in every
            if not pair.is_kept
        ]
        if folder and file:
            _write(examples, folder, file)
    if examples.dropped:
        counts = Counter(each["reason"] for each in examples.dropped).most_common()
        reasons = ", ".join(f"{reason} ({count})" for reason, count in counts)
        warnings.warn(
            f"Dropped {len(examples.dropped)} of {len(every)} pairs: {reasons}. They are listed "
            f"in {folder / 'dropped.jsonl' if folder else 'the attribute dropped'}.",
            stacklevel=2,
        )
    return examples


def estimate_bootstrap_cost(
    pairs: Source,
    teacher: Model | None = None,
    *,
    attempts: int = 2,
    instruction: str = "",
    input_keys: Sequence[str] | None = None,
    output_keys: Sequence[str] | None = None,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, int]:
    """Return what `bootstrap_examples` would send, without calling a model.

    `requests` and `prompt_tokens` are those of the first attempts, and `most_requests` and
    `most_prompt_tokens` those of all. Tokens are counted at four bytes each, and follow-ups for
    replies that lack a final line come on top.
    """
    attempts, counter = whole_number(attempts, "attempts", 1), CountingModel()
    every = _read_pairs(pairs, input_keys, output_keys, split, columns)
    bare = [pair for pair in every if not pair.is_kept]
    chain = _teaching_chain(counter if teacher is None else teacher)
    for outcome in outcomes(
        partial(_attempt, chain, Journal(counter), instruction), bare, 1, "Counting"
    ):
        if outcome.failure:
            raise outcome.failure
    most = {f"most_{name}": attempts * count for name, count in counter.cost.items()}
    return {"n": len(bare), **counter.cost, **most}


def default_folder(teacher: Model) -> Path:
    """Return the folder in the user's cache for a model's replies, where no `out` is wanted."""
    return cache_folder() / "bootstrap" / format_1.digest(format_1.described(teacher))


def _read_pairs(
    source: Source,
    input_keys: Sequence[str] | None,
    output_keys: Sequence[str] | None,
    split: str | None,
    columns: Mapping[str, str] | None,
) -> list[_Pair]:
    cases = load_cases(
        source,
        split=split,
        columns=columns,
        input_keys=checked_keys(input_keys, "input_keys") or (),
        output_keys=checked_keys(output_keys, "output_keys") or (),
        as_pool=True,
    )
    if not cases:
        raise ValueError("There are no pairs. Give at least one question with its answer.")
    for case in cases:
        case.check_answered()
    return list(map(_Pair, cases))


def _teaching_chain(teacher: Model) -> ICATChain:
    chain = (
        teacher if isinstance(teacher, ICATChain) else cast(ICATChain, create_icat_chain(teacher))
    )
    if chain.selector is None:
        raise ValueError(
            "The teacher's prompt selects its own examples, so they could show it an answer. "
            "Give create_icat_chain the selector itself."
        )
    return chain


def _destination(out: str | os.PathLike[str] | None) -> tuple[Path | None, Path | None]:
    """Return the folder for the replies and the file for the examples."""
    if out is None:
        return None, None
    path = Path(out).expanduser()
    folder, file = path, path / "examples.jsonl"
    if path.suffix.lower() in WRITERS and not path.is_dir():
        folder, file = path.with_name(f"{path.name}.run"), path
    if file.exists() and not (folder / "settings.json").exists():
        raise ValueError(f"{file} exists, and would be replaced. Choose another name.")
    return folder, file


def _attempt(chain: ICATChain, journal: Journal, instruction: str, pair: _Pair) -> Outcome:
    """Ask a pair's question. Each retry has other wording, and its examples in another order."""
    assert chain.selector is not None
    question, retry = asked(pair.case.gold), pair.retries
    approach = (
        f"Attempt {retry + 1}. {_APPROACHES[(retry - 1) % len(_APPROACHES)]}" if retry else ""
    )
    told = "\n".join(filter(None, [instruction, approach]))
    model = RecordedModel(journal, "reasoning", None, told, "reasoning")
    variables = question_variables(chain.selector, question["question"], question)
    found = [example for example, _ in scored_examples(chain.selector, variables)]
    flat = [ScoredExample(transfer_example(e), None) for e in read_examples(chain.selector, found)]
    shown = other_questions(flat, question["question"])
    turn = retry % len(shown) if shown else 0
    parts = {"model": model, "selector": FixedSelector([*shown[turn:], *shown[:turn]])}
    result: ICATResult | Exception
    failure = None
    try:
        result = chain.model_copy(update=parts).invoke(question)
    except OutputParserException as error:
        result = error
    except Exception as error:
        result = failure = error
    return Outcome((pair, result, model.usage()), failure, model.is_replayed)


def _judge(
    pair: _Pair, result: ICATResult | Exception, failure: BaseException | None, metric: Metric
) -> None:
    """Note an attempt. It happens in the caller's thread, where a metric's database is open."""
    pair.failure = failure
    # A request that failed is made again as it was.
    pair.retries += failure is None
    if isinstance(result, Exception):
        pair.reason = "error" if failure else "unreadable"
        pair.attempts.append(problem_text(result))
        return
    try:
        is_right = metric.judge(result.answer, pair.case.gold, pair.case.row) >= 1
    except MetricError as error:
        pair.reason, pair.failure = "error", error.__cause__
        pair.attempts.append(str(error))
    else:
        pair.reason = "no reasoning" if is_right else "wrong answer"
        pair.attempts.append(result.answer)
        pair.reasoning = result.reasoning if is_right else ""


def _example(pair: _Pair) -> dict[str, Any]:
    """Return the user's row with its reasoning. All its own fields stay."""
    example, gold = dict(pair.case.row), pair.case.gold
    # A prompt must show one answer: no list of those that would do, and no choice's position.
    if isinstance(example.get("answer"), list) and gold.answer in example["answer"]:
        example |= {"answer": gold.answer, "aliases": list(gold.aliases)}
    elif "answer" in example and gold.answer in gold.choices:
        example["answer"] = gold.answer
    if not pair.reasoning:
        return example
    if "inputs" in example and isinstance(example.get("outputs"), dict):
        return {**example, "outputs": {**example["outputs"], "reasoning": pair.reasoning}}
    return {**example, "reasoning": pair.reasoning}


def _write(examples: Bootstrapped, folder: Path, file: Path) -> None:
    lines = [json.dumps(as_json(each), ensure_ascii=False) + "\n" for each in examples.dropped]
    (folder / "dropped.jsonl").write_text("".join(lines), "utf-8", errors="backslashreplace")
    if not examples:
        # What an earlier metric let through is no result of this run.
        file.unlink(missing_ok=True)
        return
    try:
        write_examples(examples, file)
    except DataError as error:
        write_examples(examples, spare := folder / "examples.jsonl")
        raise DataError(f"{error} Nothing is lost: the examples are in {spare}.") from None
