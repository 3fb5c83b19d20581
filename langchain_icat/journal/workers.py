"""Work on a few items at a time, in threads that Ctrl-C does not wait for.

`batch_as_completed` will not do: its executor joins every request under way before it lets an
interrupt through, and again when Python exits, so one hung request would hang the command.
"""

import threading
from collections.abc import Callable, Generator, Sequence
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar

THREAD_NAME = "icat-evaluation"

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def outcomes(
    work: Callable[[Item], Outcome], items: Sequence[Item], count: int, stop: threading.Event
) -> Generator[Outcome, None, None]:
    """Yield outcomes as they come. The first error, or closing the generator, sets `stop`."""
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
