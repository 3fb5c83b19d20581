"""Put each case to each method, and keep what comes back."""

import threading
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel, ValidationError

from langchain_icat.evaluation.apps.outputs import answer_text, output_text
from langchain_icat.evaluation.observer import Observer
from langchain_icat.journal.recorded_model import ProviderError
from langchain_icat.journal.run_folder import Log
from langchain_icat.journal.saved_values import as_json, from_json, survives_saving
from langchain_icat.journal.workers import outcomes
from langchain_icat.records import ICATResult
from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.metrics import MetricError

# Returns its output for the case with this number.
App = Callable[[int, Observer], Any]


@dataclass(frozen=True)
class Contest:
    """The methods of a run and their cases.

    Attributes:
        methods: For each name, what makes its app. It is called only if a case is left to do.
        cases: The cases by their numbers, under which results are saved.
        heading: What the summary says of the run as a whole.
        failure: The errors that cost one trial. Any other ends the run.
        paper: The paper's accuracy for each method that has one.
    """

    methods: Mapping[str, Callable[[], App]]
    cases: Mapping[int, Case]
    heading: Mapping[str, Any] = field(default_factory=dict)
    failure: type[Exception] = Exception
    paper: Mapping[str, float | None] = field(default_factory=dict)


class Trial(BaseModel):
    """What one method made of one case.

    Attributes:
        result: The output as the report shows it.
        output: Unless the output is the text `result.answer`: its `value` as JSON, and whether
            that `is_whole`.
        score: What the metric made of an answer. It is saved apart, as the metric may change.
    """

    method: str
    number: int
    status: Literal["answered", "unreadable", "error"]
    result: ICATResult
    problem: str = ""
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    seconds: float
    support: dict[str, int] | None = None
    output: dict[str, Any] | None = None
    score: float | None = None

    @property
    def key(self) -> str:
        """What it is saved under."""
        return f"{self.method}/{self.number}"

    def saved_output(self) -> list[Any]:
        """Return the output in a list, which is empty if it cannot be made again."""
        if self.output is None:
            return [self.result.answer]
        with suppress(ValueError):
            return [from_json(self.output["value"])] if self.output["is_whole"] else []
        return []


def finished_trial(results: Log, name: str, number: int) -> Trial | None:
    """Return a saved trial, unless it failed."""
    with suppress(ValidationError):
        trial = Trial.model_validate(results.get(f"{name}/{number}"))
        return None if trial.status == "error" else trial
    return None


def run_trials(
    contest: Contest,
    waiting: list[tuple[str, int]],
    results: Log,
    concurrency: int,
    activity: str = "Asking",
) -> Generator[tuple[Trial, Any], None, None]:
    """Yield the trial of each waiting name and number with its output, once it has been saved."""
    apps = {name: contest.methods[name]() for name in dict(waiting)}

    def attempt(key: tuple[str, int], stop: threading.Event) -> tuple[Any, BaseException | None]:
        trial, output, failure = _try(contest, apps[key[0]], *key, Observer(stop))
        results.add(trial.key, trial.model_dump(exclude={"score"}))
        return (trial, output), failure

    done = len(contest.methods) * len(contest.cases) - len(waiting)
    return outcomes(attempt, waiting, concurrency, activity, done)


def _try(
    contest: Contest, app: App, name: str, number: int, observer: Observer
) -> tuple[Trial, Any, BaseException | None]:
    start = time.perf_counter()
    output = failure = None
    outcome: dict[str, Any] = {"status": "answered"}
    try:
        output = app(number, observer)
    except OutputParserException as error:
        outcome = {"status": "unreadable", "problem": _problem(error)}
    except contest.failure as error:
        failure = error.__cause__ if isinstance(error, ProviderError) else error
        kind = "" if isinstance(error, ProviderError) else f"{type(error).__name__}: "
        outcome = {"status": "error", "problem": kind + _problem(error)}
    seconds = time.perf_counter() - start + observer.replayed_seconds
    result = output if isinstance(output, ICATResult) else observer.result
    shown: dict[str, Any] = {"examples": result.examples or observer.examples}
    if outcome["status"] == "answered":
        try:
            shown["answer"] = output_text(output, contest.cases[number])
        except MetricError:
            shown["answer"] = answer_text(output)
        if not isinstance(output, str) or output != shown["answer"]:
            outcome["output"] = {"value": as_json(output), "is_whole": survives_saving(output)}
    trial = Trial(
        method=name,
        number=number,
        **outcome,
        result=result.model_copy(update=shown),
        requests=len(observer.usages),
        input_tokens=observer.tokens("input_tokens"),
        output_tokens=observer.tokens("output_tokens"),
        seconds=seconds,
        support=observer.support,
    )
    return trial, output, failure


def _problem(error: Exception) -> str:
    return str(error).partition("\nFor troubleshooting")[0]
