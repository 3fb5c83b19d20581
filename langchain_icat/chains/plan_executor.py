"""Carry out a plan, with or without an event loop."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from functools import reduce
from typing import Any

from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_executor_for_config

from langchain_icat.chains.effects import Ask, Call, Effect, Gather, Plan, Show
from langchain_icat.chains.model_wrappers import Model, retries
from langchain_icat.chains.replies import ArrivingReply, chunk_text
from langchain_icat.records import ICATResult


class _Progress:
    """A plan under way: iterate over its effects, and set `outcome` after each."""

    def __init__(self, plan: Plan[Any]) -> None:
        self._plan = plan
        self.outcome: Any = None

    def __iter__(self) -> Iterator[Effect]:
        try:
            while True:
                yield self._plan.send(self.outcome)
        except StopIteration as stop:
            self.outcome = stop.value


class Run:
    """The requests made for one question."""

    def __init__(self, model: Model, config: RunnableConfig) -> None:
        self._model = model
        self._config = config
        self._usages: list[UsageMetadata] = []

    def results(self, plan: Plan[ICATResult], *, streaming: bool) -> Iterator[ICATResult]:
        """Yield the partial results, if streaming, and then the final one."""
        progress = _Progress(plan)
        yield from self._carry_out(progress, streaming)
        yield self._with_usage(progress.outcome)

    async def aresults(
        self, plan: Plan[ICATResult], *, streaming: bool
    ) -> AsyncIterator[ICATResult]:
        """The async twin of `results`."""
        progress = _Progress(plan)
        async with aclosing(self._acarry_out(progress, streaming)) as partials:
            async for partial in partials:
                yield partial
        yield self._with_usage(progress.outcome)

    def _carry_out(self, progress: _Progress, streaming: bool) -> Iterator[ICATResult]:
        for effect in progress:
            match effect:
                case Call(runnable, value):
                    progress.outcome = runnable.invoke(value, self._config)
                case Ask(prompt, watch):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and watch:
                        with reply.forgiving_first_failure(retries(self._model)):
                            for chunk in self._model.stream(prompt, reply.config):
                                reply.chunks.append(chunk)
                                if partial := watch(chunk_text(chunk)):
                                    yield partial
                    if not reply.chunks:
                        reply.chunks.append(self._model.invoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Show(result) if streaming:
                    yield result
                case Gather(plans):
                    with get_executor_for_config(self._config) as executor:
                        progress.outcome = list(executor.map(self._outcome, plans))

    async def _acarry_out(
        self, progress: _Progress, streaming: bool
    ) -> AsyncGenerator[ICATResult, None]:
        for effect in progress:
            match effect:
                case Call(runnable, value):
                    progress.outcome = await runnable.ainvoke(value, self._config)
                case Ask(prompt, watch):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and watch:
                        with reply.forgiving_first_failure(retries(self._model)):
                            async for chunk in self._model.astream(prompt, reply.config):
                                reply.chunks.append(chunk)
                                if partial := watch(chunk_text(chunk)):
                                    yield partial
                    if not reply.chunks:
                        reply.chunks.append(await self._model.ainvoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Show(result) if streaming:
                    yield result
                case Gather(plans):
                    progress.outcome = await self._aoutcomes(plans)

    def _outcome(self, plan: Plan[Any]) -> Any:
        progress = _Progress(plan)
        list(self._carry_out(progress, streaming=False))
        return progress.outcome

    async def _aoutcomes(self, plans: Sequence[Plan[Any]]) -> list[Any]:
        limit = asyncio.Semaphore(self._config.get("max_concurrency") or len(plans))

        async def outcome(progress: _Progress) -> Any:
            async with limit:
                await anext(self._acarry_out(progress, streaming=False), None)
            return progress.outcome

        tasks = [asyncio.create_task(outcome(_Progress(plan))) for plan in plans]
        try:
            return await asyncio.gather(*tasks)
        finally:
            # After one has failed, the others would go on spending.
            for task in tasks:
                task.cancel()

    def _with_usage(self, result: ICATResult) -> ICATResult:
        usage = reduce(add_usage, self._usages) if self._usages else None
        return result.model_copy(update={"usage": usage})
