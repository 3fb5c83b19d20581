"""Call a Runnable or a function, sync or async, from any thread."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSequence
from langchain_core.runnables.config import set_config_context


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


def call(app: Any, given: Any, config: RunnableConfig, loop: asyncio.AbstractEventLoop) -> Any:
    """Return an application's output. Whatever it calls of LangChain gets `config`."""
    runnable = app if isinstance(app, Runnable) else RunnableLambda(app)

    def finished() -> Any:
        output = runnable.ainvoke(given) if _needs_awaiting(runnable) else runnable.invoke(given)
        # Also as from `lambda case: chain.ainvoke(case)`.
        if inspect.isawaitable(output):
            return asyncio.run_coroutine_threadsafe(_awaited(output), loop).result()
        return output

    with set_config_context(config) as context:
        return context.run(finished)


async def _awaited(output: Awaitable[Any]) -> Any:
    return await output


def _needs_awaiting(runnable: Runnable[Any, Any]) -> bool:
    if isinstance(runnable, RunnableLambda):
        return not hasattr(runnable, "func")
    return isinstance(runnable, RunnableSequence) and any(map(_needs_awaiting, runnable.steps))
