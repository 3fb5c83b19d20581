"""Call a Runnable or a function, sync or async, from any thread."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from typing import Any, Self

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSequence
from langchain_core.runnables.base import coerce_to_runnable


class Caller:
    """Awaits everything in one event loop, since an async client must stay in one."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def call(self, app: Any, given: Any, config: RunnableConfig) -> Any:
        """Return an application's output."""
        runnable = coerce_to_runnable(app)
        if _needs_awaiting(runnable):
            return self._wait_for(runnable.ainvoke(given, config))
        if isinstance(app, Runnable) or inspect.isgeneratorfunction(app):
            return runnable.invoke(given, config)

        def finished(case: Any, config: RunnableConfig) -> Any:
            wants_config = "config" in inspect.signature(app).parameters
            output = app(case, config=config) if wants_config else app(case)
            # As from `lambda case: chain.ainvoke(case)`.
            return self._wait_for(output) if inspect.isawaitable(output) else output

        return RunnableLambda(finished, name=runnable.get_name()).invoke(given, config)

    def _wait_for(self, output: Awaitable[Any]) -> Any:
        async def result() -> Any:
            return await output

        return asyncio.run_coroutine_threadsafe(result(), self._loop).result()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()


def _needs_awaiting(runnable: Runnable[Any, Any]) -> bool:
    if isinstance(runnable, RunnableLambda):
        return not hasattr(runnable, "func")
    return any(
        map(_needs_awaiting, runnable.steps if isinstance(runnable, RunnableSequence) else ())
    )
