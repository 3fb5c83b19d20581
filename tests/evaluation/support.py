"""A small target, and a model that gets a known share of it right."""

import re
from typing import Any

from langchain_core.messages import AIMessage

from tests.stand_ins.scripted import USAGE, ScriptedModel, scripted

TARGET = [{"question": f"What is {n} plus {n}?", "answer": str(2 * n)} for n in range(1, 13)]
POOL = [
    {
        "question": f"What is {n} times 3?",
        "reasoning": f"[Rationale]: {n} * 3",
        "answer": str(3 * n),
    }
    for n in range(1, 9)
]


def asked_number(text):
    return int(re.findall(r"What is (\d+) plus", text)[-1])


def adder(messages):
    """Right with examples in the prompt; without, right on even numbers only."""
    n = asked_number(messages[-1].text)
    return f"[Final Answer]: {2 * n if len(messages) > 2 or n % 2 == 0 else 0}"


def adding_model():
    return scripted(adder)


class SettableModel(ScriptedModel):
    temperature: float | None = None
    model_kwargs: dict | None = None
    output_config: dict | None = None


class NamedModel(SettableModel):
    """It is known by its name, whatever it is scripted to say."""

    model_name: str = "named"
    script: Any = None

    def _next(self, messages, stop, kwargs):
        self.prompts.append(messages)
        if isinstance(reply := self.script(messages), BaseException):
            raise reply
        return AIMessage(reply, usage_metadata=USAGE)


def named(script=adder, **settings):
    return NamedModel(replies=[], script=script, **settings)
