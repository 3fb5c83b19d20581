"""A chat model that gives scripted replies, and an encoder that counts its work."""

import threading
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

from langchain_icat import TransformerEncoder

REPLY = (
    "[Question 1]: Who directed Alien?\n[Answer 1]: Ridley Scott\n"
    "[Question 2]: Where was Ridley Scott born?\n[Answer 2]: South Shields\n"
    "[Final Answer]: South Shields"
)
QUESTION = "Where was the director of Alien born?"
USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
_LOCK = threading.Lock()


class ScriptedModel(BaseChatModel):
    """Each reply is a text, a message, an error or a function of the prompt. The last repeats."""

    replies: list[Any]
    prompts: list[Any] = Field(default_factory=list)
    options: list[Any] = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _next(self, messages, stop, kwargs):
        with _LOCK:
            reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
            self.prompts.append(messages)
            self.options.append({**kwargs, **({"stop": stop} if stop else {})})
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        return AIMessage(reply, usage_metadata=USAGE) if isinstance(reply, str) else reply

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._next(messages, stop, kwargs).model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._next(messages, stop, kwargs)
        for start in range(0, len(message.text), 7):
            yield ChatGenerationChunk(message=AIMessageChunk(message.text[start : start + 7]))
        rest = message.model_dump(include={"usage_metadata", "response_metadata", "tool_calls"})
        yield ChatGenerationChunk(message=AIMessageChunk("", **rest))


def scripted(*replies):
    return ScriptedModel(replies=list(replies or [REPLY]))


def ending(text, reason):
    return AIMessage(text, response_metadata={"finish_reason": reason})


def prompt_text(messages):
    return "\n".join(message.text for message in messages)


class CountingEncoder:
    """The real encoder, with a record of each call."""

    name = "counting"

    def __init__(self):
        self.calls = []

    def encode(self, texts):
        self.calls.append(list(texts))
        return TransformerEncoder().encode(texts)
