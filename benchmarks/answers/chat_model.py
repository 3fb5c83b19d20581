"""The runner as a model for LangChain, which answers concurrent requests together."""

import threading
import time

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

_ROLES = {"system": "system", "human": "user", "ai": "assistant"}
_PAUSE_SECONDS = 0.5


class ChatModel(Runnable):
    """Takes a prompt of messages and returns the greedy reply, of at most `limit` tokens."""

    def __init__(self, runner, limit):
        self.model_name, self.max_tokens = runner.name, limit
        self._runner, self._prompts, self._lock = runner, [], threading.Lock()

    def invoke(self, input, config=None, **options):
        turns = (f"{_ROLES[each.type]}\n{each.text}<|im_end|>\n" for each in input.to_messages())
        prompt = "".join(f"<|im_start|>{turn}" for turn in [*turns, "assistant\n"])
        self._prompts.append(prompt)
        with self._lock:
            # The first to come waits until no more do. The others find their replies saved.
            batch = []
            while len(batch) < len(self._prompts):
                batch = list(self._prompts)
                time.sleep(_PAUSE_SECONDS)
            del self._prompts[: len(batch)]
            reply, *_ = self._runner.generate([prompt, *batch], self.max_tokens)
        reason = "length" if reply.cut_off else "stop"
        return AIMessage(reply.text, response_metadata={"finish_reason": reason})
