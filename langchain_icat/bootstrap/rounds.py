"""Ask for reasoning in rounds, and keep what reaches the right answer."""

import os
import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.runnables import RunnableLambda
from tqdm import tqdm

from langchain_icat.bootstrap.destination import Destination
from langchain_icat.bootstrap.pairs import Pair, read_pairs
from langchain_icat.bootstrap.teacher import Teacher
from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.journal.giving_up import Patience
from langchain_icat.journal.recorded_model import ProviderError, RecordedModel, requests_at_a_time
from langchain_icat.journal.run_folder import Log
from langchain_icat.journal.workers import outcomes
from langchain_icat.options import estimate_tokens, whole_number
from langchain_icat.records import ICATResult
from langchain_icat.scoring.cases import Cases
from langchain_icat.scoring.metrics import Metric, MetricError, MetricOption, read_metric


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
class _Progress:
    """How far one pair has come."""

    pair: Pair
    reasoning: str = ""
    replies: int = 0
    reason: str = ""
    attempts: list[str] = field(default_factory=list)
    failure: BaseException | None = None

    @property
    def is_kept(self) -> bool:
        return self.pair.has_reasoning or bool(self.reasoning)


def bootstrap_examples(
    pairs: Cases,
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
    states = [_Progress(pair) for pair in read_pairs(pairs, input_keys, output_keys)]
    asker, destination = Teacher(teacher, instruction), Destination(out)
    concurrency = requests_at_a_time(asker.model, concurrency)
    with destination.claimed(asker.model) as log:
        usage = _ask_in_rounds(states, asker, judge, log, attempts, concurrency)
        examples = Bootstrapped(s.pair.example(s.reasoning) for s in states if s.is_kept)
        examples.usage = usage
        examples.dropped = [
            {"pair": dict(s.pair.case.values), "reason": s.reason, "attempts": s.attempts}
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
    pairs: Cases,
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
    attempts, sizes = whole_number(attempts, "attempts", 1), []

    def count(prompt: Conversation) -> str:
        sizes.append(estimate_tokens(prompt.to_string()))
        return "[Final Answer]: unknown"

    counter = RunnableLambda(count)
    asker = Teacher(counter if teacher is None else teacher, instruction)
    bare = [pair for pair in read_pairs(pairs, input_keys, output_keys) if not pair.has_reasoning]
    for pair in tqdm(bare, desc="Counting", disable=None, leave=False):
        with suppress(OutputParserException):
            model = RecordedModel(counter, Log(), "", threading.Event(), instruction)
            asker.ask(pair.case.gold, 0, model)
    first = {"requests": len(sizes), "prompt_tokens": sum(sizes)}
    return {"n": len(bare), **first, **{f"most_{k}": attempts * v for k, v in first.items()}}


def _ask_in_rounds(
    states: Sequence[_Progress],
    teacher: Teacher,
    metric: Metric,
    log: Log,
    attempts: int,
    concurrency: int,
) -> dict[str, int]:
    usage = Counter({"requests": 0, "input_tokens": 0, "output_tokens": 0})
    asked = [state for state in states if not state.is_kept]
    patience = Patience(has_succeeded=False)

    def attempt(state: _Progress, stop: threading.Event) -> tuple[_Progress, Any, RecordedModel]:
        model = RecordedModel(
            teacher.model, log, "reasoning", stop, teacher.instruction(state.replies)
        )
        try:
            return state, teacher.ask(state.pair.case.gold, state.replies, model), model
        except (OutputParserException, ProviderError) as error:
            return state, error, model

    for number in range(1, attempts + 1):
        waiting, stop = [state for state in asked if not state.is_kept], threading.Event()
        arriving = outcomes(partial(attempt, stop=stop), waiting, concurrency, stop)
        bar = tqdm(arriving, f"Attempt {number}", len(waiting), disable=None, leave=False)
        with closing(arriving):
            for state, outcome, model in bar:
                usage["requests"] += len(model.replies)
                for counts in filter(None, (reply.usage_metadata for reply in model.replies)):
                    usage["input_tokens"] += counts["input_tokens"]
                    usage["output_tokens"] += counts["output_tokens"]
                _note(state, outcome, metric)
                patience.note(state.failure)
    failures = [state.failure for state in asked if state.failure]
    if failures and len(failures) == len(asked):
        raise failures[0]
    return dict(usage)


def _note(state: _Progress, outcome: ICATResult | Exception, metric: Metric) -> None:
    """Judge an attempt, here in the caller's thread, where a metric's database is open."""
    # A request that failed is made again as it was.
    state.replies += not isinstance(outcome, ProviderError)
    state.failure = None
    try:
        if isinstance(outcome, Exception):
            raise outcome
        is_right = metric(state.pair.case, outcome.answer) >= 1
    except OutputParserException as error:
        state.reason = "unreadable"
        state.attempts.append(str(error).partition("\nFor troubleshooting")[0])
    except (ProviderError, MetricError) as error:
        state.reason, state.failure = "error", error.__cause__
        state.attempts.append(str(error))
    else:
        state.reason = "no reasoning" if is_right else "wrong answer"
        state.attempts.append(outcome.answer)
        state.reasoning = outcome.reasoning if is_right else ""
