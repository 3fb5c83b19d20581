"""Put cases to applications, sync or async, note what happens inside them, and score the output."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence
from langchain_core.runnables.config import ensure_config, merge_configs, set_config_context
from pydantic import BaseModel, Field

from langchain_icat.datasets.loading import Case
from langchain_icat.environment import progress_bar
from langchain_icat.evaluation.folder import Log
from langchain_icat.evaluation.outputs import (
    answer_text,
    as_json,
    output_text,
    restored_output,
    saved_output,
)
from langchain_icat.options import whole_number
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.redaction import causes, error_text, safe_error
from langchain_icat.scoring.metrics import MetricError, MetricOption, read_metric
from langchain_icat.selectors import SELECTION_TAG

Application = Runnable[Any, Any] | Callable[[dict[str, Any]], Any]
THREAD_NAME = "icat-evaluation"
_FAILURES_TO_GIVE_UP = 10


class Trial(BaseModel):
    """What one application made of one case, as a line of `results.jsonl` holds it.

    Attributes:
        result: The output as the report shows it.
        problem: The error, or of an answered trial, why no answer can be found in its output.
        output: What `saved_output` makes of the output, unless that is the text `result.answer`.
        value: The output itself. This and the attributes below are not saved.
        is_fresh: Whether it took more than saved results or replies.
    """

    method: str
    number: int
    status: Literal["answered", "unreadable", "error"] = "answered"
    result: ICATResult = ICATResult()
    problem: str = ""
    requests: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float = 0.0
    output: dict[str, Any] | None = None
    value: Any = Field(default=None, exclude=True)
    failure: Any = Field(default=None, exclude=True)
    score: float | None = Field(default=None, exclude=True)
    is_fresh: bool = Field(default=False, exclude=True)

    @property
    def key(self) -> str:
        """What it is saved under."""
        return f"{self.method}/{self.number}"

    def take(self, output: Any, case: Case) -> None:
        """Take an output with the answer in it, or with the problem that it has none."""
        try:
            answer, self.problem = answer_text(output, case), ""
        except MetricError as error:
            answer, self.problem = output_text(output), str(error)
        self.value, self.result = output, self.result.model_copy(update={"answer": answer})
        is_text = isinstance(output, str) and output == answer
        self.output = None if is_text else saved_output(output)


class Reply(NamedTuple):
    """A model's reply, with its `input_tokens` and `output_tokens` if they were counted."""

    text: str
    usage: Mapping[str, Any]
    seconds: float = 0.0
    was_saved: bool = False


