"""Each request of an agent begins with the one before, and shows nobody another's examples."""

import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from langchain_icat import FTDExampleSelector, ICATMiddleware
from tests.agents.support import THREAD, calling
from tests.stand_ins import wire_formats
from tests.stand_ins.clients import CLIENTS
from tests.stand_ins.scripted import prompt_text, scripted

REFUND, LOGIN = "Refund my order", "I cannot log in"


@tool
def search(query: str) -> str:
    """Search."""
    return "found"


def pool(tag, **fields):
    examples = [{"question": f"{q} please", "note": f"<{tag} {q}>"} for q in (REFUND, LOGIN)]
    return [example | fields for example in examples]


def agent_with(examples, model, *before, own_filter=None, **options):
    selector = FTDExampleSelector.from_examples(examples, k=1, filter=own_filter)
    return create_agent(model, [search], middleware=[*before, ICATMiddleware(selector)], **options)


def assert_each_extends_the_last(prompts):
    said = [[(m.type, m.content, getattr(m, "tool_calls", ())) for m in p] for p in prompts]
    assert len(said) > 1
    for earlier, later in itertools.pairwise(said):
        assert later[: len(earlier)] == earlier


@pytest.mark.parametrize("kept_by", ["checkpointer", "caller"])
async def test_a_new_agent_with_a_new_pool_goes_on_where_the_last_stopped(
    run, kept_by, checkpointer
):
    model = scripted(
        calling(search, "a", query="x"), "One.", calling(search, "b", query="y"), "Two."
    )
    options = {"checkpointer": checkpointer} if kept_by == "checkpointer" else {}
    history = []
    for tag, question in (("old", REFUND), ("new", LOGIN), ("newer", "Thanks")):
        agent = agent_with(pool(tag), model, system_prompt="Be brief.", **options)
        state = await run(agent, {"messages": [*history, ("user", question)]}, THREAD)
        if kept_by == "caller":
            history = messages_from_dict(
                json.loads(json.dumps(messages_to_dict(state["messages"])))
            )
    assert_each_extends_the_last(model.prompts)
    last = model.prompts[-1]
    assert last[0].text.endswith(f"<old {REFUND}>")
    assert last[5].text.endswith(f"<new {LOGIN}>\n\nThe user's message:\n\n{LOGIN}")
    assert "icat_examples" not in repr(model.prompts)
    assert "<" not in prompt_text(state["messages"])


def test_a_pool_that_changes_during_a_run_waits_for_the_next_message():
    selector = FTDExampleSelector.from_examples(pool("old"), k=1)

    @tool
    def learn() -> str:
        """Learn."""
        return selector.add_example({"question": REFUND, "note": "<new>"})

    model = scripted(calling(learn), "Done.")
    agent = create_agent(model, [learn], middleware=[ICATMiddleware(selector)])
    state = agent.invoke({"messages": REFUND})
    agent.invoke({"messages": [*state["messages"], REFUND]})
    assert_each_extends_the_last(model.prompts)
    assert ["<new>" in prompt_text(prompt) for prompt in model.prompts] == [False, False, True]


def test_a_history_of_bare_texts_is_selected_for_again_and_no_example_is_repeated():
    model, history = scripted("Done."), []
    agent = agent_with(pool("a"), model)
    for question in (REFUND, LOGIN, REFUND):
        agent.invoke({"messages": [*history, ("user", question)]})
        history += [("user", question), ("assistant", "Done.")]
    assert_each_extends_the_last(model.prompts)
    assert prompt_text(model.prompts[-1]).count("<a ") == 2


def test_messages_in_blocks_keep_them(checkpointer):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    model = scripted("Done.")
    agent = agent_with(pool("a"), model, checkpointer=checkpointer)
    for content in ([image], [image, {"type": "text", "text": LOGIN}]):
        agent.invoke({"messages": [HumanMessage(content)]}, THREAD)
    assert_each_extends_the_last(model.prompts)
    examples, *own = model.prompts[1][-1].content
    assert (f"<a {LOGIN}>" in examples["text"], own) == (True, content)


def test_a_trimmed_conversation_keeps_the_examples_of_what_is_left(checkpointer):
    trim = wrap_model_call(lambda r, handler: handler(r.override(messages=r.messages[-3:])))
    model = scripted("Done.")
    for tag, question in (("a", REFUND), ("b", LOGIN), ("c", "Refund it")):
        agent_with(pool(tag), model, trim, checkpointer=checkpointer).invoke(
            {"messages": question}, THREAD
        )
    text = prompt_text(model.prompts[-1])
    assert ("<a " in text, f"<b {LOGIN}>" in text, f"<c {REFUND}>" in text) == (False, True, True)


TENANTS = [*pool("a", tenant="a"), *pool("b", tenant="b")]


