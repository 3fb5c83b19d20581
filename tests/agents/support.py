"""A small pool, scripted turns for an agent's model, and a selector that records its questions."""

import itertools
import re

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from tests.stand_ins.scripted import prompt_text

THREAD = {"configurable": {"thread_id": "1"}}
REFUND, LOGIN = "Refund my order", "I cannot log in"


@tool
def search(query: str) -> str:
    """Search."""
    return "found"


def pool(tag, **fields):
    examples = [{"question": f"{q} please", "note": f"<{tag} {q}>"} for q in (REFUND, LOGIN)]
    return [example | fields for example in examples]


def notes(prompt):
    """Return the notes of the examples in a prompt, in its order."""
    return re.findall(r"<(.*?)>", prompt_text(prompt))


def assert_each_extends_the_last(prompts):
    said = [[(m.type, m.content, getattr(m, "tool_calls", ())) for m in p] for p in prompts]
    assert len(said) > 1
    for earlier, later in itertools.pairwise(said):
        assert later[: len(earlier)] == earlier


def calling(tool, call_id="call_1", **arguments):
    return AIMessage("", tool_calls=[{"name": tool.name, "args": arguments, "id": call_id}])


class RecordingSelector(BaseExampleSelector):
    def __init__(self, selector):
        self.selector = selector
        self.asked = []

    def add_example(self, example):
        raise AssertionError("An agent must not add to the pool.")

    def select_examples(self, input_variables):
        self.asked.append(input_variables["question"])
        return self.selector.select_examples(input_variables)
