"""Count what a run would send, for its cost before anything is paid."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_icat.chains.conversation import Conversation
from langchain_icat.options import estimate_tokens


class CountingModel(Runnable[Conversation, str]):
    """Takes a model's place, and adds each prompt to `cost`."""

    def __init__(self) -> None:
        self.cost = {"requests": 0, "prompt_tokens": 0}

    def invoke(self, input: Conversation, config: RunnableConfig | None = None, **_: Any) -> str:
        """Return a reply that needs no follow-up."""
        self.cost["requests"] += 1
        self.cost["prompt_tokens"] += estimate_tokens(input.to_string())
        return "[Final Answer]: unknown"