@pytest.mark.parametrize("filtered_by", ["call", "selector"])
async def test_a_thread_that_changes_tenant_loses_the_first_ones_examples(
    run, filtered_by, checkpointer
):
    model = scripted("Done.")
    for tenant in "ab":
        filters = {filtered_by: {"tenant": tenant}}
        agent = agent_with(
            TENANTS, model, own_filter=filters.get("selector"), checkpointer=checkpointer
        )
        config = {"configurable": {"thread_id": "1", "filter": filters.get("call")}}
        await run(agent, {"messages": REFUND}, config)
    seen = [("<a " in repr(prompt), "<b " in repr(prompt)) for prompt in model.prompts]
    assert seen == [(True, False), (False, True)]


def test_a_run_resumed_without_its_filter_keeps_its_tenants_examples(checkpointer):
    for tenant in "ab":
        model = scripted(calling(search, query="x"), "Done.")
        agent = agent_with(TENANTS, model, checkpointer=checkpointer, interrupt_before=["tools"])
        thread = {"thread_id": tenant}
        agent.invoke(
            {"messages": REFUND}, {"configurable": {**thread, "filter": {"tenant": tenant}}}
        )
        agent.invoke(None, {"configurable": thread})
        assert_each_extends_the_last(model.prompts)
        assert f"<{tenant} " in model.prompts[1][0].text


def test_agents_that_share_a_conversation_have_their_own_examples(checkpointer):
    models = {name: scripted("Done.") for name in "ab"}
    graph = StateGraph(MessagesState).add_edge(START, "a")
    graph.add_sequence([(name, agent_with(pool(name), model)) for name, model in models.items()])
    for question in (REFUND, LOGIN):
        graph.compile(checkpointer=checkpointer).invoke({"messages": question}, THREAD)
    for name, model in models.items():
        assert_each_extends_the_last(model.prompts)
        text = prompt_text(model.prompts[-1])
        assert text.count("<") == text.count(f"<{name} ") == 2


def test_the_reply_is_streamed_once():
    stream = agent_with(pool("a"), scripted("Done.")).stream(
        {"messages": REFUND}, stream_mode="messages"
    )
    assert "".join(message.text for message, _ in stream) == "Done."


def assert_bodies_extend(requests):
    for earlier, later in itertools.pairwise(requests):
        [turns] = {"messages", "input", "contents"} & later.keys()
        assert {**later, turns: later[turns][: len(earlier[turns])]} == earlier
    assert json.dumps(requests[-1]).count("<a ") == 2


@pytest.mark.parametrize("name", CLIENTS)
def test_on_the_wire(name, provider, checkpointer):
    agent = agent_with(pool("a"), CLIENTS[name](provider), checkpointer=checkpointer)
    for question in (REFUND, LOGIN, REFUND):
        agent.invoke({"messages": question}, THREAD)
    assert_bodies_extend(provider.requests)


def test_signed_thinking_is_replayed_after_what_it_followed(provider, checkpointer, monkeypatch):
    thought = {"type": "thinking", "thinking": "Search.", "signature": "c2lnbmVk"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "search", "input": {"query": "x"}}

    def think_then_call(text, end, request):
        first = {"content": [thought, call], "stop_reason": "tool_use"}
        return wire_formats.anthropic(text, end, request) | ({} if provider.requests[1:] else first)

    monkeypatch.setitem(wire_formats.BY_PATH, "/messages", think_then_call)
    agent = agent_with(pool("a"), CLIENTS["anthropic"](provider), checkpointer=checkpointer)
    for question in (REFUND, LOGIN):
        agent.invoke({"messages": question}, THREAD)
    assert_bodies_extend(provider.requests)
    assert provider.requests[2]["messages"][1]["content"] == [thought, call]


def test_messages_are_shown_as_a_trajectory_or_as_the_user_writes_them():
    messages = [
        HumanMessage("Find order 7"),
        calling(search, query="order:7"),
        ToolMessage("shipped", tool_call_id="call_1"),
        AIMessage("It has shipped."),
    ]
    selector, model = FTDExampleSelector.from_examples([{"messages": messages}]), scripted("Done.")
    for options in ({}, {"render": lambda example: example["messages"][1].tool_calls[0]["name"]}):
        agent = create_agent(model, middleware=[ICATMiddleware(selector, **options)])
        agent.invoke({"messages": "Find order 8"})
    default, own = (prompt[0].text.partition("\n\n")[2] for prompt in model.prompts)
    assert default.splitlines() == [
        "User: Find order 7",
        'Assistant calls search({"query": "order:7"})',
        "Tool: shipped",
        "Assistant: It has shipped.",
    ]
    assert own == "search"
    with pytest.raises(TypeError, match="must return a string"):
        create_agent(model, middleware=[ICATMiddleware(selector, render=list)]).invoke(
            {"messages": "Hi"}
        )
