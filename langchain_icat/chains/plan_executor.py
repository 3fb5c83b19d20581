"""Carry out a plan, with or without an event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import reduce
from typing import Any

from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_executor_for_config

from langchain_icat.chains.arriving_reply import ArrivingReply
from langchain_icat.chains.effects import Ask, Call, Effect, Gather, Plan, Select, Show
from langchain_icat.chains.model_wrappers import Model, retries
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import ascored_examples, scored_examples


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

    def with_usage(self, plan: Plan[ICATResult]) -> Plan[ICATResult]:
        """Return the plan, with the tokens of all its requests in its result."""
        result = yield from plan
        usage = reduce(add_usage, self._usages) if self._usages else None
        return result.model_copy(update={"usage": usage})

    def results(self, plan: Plan[Any], streaming: bool = False) -> Iterator[Any]:
        """Yield the partial results, if streaming, and then what the plan returns."""
        for effect in (progress := _Progress(plan)):
            match effect:
                case Select(selector, variables, encoded):
                    progress.outcome = scored_examples(selector, variables, encoded)
                case Call(runnable, value):
                    progress.outcome = runnable.invoke(value, self._config)
                case Ask(prompt, watch):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and watch:
                        with reply.forgiving_first_failure(retries(self._model)):
                            for chunk in self._model.stream(prompt, reply.config):
                                if partial := watch(reply.add(chunk)):
                                    yield partial
                    if not reply.chunks:
                        reply.add(self._model.invoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Show(result) if streaming:
                    yield result
                case Gather(plans):
                    with get_executor_for_config(self._config) as executor:
                        progress.outcome = list(executor.map(next, [*map(self.results, plans)]))
        yield progress.outcome

    async def aresults(self, plan: Plan[Any], streaming: bool = False) -> AsyncIterator[Any]:
        """The async twin of `results`."""
        for effect in (progress := _Progress(plan)):
            match effect:
                case Select(selector, variables, encoded):
                    progress.outcome = await ascored_examples(selector, variables, encoded)
                case Call(runnable, value):
                    progress.outcome = await runnable.ainvoke(value, self._config)
                case Ask(prompt, watch):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and watch:
                        with reply.forgiving_first_failure(retries(self._model)):
                            async for chunk in self._model.astream(prompt, reply.config):
                                if partial := watch(reply.add(chunk)):
                                    yield partial
                    if not reply.chunks:
                        reply.add(await self._model.ainvoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Show(result) if streaming:
                    yield result
                case Gather(plans):
                    progress.outcome = await self._agather(plans)
        yield progress.outcome

    async def _agather(self, plans: Sequence[Plan[Any]]) -> list[Any]:
        limit = asyncio.Semaphore(self._config.get("max_concurrency") or len(plans))

        async def outcome(plan: Plan[Any]) -> Any:
            async with limit:
                return [result async for result in self.aresults(plan)][-1]

        tasks = [asyncio.create_task(outcome(plan)) for plan in plans]
        try:
            return await asyncio.gather(*tasks)
        finally:
            # After one has failed, the others would go on spending.
            for task in tasks:
                task.cancel()
