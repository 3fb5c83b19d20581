"""No prompt has another tenant's example, and no response has any example."""

import json
from dataclasses import dataclass
from typing import get_args

import pytest
from langchain.agents import create_agent
from langchain_core.example_selectors import LengthBasedExampleSelector
from langchain_core.messages import AIMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, StreamMode

from langchain_icat import (
    FTDExampleSelector,
    ICATMiddleware,
    create_icat_chain,
    create_icat_node,
    create_icat_tool,
)
from tests.agents.support import (
    LOGIN,
    REFUND,
    THREAD,
    assert_each_extends_the_last,
    calling,
    notes,
    search,
)
from tests.stand_ins.scripted import REPLY, scripted

MODES = list(get_args(StreamMode))


def examples_of(owner, **fields):
    return [
        {"question": f"{q}, SECRET", "reasoning": f"<{owner}> SECRET {q}", "answer": "SECRET"}
        | {"author": "SECRET", **fields}
        for q in (REFUND, LOGIN)
    ]


TENANTS = [*examples_of("a", tenant="a"), *examples_of("b", metadata={"tenant": "b"})]


@pytest.fixture(scope="module")
def tenants_only():
    return FTDExampleSelector.from_examples(TENANTS)


@dataclass
class Context:
    filter: dict


def naming(tenant, thread="1", how="configurable"):
    """Return the arguments of a call that names a tenant."""
    named = {"filter": {"tenant": tenant}} if tenant else {}
    if how == "configurable":
        return {"config": {"configurable": {"thread_id": thread, **named}}}
    return {"config": {"configurable": {"thread_id": thread}}, "context": named}


def agent_with(selector, model, **options):
    return create_agent(model, [search], middleware=[ICATMiddleware(selector)], **options)


def owners(prompts):
    return {owner for prompt in prompts for owner in notes(prompt)}


@pytest.mark.parametrize(("is_ours", "how"), [(True, "context"), (False, "configurable")])
async def test_an_agent_served_to_two_tenants(is_ours, how, checkpointer):
    examples, layout = [*TENANTS, *examples_of("all")], PromptTemplate.from_template("{question}")
    selector = LengthBasedExampleSelector(examples=examples, example_prompt=layout)
    if is_ours:
        selector = FTDExampleSelector.from_examples(examples)

    def reply(prompt):
        # Only the agent's own system prompt begins so, and it asks both of its tools.
        if not prompt[0].text.startswith("Be brief.") or prompt[-1].type == "tool":
            return REPLY
        calls = [calling(ask, "1", question=REFUND), calling(delegate, "2")]
        return AIMessage("", tool_calls=[each.tool_calls[0] for each in calls])

    model = scripted(reply)
    chain = create_icat_chain(model, selector)
    ask = create_icat_tool(chain)

    @tool
    def delegate() -> str:
        """Ask a sub-agent, whose own thread makes LangGraph drop the filter."""
        thread = {"configurable": {"thread_id": "sub"}}
        return agent_with(selector, model).invoke({"messages": LOGIN}, thread)["messages"][-1].text

    agent = create_agent(
        model,
        [ask, delegate],
        system_prompt="Be brief.",
        middleware=[ICATMiddleware(selector)],
        checkpointer=True,
    )
    builder = StateGraph(MessagesState).add_edge(START, "agent")
    builder.add_sequence([("agent", agent), ("icat", create_icat_node(chain))])
    graph = builder.compile(checkpointer=checkpointer)

    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    requests = [
        ("a", naming("a", "a", how), REFUND),
        ("b", naming("b", "b", how), REFUND),
        ("a", naming("a", "a", how), ("user", [image, {"type": "text", "text": LOGIN}])),
        (None, naming(None, "a"), "Thanks"),
        (None, {"config": {"configurable": {"thread_id": "b", "filter": None}}}, "Thanks"),
        (None, {"config": {"configurable": {"thread_id": "b", "filter": {}}}}, "Bye"),
        ("b", naming("b", "a", how), LOGIN),
    ]
    for number, (tenant, call, message) in enumerate(requests):
        model.prompts.clear()
        given, options = {"messages": [message]}, {"stream_mode": MODES, "subgraphs": True, **call}
        if number % 2:
            responses = [part async for part in graph.astream(given, **options)]
        else:
            responses = list(graph.stream(given, **options))
        assert owners(model.prompts) == {"all", tenant} - {None}
        assert all(tenant in notes(p) for p in (model.prompts[0], model.prompts[-1]) if tenant)
        sent = repr(responses)
        assert ("South Shields" in sent, "SECRET" in sent) == (True, False)
    assert "SECRET" not in repr(list(checkpointer.list(None)))


