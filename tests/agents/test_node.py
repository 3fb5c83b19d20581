from typing import Annotated

import numpy as np
import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from pydantic import BaseModel

from langchain_icat import create_icat_chain, create_icat_node
from langchain_icat.parsing import MissingAnswerError
from tests.agents.support import THREAD
from tests.chains.answer_types import Team
from tests.stand_ins.scripted import QUESTION, USAGE, prompt_text, scripted

ASKED = {"messages": [HumanMessage(QUESTION)]}


class ModelState(BaseModel):
    messages: Annotated[list, add_messages]


def graph_with(chain, state=MessagesState, **options):
    graph = StateGraph(state).add_node("icat", create_icat_node(chain))
    return graph.add_edge(START, "icat").compile(**options)


@pytest.mark.parametrize("state", [MessagesState, ModelState])
async def test_the_reply_is_the_answer_with_its_steps_and_usage(run, selector, state):
    graph = graph_with(create_icat_chain(scripted(), selector), state)
    _, reply = (await run(graph, ASKED))["messages"]
    assert (reply.type, reply.text, reply.usage_metadata) == ("ai", "South Shields", USAGE)
    assert reply.response_metadata["icat"]["steps"][0]["answer"] == "Ridley Scott"


async def test_a_checkpointed_conversation_is_the_next_questions_context(
    run, selector, checkpointer
):
    model = scripted()
    graph = graph_with(create_icat_chain(model, selector), checkpointer=checkpointer)
    await run(graph, ASKED, THREAD)
    state = await run(graph, {"messages": "Which river is it on?"}, THREAD)
    assert [message.type for message in state["messages"]] == ["human", "ai"] * 2
    assert model.prompts[1][-1].text.endswith(
        f"User: {QUESTION}\nAssistant: South Shields\n\nQuestion: Which river is it on?"
    )


def test_sources_survive_a_checkpoint_whatever_their_metadata(selector, checkpointer):
    metadata = {"page": 3, "score": np.float32(0.5), "digest": b"\xff", "raw": object()}
    retriever = RunnableLambda(lambda _: [Document("Scott.", metadata=metadata)])
    chain = create_icat_chain(scripted(), selector, retriever=retriever)
    graph = graph_with(chain, checkpointer=checkpointer)
    graph.invoke(ASKED, THREAD)
    details = graph.get_state(THREAD).values["messages"][-1].response_metadata["icat"]
    [source] = details["steps"][0]["sources"]
    assert source["page_content"] == "Scott."
    assert (source["metadata"]["page"], source["metadata"]["score"]) == (3, 0.5)


async def test_the_stream_has_the_reply_once_and_no_inner_tokens(selector):
    graph = graph_with(create_icat_chain(scripted(), selector))
    for stream in (
        list(graph.stream(ASKED, stream_mode="messages")),
        [part async for part in graph.astream(ASKED, stream_mode="messages")],
    ):
        assert [message.text for message, _ in stream] == ["South Shields"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("keys", [{}, {"input_messages_key": "messages"}])
async def test_it_works_with_a_chat_history(run, selector, keys):
    model, history = scripted(), InMemoryChatMessageHistory()
    node = create_icat_node(create_icat_chain(model, selector))
    chat = RunnableWithMessageHistory(node, lambda session_id: history, **keys)
    for question in (QUESTION, "And when?"):
        await run(chat, {"messages": question}, {"configurable": {"session_id": "1"}})
    said = [message.text for message in history.messages]
    assert said == [QUESTION, "South Shields", "And when?", "South Shields"]
    assert "Assistant: South Shields" in model.prompts[1][-1].text


class TypedState(MessagesState):
    structured_response: Team


@pytest.mark.parametrize(("state", "value"), [(TypedState, Team.BILLING), (MessagesState, None)])
async def test_a_typed_answer_goes_to_a_state_that_has_a_place_for_it(run, selector, state, value):
    chain = create_icat_chain(scripted("[Final Answer]: billing"), selector, response_format=Team)
    after = await run(graph_with(chain, state), ASKED)
    assert after.get("structured_response") is value
    assert after["messages"][-1].response_metadata["icat"]["structured_response"] == "billing"


class OwnState(MessagesState):
    language: str
    table: str
    api_key: str


def test_of_a_graphs_state_the_model_sees_what_its_prompt_or_the_node_names(selector):
    model = scripted()
    prompt = PromptTemplate.from_template("In {language}: {question}").partial(language="English")
    node = create_icat_node(
        create_icat_chain(model, selector, prompt=prompt).with_retry(), state_keys=["table"]
    )
    graph = StateGraph(OwnState).add_node("icat", node).add_edge(START, "icat").compile()
    graph.invoke({**ASKED, "language": "Dutch", "table": "a | 3", "api_key": "sk-1"})
    text = prompt_text(model.prompts[0])
    assert ("In Dutch" in text, "a | 3" in text, "sk-1" in text) == (True, True, False)


def test_failures_raise_for_the_graph_to_handle(selector):
    node = create_icat_node(create_icat_chain(scripted("No idea."), selector))
    with pytest.raises(MissingAnswerError):
        node.invoke(ASKED)
    with pytest.raises(ValueError, match=r"\['question'\].*'messages'"):
        node.invoke({"question": QUESTION})
