"""Put one case to one application, sync or async, and note all that happens inside it."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence, ensure_config
from langchain_core.runnables.config import merge_configs, set_config_context
from pydantic import BaseModel, Field

from langchain_icat.datasets.loading import Case
from langchain_icat.evaluation.outputs import answer_text, output_text, saved_output
from langchain_icat.journal.runs import Outcome, as_json, problem_text
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.metrics import MetricError
from langchain_icat.selectors import SELECTION_TAG

Application = Runnable[Any, Any] | Callable[[dict[str, Any]], Any]
# An application that replays saved replies tells its trial's fields by this custom event.
TRIAL_EVENT = "icat:trial"


class Trial(BaseModel):
    """What one application made of one case.

    Attributes:
        result: The output as the report shows it.
        problem: The error, or of an answered trial, why no answer can be found in its output.
        retrieved: The numbers of the passages that were found, by each way of retrieving.
        output: Unless the output is the text `result.answer`: its `value` as JSON, and whether
            that `is_whole`.
        score: What the metric made of the output. It is never read back, as metrics change.
        is_replayed: Whether saved replies were all that it needed.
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
    retrieved: dict[str, list[int]] | None = None
    output: dict[str, Any] | None = None
    score: float | None = Field(default=None, exclude=True)
    is_replayed: bool = Field(default=False, exclude=True)

    @property
    def key(self) -> str:
        """What it is saved under."""
        return f"{self.method}/{self.number}"


def run_trial(
    name: str, app: Application, number: int, case: Case, loop: asyncio.AbstractEventLoop
) -> Outcome:
    """Return the outcome whose value is the trial and the application's output."""
    trial, output, failure = Trial(method=name, number=number), None, None
    observer, start = _Observer(trial), time.perf_counter()
    # Each gets a copy, so that none can change another's case.
    inputs = deepcopy(dict(case.example.inputs))
    try:
        with set_config_context(merge_configs(ensure_config(), {"callbacks": [observer]})) as ours:
            output = ours.run(_call, app, inputs, loop)
    except OutputParserException as error:
        trial.status, trial.problem = "unreadable", problem_text(error)
    except Exception as error:
        trial.status, trial.problem, failure = "error", problem_text(error), error
    trial.seconds = time.perf_counter() - start
    result = output if isinstance(output, ICATResult) else ICATResult(text=observer.text)
    trial.result = result.model_copy(update={"examples": result.examples or observer.examples})
    trial = trial.model_copy(update=observer.told)
    if trial.status == "answered":
        trial = with_answer(trial, output, case)
        if not (isinstance(output, str) and output == trial.result.answer):
            trial.output = saved_output(output)
    return Outcome((trial, output), failure, trial.is_replayed)


def with_answer(trial: Trial, output: Any, case: Case) -> Trial:
    """Return a trial with the answer in its output, or with the problem that it has none."""
    try:
        answer, problem = answer_text(output, case), ""
    except MetricError as error:
        answer, problem = output_text(output), str(error)
    result = trial.result.model_copy(update={"answer": answer})
    return trial.model_copy(update={"result": result, "problem": problem})


@contextmanager
def event_loop() -> Iterator[asyncio.AbstractEventLoop]:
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


def _call(app: Application, inputs: dict[str, Any], loop: asyncio.AbstractEventLoop) -> Any:
    runnable = app if isinstance(app, Runnable) else RunnableLambda(app)
    output = runnable.ainvoke(inputs) if _is_async(runnable) else runnable.invoke(inputs)
    # Also as from `lambda case: chain.ainvoke(case)`.
    if inspect.isawaitable(output):
        return asyncio.run_coroutine_threadsafe(_awaited(output), loop).result()
    return output


async def _awaited(output: Awaitable[Any]) -> Any:
    return await output


def _is_async(runnable: Runnable[Any, Any]) -> bool:
    if isinstance(runnable, RunnableLambda):
        return not hasattr(runnable, "func")
    return isinstance(runnable, RunnableSequence) and any(map(_is_async, runnable.steps))


class _Observer(BaseCallbackHandler):
    """Hears of an application's requests and selections, however deep inside it they are."""

    run_inline = True

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._selections: set[UUID] = set()
        self._lock = threading.Lock()
        self.examples: list[ScoredExample] = []
        self.text = ""
        self.told: dict[str, Any] = {}

    def on_chain_start(
        self, *args: Any, run_id: UUID, tags: list[str] | None = None, **kwargs: Any
    ) -> None:
        if SELECTION_TAG in (tags or ()):
            self._selections.add(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._selections and isinstance(outputs, Mapping):
            for each in outputs.get("examples", ()):
                example = as_json(each["example"])
                # An agent may select the same ones on each turn.
                if all(example != known.example for known in self.examples):
                    self.examples.append(ScoredExample(example, each["distance"]))

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        replies = [candidates[0] for candidates in response.generations if candidates]
        message = getattr(replies[0], "message", None) if replies else None
        usage = getattr(message, "usage_metadata", None) or {}
        # A completion model gives its counts only here.
        counts = (response.llm_output or {}).get("token_usage") or {}
        read = usage.get("input_tokens", counts.get("prompt_tokens"))
        written = usage.get("output_tokens", counts.get("completion_tokens"))
        with self._lock:
            trial = self._trial
            trial.requests += 1
            if read is not None and written is not None:
                trial.input_tokens = (trial.input_tokens or 0) + read
                trial.output_tokens = (trial.output_tokens or 0) + written
            self.text = "\n\n".join(filter(None, [self.text, *(str(r.text) for r in replies)]))

    def on_custom_event(self, name: str, data: Any, **kwargs: Any) -> None:
        if name == TRIAL_EVENT:
            self.told = data