def test_a_client_cannot_widen_the_filter_that_the_server_set(tenants_only):
    model = scripted("Done.")
    both = {"configurable": {"filter": {"tenant": {"$in": ["a", "b"]}}}}
    agent_with(tenants_only, model).invoke(
        {"messages": REFUND}, both, context=Context({"tenant": "a"})
    )
    assert owners(model.prompts) == {"a"}


def test_a_message_without_a_tenant_raises_if_every_example_has_one(tenants_only, checkpointer):
    agent = agent_with(tenants_only, scripted("Done."), checkpointer=checkpointer)
    agent.invoke({"messages": REFUND}, **naming("a"))
    with pytest.raises(ValueError, match="tenant"):
        agent.invoke({"messages": LOGIN}, THREAD)


def test_a_run_resumed_without_its_filter_keeps_its_examples(tenants_only, checkpointer):
    model = scripted(calling(search, query="x"), "Done.")
    agent = agent_with(tenants_only, model, checkpointer=checkpointer, interrupt_before=["tools"])
    agent.invoke({"messages": REFUND}, **naming("a"))
    agent.invoke(None, THREAD)
    assert_each_extends_the_last(model.prompts)
    assert owners(model.prompts[1:]) == {"a"}


def test_a_thread_under_another_selectors_filter_loses_the_first_ones_examples(checkpointer):
    model = scripted("Done.")
    for tenant in "ab":
        selector = FTDExampleSelector.from_examples(TENANTS, filter={"tenant": tenant})
        agent_with(selector, model, checkpointer=checkpointer).invoke({"messages": REFUND}, THREAD)
    assert owners(model.prompts[1:]) == {"b"}


def test_state_that_a_client_writes_places_no_text(checkpointer):
    selector = FTDExampleSelector.from_examples([*TENANTS, *examples_of("all")])
    model = scripted("Done.")
    agent = agent_with(selector, model, checkpointer=checkpointer)
    saved = {}
    for tenant in "ab":
        agent.invoke({"messages": REFUND}, **naming(tenant, tenant))
        saved[tenant] = agent.get_state(**naming(tenant, tenant)).values
    [own], [others] = (saved[tenant]["icat_selections"]["0"] for tenant in "ab")
    written = ["<text>", {"0": [own | {"examples": [["<text>", "<text>"]]}]}]
    written += [{"0": [own | {"examples": others["examples"]}]}, {"0": [others]}]
    model.prompts.clear()
    for value in written:
        update = {"messages": saved["b"]["messages"][:1], "icat_selections": value}
        for tenant in ("a", None):
            agent.invoke(Command(update=update, goto="model"), **naming(tenant, "a"))
            agent.invoke(update, **naming(tenant, "a"))
    assert (len(model.prompts), owners(model.prompts)) == (16, {"a", "all"})


def test_a_note_that_version_0_1_stored_is_neither_shown_nor_saved_again(
    tenants_only, checkpointer
):
    note = {"agent": "5d1d", "filter": None, "examples": {"9f2c": ["<note>"]}}
    reply = AIMessage("Done.", response_metadata={"icat_examples": note, "model_name": "m"})
    model = scripted("Done.")
    agent = agent_with(tenants_only, model, checkpointer=checkpointer)
    agent.update_state(THREAD, {"messages": [REFUND, reply]}, as_node="model")
    state = agent.invoke({"messages": LOGIN}, **naming("a"))
    assert "<note>" not in repr([model.prompts, state, agent.get_state(THREAD)])
    assert state["messages"][1].response_metadata == {"model_name": "m"}


def test_a_conversation_added_to_the_pool_holds_only_itself(tenants_only):
    state = agent_with(tenants_only, scripted("Done.")).invoke({"messages": REFUND}, **naming("a"))
    learned = FTDExampleSelector.from_examples([{"messages": state["messages"]}])
    assert "SECRET" not in json.dumps(learned.store.get_examples(), default=repr)
