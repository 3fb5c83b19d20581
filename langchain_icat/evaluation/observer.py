"""Gather what happens inside one call of an application."""

import threading
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs

from langchain_icat.chains.arriving_reply import token_usage
from langchain_icat.journal.saved_values import as_json
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.selectors.tracing import SELECTION_TAG


class Observer(BaseCallbackHandler):
    """Hears of requests and selections through LangChain's callbacks, or is told of them.

    Attributes:
        stop: Set once the run is ending, after which no request should start.
        usages: The tokens of each request, or `None` where the model gave no count.
        examples: The examples that were selected.
        result: The reply in its parts, as far as they are known.
        replayed_seconds: How long the replies that came from a log once took.
        support: How many of the supporting passages were retrieved.
    """

    run_inline = True

    def __init__(self, stop: threading.Event | None = None) -> None:
        self.stop = stop or threading.Event()
        self.usages: list[UsageMetadata | None] = []
        self.examples: list[ScoredExample] = []
        self.result = ICATResult()
        self.replayed_seconds = 0.0
        self.support: dict[str, int] | None = None
        self._selections: set[UUID] = set()

    @property
    def config(self) -> RunnableConfig:
        """The caller's config, with this among its callbacks."""
        return merge_configs(ensure_config(), {"callbacks": [self]})

    def tokens(self, side: str) -> int | None:
        """Return the sum of `input_tokens` or `output_tokens`, if any request counted them."""
        counted: list[Mapping[str, Any]] = [usage for usage in self.usages if usage]
        return sum(usage[side] for usage in counted) if counted else None

    def on_chain_start(
        self, *args: Any, run_id: UUID, tags: list[str] | None = None, **kwargs: Any
    ) -> None:
        """Mark a selection."""
        if SELECTION_TAG in (tags or ()):
            self._selections.add(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        """Keep a selection's examples. An agent may select the same ones on each turn."""
        if run_id in self._selections and isinstance(outputs, Mapping):
            for each in outputs.get("examples", ()):
                example = as_json(each["example"])
                if all(example != known.example for known in self.examples):
                    self.examples.append(ScoredExample(example, each["distance"]))

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        """Count a request, and keep its reply."""
        replies = [candidates[0] for candidates in response.generations if candidates]
        message = getattr(replies[0], "message", None) if replies else None
        usage = getattr(message, "usage_metadata", None)
        counts = (response.llm_output or {}).get("token_usage") or {}
        if not usage and {"prompt_tokens", "completion_tokens"} <= set(counts):
            usage = token_usage(counts["prompt_tokens"], counts["completion_tokens"])
        self.usages.append(usage)
        texts = [self.result.text, *(str(reply.text) for reply in replies)]
        self.result = self.result.model_copy(update={"text": "\n\n".join(filter(None, texts))})
