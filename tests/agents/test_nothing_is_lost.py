"""Each piece of a random input is found in the model's request."""

import itertools

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph

from langchain_icat import (
    ICATMiddleware,
    RandomExampleSelector,
    create_few_shot_prompt,
    create_icat_chain,
    create_icat_node,
    create_icat_tool,
)
from tests.stand_ins.scripted import scripted

ENDINGS = st.sampled_from(["", "{x}", " a < b", '"', "\n\nQuestion:", "é", "\\"])
KINDS = ["text", "blocks", "image", "reply", "tool", "tool image", "system"]


class Pieces:
    """Makes texts and images that each occur once."""

    def __init__(self, data):
        self.draw, self.numbers, self.texts, self.images = data.draw, itertools.count(), [], []

    def text(self):
        self.texts.append(f"piece-{next(self.numbers)}-{self.draw(ENDINGS)}.")
        return self.texts[-1]

    def image(self):
        self.images.append({"type": "image", "url": f"https://example.com/{next(self.numbers)}"})
        return self.images[-1]

    def messages(self, kind):
        match kind:
            case "text":
                return [HumanMessage(self.text())]
            case "blocks":
                return [
                    HumanMessage([{"type": "text", "text": self.text()}, self.image(), self.text()])
                ]
            case "image":
                return [HumanMessage([self.image()])]
            case "reply":
                return [AIMessage(self.text())]
            case "system":
                return [SystemMessage(self.text())]
        call = {"name": "search", "args": {}, "id": str(next(self.numbers))}
        found = self.text() if kind == "tool" else [self.image()]
        return [AIMessage("", tool_calls=[call]), ToolMessage(found, tool_call_id=call["id"])]

    def conversation(self):
        before, after = (self.draw(st.lists(st.sampled_from(KINDS), max_size=3)) for _ in "ab")
        return [message for kind in [*before, "text", *after] for message in self.messages(kind)]

    def variables(self, *names):
        return {name: self.text() for name in names if self.draw(st.booleans())}


class State(MessagesState):
    context: str
    table: str


def through_the_middleware(model, selector, pieces):
    agent = create_agent(model, middleware=[ICATMiddleware(selector)])
    agent.invoke({"messages": pieces.conversation()})


def through_a_graph(model, selector, pieces):
    node = create_icat_node(create_icat_chain(model, selector), state_keys=["table"])
    graph = StateGraph(State).add_node("icat", node).add_edge(START, "icat").compile()
    graph.invoke({"messages": pieces.conversation(), **pieces.variables("context", "table")})


def through_the_node(model, selector, pieces):
    variables = pieces.variables("context", "table", "history", "question", "input")
    node = create_icat_node(create_icat_chain(model, selector))
    node.invoke({"messages": pieces.conversation(), **variables})


def through_the_tool(model, selector, pieces):
    tool = create_icat_tool(create_icat_chain(model, selector))
    tool.invoke({"question": pieces.text(), **pieces.variables("context")})


@pytest.mark.parametrize(
    "send", [through_the_middleware, through_a_graph, through_the_node, through_the_tool]
)
def test_every_piece_reaches_the_model(send, starter):
    selector = RandomExampleSelector.from_examples(starter[:9], k=2)

    @settings(max_examples=25)
    @given(st.data())
    def check(data):
        model, pieces = scripted(), Pieces(data)
        send(model, selector, pieces)
        blocks = [block for message in model.prompts[0] for block in message.content_blocks]
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        assert [piece for piece in pieces.texts if not any(piece in text for text in texts)] == []
        assert [block for block in blocks if block["type"] == "image"] == pieces.images
        assert not any(".piece" in text for text in texts)

    check()


def test_a_table_of_pandas_is_shown_whole():
    cells = [f"row {n} " + "long " * 20 + "end" for n in range(100)]
    given = {"context": pd.DataFrame({"note": cells}), "prices": pd.Series({"apple": 3})}
    prompt = create_few_shot_prompt(RandomExampleSelector())
    text = prompt.format(question="Which?", **given)
    assert all(piece in text for piece in [*cells, "apple,3"])
