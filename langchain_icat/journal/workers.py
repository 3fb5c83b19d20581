"""Work on a few items at a time, in threads that Ctrl-C does not wait for.

`batch_as_completed` will not do: its executor joins every request under way before it lets an
interrupt through, and again when Python exits, so one hung request would hang the command.
"""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar

from tqdm import tqdm

THREAD_NAME = "icat-evaluation"
_REFUSALS_TO_GIVE_UP = 10
_HOPELESS_STATUSES = (401, 403, 404)

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def outcomes(
    work: Callable[[Item, threading.Event], tuple[Outcome, BaseException | None]],
    items: Sequence[Item],
    concurrency: int,
    activity: str,
    done: int = 0,
) -> Generator[Outcome, None, None]:
    """Yield outcomes as they come, under a progress bar that starts at `done`.

    `work` returns an outcome and the failure of its request, if any. Its event is set once the
    run is ending. If the provider refuses the first ten requests outright, its error is raised.
    """
    stop, errors, refusals = threading.Event(), 0, 0
    bar = tqdm(desc=activity, total=done + len(items), initial=done, disable=None, leave=False)
    arriving = _in_threads(lambda item: work(item, stop), items, concurrency, stop)
    with bar, closing(arriving):
        for count, (outcome, failure) in enumerate(arriving, start=done + 1):
            if failure:
                errors, refusals = errors + 1, refusals + _is_hopeless(failure)
                if errors == count and refusals >= _REFUSALS_TO_GIVE_UP:
                    raise failure
                bar.set_postfix(errors=errors, refresh=False)
            bar.update()
            yield outcome


def _is_hopeless(error: BaseException) -> bool:
    # By name, because providers' clients are split between httpx and httpx2.
    if isinstance(error, ConnectionRefusedError) or type(error).__name__ == "ConnectError":
        return True
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status in _HOPELESS_STATUSES or bool(error.__cause__ and _is_hopeless(error.__cause__))


def _in_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], count: int, stop: threading.Event
) -> Generator[Outcome, None, None]:
    if count == 1:
        # In the caller's own thread, which work that is not thread-safe needs.
        yield from map(work, items)
        return
    waiting: SimpleQueue[Item] = SimpleQueue()
    for item in items:
        waiting.put(item)
    finished: SimpleQueue[list[Outcome] | BaseException] = SimpleQueue()

    def serve() -> None:
        try:
            while not stop.is_set() and (taken := _take(waiting)):
                finished.put([work(taken[0])])
        except BaseException as error:
            finished.put(error)
            stop.set()

    try:
        for _ in range(min(count, len(items))):
            # The context carries the caller's LangChain callbacks and tracing.
            run = copy_context().run
            threading.Thread(target=run, args=[serve], name=THREAD_NAME, daemon=True).start()
        for _ in items:
            # An endless wait cannot be interrupted on Windows.
            while not (taken := _take(finished, seconds=0.2)):
                pass
            if isinstance(taken[0], BaseException):
                raise taken[0]
            yield taken[0][0]
    finally:
        stop.set()


def _take(queue: "SimpleQueue[Item]", seconds: float = 0) -> list[Item]:
    try:
        return [queue.get(timeout=seconds)]
    except Empty:
        return []