@dataclass(eq=False)
class Observer(BaseCallbackHandler):
    """Hears of a trial's requests and selections, however deep in the application they are.

    Attributes:
        recorded: The replies that came through a journal, saved or new. They count in place of
            those that were heard, since no callback hears of a saved one.
        result: What `evaluate`'s and `bootstrap_examples`' own applications have so far.
    """

    trial: Trial
    heard: list[Reply] = field(default_factory=list)
    selected: list[ScoredExample] = field(default_factory=list)
    recorded: list[Reply] = field(default_factory=list)
    result: ICATResult | None = None
    run_inline: bool = True
    _selections: set[UUID] = field(default_factory=set)

    def on_chain_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        if SELECTION_TAG in (details.get("tags") or ()):
            self._selections.add(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        for each in outputs["examples"] if run_id in self._selections else ():
            example = as_json(each["example"])
            # An agent may select the same ones on each turn.
            if all(example != known.example for known in self.selected):
                self.selected.append(ScoredExample(example, each["distance"]))

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        # A completion model gives its counts only here.
        counts = (response.llm_output or {}).get("token_usage") or {}
        read, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
        for first, *_others in filter(None, response.generations):
            usage = getattr(getattr(first, "message", None), "usage_metadata", None)
            usage = usage or {"input_tokens": read, "output_tokens": written}
            self.heard.append(Reply(str(first.text), usage))

    def finish(self, output: Any, seconds: float) -> None:
        """Enter into the trial all that is known of it but the answer."""
        trial, replies = self.trial, self.recorded or self.heard
        result = self.result or (output if isinstance(output, ICATResult) else ICATResult())
        examples = result.examples if self.result else result.examples or self.selected
        text = result.text or "\n\n".join(reply.text for reply in replies)
        trial.result = result.model_copy(update={"examples": examples, "text": text})
        trial.requests = len(replies)
        trial.seconds = sum(reply.seconds for reply in self.recorded) or seconds
        trial.is_fresh = not (replies and all(reply.was_saved for reply in replies))
        for name in ("input_tokens", "output_tokens"):
            counts = [reply.usage[name] for reply in replies if reply.usage.get(name) is not None]
            setattr(trial, name, sum(counts) if counts else None)


OBSERVER: ContextVar[Observer] = ContextVar("observer")


class Runner:
    """Makes and scores trials, and raises the cause if the provider or the metric only fails."""

    def __init__(self, metric: MetricOption = "accuracy", concurrency: int = 1) -> None:
        self.metric = read_metric(metric)
        self._concurrency = whole_number(concurrency, "concurrency", 1)
        self._refusals: list[BaseException] = []
        self._metric_errors: list[BaseException] = []
        self._has_answer = self._has_score = False

    def run(
        self, apps: Mapping[str, Application], cases: Mapping[int, Case], log: Log | None = None
    ) -> list[Trial]:
        """Return the scored trials in order of case, after making those that `log` lacks."""
        log, trials, waiting = log or Log(), [], []
        with _event_loop() as loop:
            for number, case in cases.items():
                for name, app in apps.items():
                    blank = Trial(method=name, number=number)
                    trials.append(saved := self._saved(log.records.get(blank.key), case) or blank)
                    if saved is blank:
                        waiting.append(partial(_make, blank, app, case, loop, log))
                    else:
                        self._score(saved, case)
            with progress_bar("Asking", len(waiting), "case") as bar:
                for trial in _in_threads(waiting, self._concurrency):
                    self._watch_provider(trial)
                    self._score(trial, cases[trial.number])
                    bar.update()
        if self._metric_errors and not self._has_score:
            raise safe_error(self._metric_errors[0])
        return trials

    def _saved(self, record: Any, case: Case) -> Trial | None:
        """Return a saved trial, unless it failed or lacks what the metric needs."""
        # A record that is damaged, or whose output's class has changed, is made again.
        with suppress(ValueError, KeyError):
            trial = Trial.model_validate(record)
            saved = trial.output or {"value": trial.result.answer, "is_whole": True}
            if trial.status != "answered":
                return trial if trial.status == "unreadable" else None
            if not saved["is_whole"]:
                return None if self.metric.function or trial.problem else trial
            trial.take(restored_output(saved["value"]), case)
            return trial
        return None

    def _watch_provider(self, trial: Trial) -> None:
        self._has_answer |= trial.is_fresh and not trial.failure
        if any(map(_is_refusal, causes(trial.failure))):
            self._refusals.append(trial.failure)
        if len(self._refusals) >= _FAILURES_TO_GIVE_UP and not self._has_answer:
            raise safe_error(trial.failure)

    def _score(self, trial: Trial, case: Case) -> None:
        """It happens in the caller's thread, where a metric's database is open."""
        if trial.status != "answered":
            return
        try:
            if trial.problem and not self.metric.function:
                raise MetricError(trial.problem)
            scored = trial.value if self.metric.function else trial.result.answer
            trial.score = self.metric.judge(scored, case.gold, {**case.example.outputs, **case.row})
            trial.problem, self._has_score = "", True
        except MetricError as error:
            trial.status, trial.problem = "error", error_text(error)
            self._metric_errors.append(error.__cause__ or error)
        if len(self._metric_errors) >= _FAILURES_TO_GIVE_UP and not self._has_score:
            raise safe_error(self._metric_errors[0])


def raise_failure(trials: Sequence[Trial]) -> None:
    """Raise the first error that an application met, if there is one."""
    for trial in trials:
        if trial.failure:
            raise safe_error(trial.failure)


def _make(
    trial: Trial, app: Application, case: Case, loop: asyncio.AbstractEventLoop, log: Log
) -> Trial:
    """Fill in a blank trial and save it."""
    OBSERVER.set(observer := Observer(trial))
    runnable = app if isinstance(app, Runnable) else RunnableLambda(app)
    # Each gets a copy, so that none can change another's case.
    inputs, output, start = deepcopy(dict(case.example.inputs)), None, time.perf_counter()
    try:
        with set_config_context(merge_configs(ensure_config(), {"callbacks": [observer]})) as ours:
            output = ours.run(runnable.ainvoke if _is_async(runnable) else runnable.invoke, inputs)
            # Also as from `lambda case: chain.ainvoke(case)`.
            if inspect.isawaitable(output):
                awaiting = asyncio.wait_for(output, None)
                output = ours.run(asyncio.run_coroutine_threadsafe, awaiting, loop).result()
    except OutputParserException as error:
        trial.status, trial.problem = "unreadable", error_text(error)
    except Exception as error:
        trial.status, trial.failure = "error", error
        trial.problem = f"{type(error).__name__}: {error_text(error)}"
    observer.finish(output, time.perf_counter() - start)
    if trial.status == "answered":
        trial.take(output, case)
    log.add(trial.key, trial.model_dump())
    return trial


def _is_async(runnable: Runnable[Any, Any]) -> bool:
    if isinstance(runnable, RunnableLambda):
        return not hasattr(runnable, "func")
    return isinstance(runnable, RunnableSequence) and any(map(_is_async, runnable.steps))


def _is_refusal(error: BaseException) -> bool:
    holders = (error, getattr(error, "response", None))
    statuses = [getattr(each, name, None) for each in holders for name in ("status_code", "code")]
    # By name, because providers' clients are split between httpx and httpx2.
    is_unreachable = type(error).__name__ in ("ConnectError", "ConnectionRefusedError")
    return is_unreachable or any(status in (401, 403, 404) for status in statuses)


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Give one running loop for a whole run, since an async client must stay in one."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop):
            loop.run_forever()

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)


def _in_threads(jobs: Sequence[Callable[[], Trial]], count: int) -> Iterator[Trial]:
    """An executor will not do: it waits for a request that hangs, on Ctrl-C and again at exit."""
    finished: SimpleQueue[Trial | BaseException] = SimpleQueue()

    def serve(job: Callable[[], Trial]) -> None:
        try:
            finished.put(job())
        except BaseException as error:
            finished.put(error)

    def next_finished() -> Trial:
        while True:
            # An endless wait cannot be interrupted on Windows.
            with suppress(Empty):
                if isinstance(outcome := finished.get(timeout=0.2), BaseException):
                    raise outcome
                return outcome

    for started, job in enumerate(jobs):
        if started >= count:
            yield next_finished()
        # The context carries the caller's LangChain callbacks and tracing.
        run = copy_context().run
        if count == 1:
            # In the caller's own thread, which work that is not thread-safe needs.
            run(serve, job)
        else:
            threading.Thread(target=run, args=[serve, job], name=THREAD_NAME, daemon=True).start()
    for _ in jobs[:count]:
        yield next_finished()
