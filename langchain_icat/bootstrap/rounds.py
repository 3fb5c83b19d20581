"""Ask for reasoning in rounds, and judge each attempt."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from langchain_core.exceptions import OutputParserException

from langchain_icat.bootstrap.teacher import Teacher
from langchain_icat.journal.recorded_model import ProviderError, RecordedModel
from langchain_icat.journal.run_folder import Log
from langchain_icat.journal.workers import outcomes
from langchain_icat.records import ICATResult
from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.metrics import Metric, MetricError


@dataclass
class Progress:
    """How far one pair has come."""

    pair: Case
    reasoning: str = ""
    replies: int = 0
    reason: str = ""
    attempts: list[str] = field(default_factory=list)
    failure: BaseException | None = None

    @property
    def is_kept(self) -> bool:
        """Whether the pair has reasoning, its own or the model's."""
        return bool(self.pair.reasoning or self.reasoning)


def ask_in_rounds(
    states: Sequence[Progress],
    teacher: Teacher,
    metric: Metric,
    log: Log,
    attempts: int,
    concurrency: int,
) -> dict[str, int]:
    """Try each pair until it is kept or has had its attempts, and return what that used."""
    usage = Counter({"requests": 0, "input_tokens": 0, "output_tokens": 0})
    asked = [state for state in states if not state.is_kept]

    def attempt(state: Progress, stop: threading.Event) -> tuple[Any, BaseException | None]:
        model = RecordedModel(
            teacher.model, log, "reasoning", stop, teacher.instruction(state.replies)
        )
        try:
            return (state, teacher.ask(state.pair.gold, state.replies, model), model), None
        except OutputParserException as error:
            return (state, error, model), None
        except ProviderError as error:
            return (state, error, model), error.__cause__

    for number in range(1, attempts + 1):
        waiting = [state for state in asked if not state.is_kept]
        done = len(asked) - len(waiting)
        with closing(
            outcomes(attempt, waiting, concurrency, f"Attempt {number}", done)
        ) as arriving:
            for state, outcome, model in arriving:
                usage["requests"] += len(model.replies)
                for counts in filter(None, (reply.usage_metadata for reply in model.replies)):
                    usage["input_tokens"] += counts["input_tokens"]
                    usage["output_tokens"] += counts["output_tokens"]
                _note(state, outcome, metric)
    failures = [state.failure for state in asked if state.failure]
    if failures and len(failures) == len(asked):
        raise failures[0]
    return dict(usage)


def _note(state: Progress, outcome: ICATResult | Exception, metric: Metric) -> None:
    """Judge an attempt, here in the caller's thread, where a metric's database is open."""
    # A request that failed is made again as it was.
    state.replies += not isinstance(outcome, ProviderError)
    state.failure = None
    try:
        if isinstance(outcome, Exception):
            raise outcome
        is_right = metric(state.pair, outcome.answer) >= 1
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
