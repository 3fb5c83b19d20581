"""Grow a pool of worked examples from questions that have only their answers."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, cast

from langchain_icat.chains.chain import ICATChain, create_icat_chain
from langchain_icat.chains.models import Model
from langchain_icat.datasets import DataError, load_examples, write_examples
from langchain_icat.datasets.export import WRITERS
from langchain_icat.datasets.loading import Case, Source
from langchain_icat.environment import cache_folder
from langchain_icat.evaluation import format_1, leaks
from langchain_icat.evaluation.experiment import answered_cases, named_keys
from langchain_icat.evaluation.journal import CountingModel, Journal
from langchain_icat.evaluation.outputs import as_json
from langchain_icat.evaluation.trials import Application, Runner, Trial, raise_failure
from langchain_icat.options import whole_number
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.metrics import MetricOption
from langchain_icat.selectors import FTDExampleSelector, StoreSelector
from langchain_icat.selectors.any_selector import question_variables, read_examples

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
    attempts, keys = whole_number(attempts, "attempts", 1), named_keys(input_keys, output_keys)
    cases = answered_cases(pairs, "pairs", as_pool=True, split=split, columns=columns, **keys)
    folder, file = _destination(out)
    journal = Journal(teacher.model if isinstance(teacher, ICATChain) else teacher)
    apps = _apps(teacher, journal, instruction)
    runner = Runner(metric, 1 if journal.is_local else concurrency)
    reasoning = [case.example.reasoning for case in cases]
    tried: list[list[Trial]] = [[] for _ in cases]
    with journal.kept_in(folder, "bootstrap_examples"):
        for _ in range(attempts):
            waiting = {
                # A request that failed is made again as it was.
                number: leaks.asking(case, retry=sum(each.requests > 0 for each in tried[number]))
                for number, case in enumerate(cases)
                if not reasoning[number]
            }
            for trial in runner.run(apps, waiting):
                tried[trial.number].append(trial)
                reasoning[trial.number] = trial.result.reasoning if _is_right(trial) else ""
        if all(own[-1].failure for own in tried if own):
            raise_failure([own[-1] for own in tried if own])
        examples = _result(cases, reasoning, tried)
        if folder and file:
            _write(examples, folder, file)
    if examples.dropped:
        counts = Counter(each["reason"] for each in examples.dropped).most_common()
        reasons = ", ".join(f"{reason} ({count})" for reason, count in counts)
        warnings.warn(
            f"Dropped {len(examples.dropped)} of {len(cases)} pairs: {reasons}. They are listed "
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
    attempts, keys = whole_number(attempts, "attempts", 1), named_keys(input_keys, output_keys)
    cases = answered_cases(pairs, "pairs", as_pool=True, split=split, columns=columns, **keys)
    bare = {n: leaks.asking(c, retry=0) for n, c in enumerate(cases) if not c.example.reasoning}
    counter = CountingModel()
    raise_failure(Runner().run(_apps(teacher or counter, Journal(counter), instruction), bare))
    most = {f"most_{name}": attempts * count for name, count in counter.cost.items()}
    return {"n": len(bare), **counter.cost, **most}


def default_folder(teacher: Model) -> Path:
    """Return the folder in the user's cache for a model's replies, where no `out` is wanted."""
    return cache_folder() / "bootstrap" / format_1.digest(format_1.described(teacher))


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


def _apps(teacher: Model, journal: Journal, instruction: str) -> dict[str, Application]:
    """Return the teacher. Each retry has other wording, and its examples in another order."""
    if not isinstance(teacher, ICATChain):
        # By FTD, since a saved run's replies are found only under the same examples.
        starter = FTDExampleSelector.from_examples(load_examples("starter"))
        teacher = create_icat_chain(teacher, starter)
    chain = cast(ICATChain, teacher)
    if (selector := chain.selector) is None:
        raise ValueError(
            "The teacher's prompt selects its own examples, so they could show it an answer. "
            "Give create_icat_chain the selector itself."
        )
    if isinstance(selector, StoreSelector):
        # The pool's owner sees every tenant's examples.
        selector = copy(selector)
        selector.tenant_key, selector.escape_braces = None, False

    def attempt(inputs: leaks.Row) -> str:
        question, retry = inputs["asked"], inputs["retry"]
        approach = f"Attempt {retry + 1}. {_APPROACHES[(retry - 1) % len(_APPROACHES)]}"
        told = "\n".join(filter(None, [instruction, approach if retry else ""]))
        variables = question_variables(selector, question["question"], question)
        found = read_examples(selector, selector.select_examples(variables))
        flat = [ScoredExample(leaks.transfer_example(example), None) for example in found]
        shown = leaks.other_questions(flat, question["question"])
        turn = retry % len(shown) if shown else 0

        def ask(chosen: leaks.Chosen) -> ICATResult:
            parts = {"model": journal.bind(instruction=told), "selector": chosen}
            return chain.model_copy(update=parts).invoke(question)

        return leaks.answer_with([*shown[turn:], *shown[:turn]], ask)

    return {"reasoning": attempt}


def _is_right(trial: Trial) -> bool:
    return (trial.score or 0) >= 1


def _result(cases: list[Case], reasoning: list[str], tried: list[list[Trial]]) -> Bootstrapped:
    examples, trials = Bootstrapped(), [trial for own in tried for trial in own]
    examples.dropped = []
    for case, text, own in zip(cases, reasoning, tried, strict=True):
        if text:
            examples.append(_example(case, text))
            continue
        answered = "no reasoning" if _is_right(own[-1]) else "wrong answer"
        reason = answered if own[-1].status == "answered" else own[-1].status
        attempts = [trial.problem or trial.result.answer for trial in own]
        examples.dropped.append({"pair": dict(case.row), "reason": reason, "attempts": attempts})
    names = ("requests", "input_tokens", "output_tokens")
    examples.usage = {name: sum(getattr(trial, name) or 0 for trial in trials) for name in names}
    return examples


def _example(case: Case, reasoning: str) -> dict[str, Any]:
    """Return the user's row with its reasoning. All its own fields stay."""
    example, gold = dict(case.row), case.gold
    # A prompt must show one answer: no list of those that would do, and no choice's position.
    if isinstance(example.get("answer"), list) and gold.answer in example["answer"]:
        example |= {"answer": gold.answer, "aliases": list(gold.aliases)}
    elif "answer" in example and gold.answer in gold.choices:
        example["answer"] = gold.answer
    if case.example.reasoning:
        return example
    if "inputs" in example and isinstance(example.get("outputs"), dict):
        return {**example, "outputs": {**example["outputs"], "reasoning": reasoning}}
    return {**example, "reasoning": reasoning}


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
