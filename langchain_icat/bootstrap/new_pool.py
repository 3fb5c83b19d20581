"""Have a model write a pool, or say what that would cost."""

import os
import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.exceptions import OutputParserException
from tqdm import tqdm

from langchain_icat.bootstrap.destination import Destination
from langchain_icat.bootstrap.rounds import Progress, ask_in_rounds
from langchain_icat.bootstrap.teacher import Teacher
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import load_examples
from langchain_icat.datasets.sources import Source
from langchain_icat.examples.fields import nested_inputs
from langchain_icat.journal.counting_model import CountingModel
from langchain_icat.journal.recorded_model import RecordedModel, requests_at_a_time
from langchain_icat.journal.run_folder import Log
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.cases import Case, example_cases, given_records
from langchain_icat.scoring.metrics import MetricOption, read_metric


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
        out: A folder, or a file such as `pool.jsonl`. Replies are saved as they arrive, so the
            same call resumes, and more pairs or attempts cost only what is new.
        instruction: What the model must know for every pair, such as a database's schema.
        input_keys: The keys of the question, unless they are usual ones.
        output_keys: The keys of the answer, unless they are usual ones.
        concurrency: The most requests at a time.

    Returns:
        A list of examples, with the attributes `dropped` and `usage`.
    """
    attempts, judge = whole_number(attempts, "attempts", 1), read_metric(metric)
    states = [Progress(pair) for pair in _read_pairs(pairs, input_keys, output_keys)]
    asker, destination = Teacher(teacher, instruction), Destination(out)
    concurrency = requests_at_a_time(asker.model, concurrency)
    with destination.claimed(asker.model) as log:
        usage = ask_in_rounds(states, asker, judge, log, attempts, concurrency)
        examples = Bootstrapped(_example(s.pair, s.reasoning) for s in states if s.is_kept)
        examples.usage = usage
        examples.dropped = [
            {"pair": dict(s.pair.row), "reason": s.reason, "attempts": s.attempts}
            for s in states
            if not s.is_kept
        ]
        destination.write(examples, examples.dropped)
    if examples.dropped:
        counts = Counter(each["reason"] for each in examples.dropped).most_common()
        reasons = ", ".join(f"{reason} ({count})" for reason, count in counts)
        warnings.warn(
            f"Dropped {len(examples.dropped)} of {len(states)} pairs: {reasons}. They are listed "
            f"in {destination.dropped_file or 'the attribute dropped'}.",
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
) -> dict[str, int]:
    """Return what `bootstrap_examples` would send, without calling a model.

    `requests` and `prompt_tokens` are those of the first attempts, and `most_requests` and
    `most_prompt_tokens` those of all. Tokens are counted at four bytes each, and follow-ups for
    replies that lack a final line come on top.
    """
    attempts, counter = whole_number(attempts, "attempts", 1), CountingModel()
    asker = Teacher(counter if teacher is None else teacher, instruction)
    bare = [pair for pair in _read_pairs(pairs, input_keys, output_keys) if not pair.reasoning]
    for pair in tqdm(bare, desc="Counting", disable=None, leave=False):
        with suppress(OutputParserException):
            model = RecordedModel(counter, Log(), "", threading.Event(), instruction)
            asker.ask(pair.gold, 0, model)
    most = {f"most_{name}": attempts * count for name, count in counter.cost.items()}
    return {"n": len(bare), **counter.cost, **most}


def _read_pairs(
    source: Source, input_keys: Sequence[str] | None, output_keys: Sequence[str] | None
) -> list[Case]:
    asking = checked_keys(input_keys, "input_keys") or []
    answering = checked_keys(output_keys, "output_keys") or []
    pairs = example_cases(given_records(source, load_examples), asking, answering, "Pair {}")
    if not pairs:
        raise ValueError("There are no pairs. Give at least one question with its answer.")
    return pairs


def _example(pair: Case, reasoning: str) -> dict[str, Any]:
    """Return the user's row with its reasoning. All its own fields stay."""
    example, gold = dict(pair.row), pair.gold
    # A prompt must show one answer: no list of those that would do, and no choice's position.
    if isinstance(example.get("answer"), list) and gold.answer in example["answer"]:
        example |= {"answer": gold.answer, "aliases": list(gold.aliases)}
    elif "answer" in example and gold.answer in gold.choices:
        example["answer"] = gold.answer
    if reasoning and nested_inputs(example) and isinstance(example.get("outputs"), dict):
        return {**example, "outputs": {**example["outputs"], "reasoning": reasoning}}
    return {**example, "reasoning": reasoning} if reasoning else example
