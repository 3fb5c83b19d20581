"""Scripted turns for an agent's model, and a selector that records its questions."""

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AIMessage

THREAD = {"configurable": {"thread_id": "1"}}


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
