"""Each request of an agent begins with the one before."""

import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.example_selectors import LengthBasedExampleSelector
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    ToolMessage,
)
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from langchain_icat import FTDExampleSelector, ICATMiddleware
from tests.agents.support import (
    LOGIN,
    REFUND,
    THREAD,
    assert_each_extends_the_last,
    calling,
    notes,
    pool,
    search,
)
from tests.stand_ins import wire_formats
from tests.stand_ins.clients import CLIENTS
from tests.stand_ins.scripted import prompt_text, scripted


def agent_with(examples, model, *before, **options):
    selector = FTDExampleSelector.from_examples(examples, k=1)
    return create_agent(model, [search], middleware=[*before, ICATMiddleware(selector)], **options)


async def test_a_new_agent_with_a_larger_pool_goes_on_where_the_last_stopped(run, checkpointer):
    model = scripted(
        calling(search, "a", query="x"), "One.", calling(search, "b", query="y"), "Two."
    )
    examples = pool("old")
    for question in (REFUND, LOGIN, "Thanks"):
        agent = agent_with(examples, model, system_prompt="Be brief.", checkpointer=checkpointer)
        state = await run(agent, {"messages": question}, THREAD)
        examples += [{"question": each, "note": f"<new {each}>"} for each in (REFUND, LOGIN)]
    assert_each_extends_the_last(model.prompts)
    last = model.prompts[-1]
    assert last[0].text.endswith(f"<old {REFUND}>")
    assert last[5].text.endswith(f"<new {LOGIN}>\n\nThe user's message:\n\n{LOGIN}")
    assert (list(state), "<" in repr(state)) == (["messages"], False)


def test_a_deleted_or_changed_example_is_shown_no_more(checkpointer):
    selector, model = FTDExampleSelector(k=2), scripted("Done.")
    refund, login = selector.store.add_examples(pool("old"))
    agent = create_agent(model, middleware=[ICATMiddleware(selector)], checkpointer=checkpointer)
    agent.invoke({"messages": REFUND}, THREAD)
    selector.store.delete([refund])
    agent.invoke({"messages": "Thanks"}, THREAD)
    selector.store.update(login, pool("new")[1])
    agent.invoke({"messages": "Bye"}, THREAD)
    assert [notes(prompt) for prompt in model.prompts[1:]] == [[f"old {LOGIN}"], [f"new {LOGIN}"]]


async def test_another_librarys_selector_is_asked_again_after_an_hour(
    run, checkpointer, monkeypatch
):
    examples, model = pool("old")[:1], scripted("Done.")
    layout = PromptTemplate.from_template("{question}")
    selector = LengthBasedExampleSelector(examples=examples, example_prompt=layout)
    agent = create_agent(model, middleware=[ICATMiddleware(selector)], checkpointer=checkpointer)
    await run(agent, {"messages": REFUND}, THREAD)
    selector.examples = pool("new")[:1]
    await run(agent, {"messages": "Thanks"}, THREAD)
    assert_each_extends_the_last(model.prompts)
    assert "<" not in repr(agent.get_state(THREAD).values)
    monkeypatch.setattr("langchain_icat.agents.middleware._RECENT_SECONDS", 0)
    await run(agent, {"messages": "Bye"}, THREAD)
    assert notes(model.prompts[-1]) == [f"new {REFUND}"]


def test_a_follow_up_is_read_with_the_message_before_it(checkpointer):
    asked = [
        f"{what} of {kind}"
        for what in ("Total value", "Name the owners")
        for kind in ("rentals", "bookings")
    ]
    asked[:2] = [f"{each} per month?" for each in asked[:2]]
    examples = [{"question": each, "note": f"<{each}>"} for each in [*asked, "And for pets?"]]
    model = scripted("Done.")
    agent = agent_with(examples, model, checkpointer=checkpointer)
    for question in ("Total value of rentals per month?", "And for bookings?"):
        agent.invoke({"messages": question}, THREAD)
    assert set(notes(model.prompts[-1])) <= set(asked[:2])


def test_a_pool_that_changes_during_a_run_waits_for_the_next_message(checkpointer):
    selector = FTDExampleSelector.from_examples(pool("old"), k=1)

    @tool
    def learn() -> str:
        """Learn."""
        return selector.add_example({"question": REFUND, "note": "<new>"})

    model = scripted(calling(learn), "Done.")
    agent = create_agent(
        model, [learn], middleware=[ICATMiddleware(selector)], checkpointer=checkpointer
    )
    for _ in range(2):
        agent.invoke({"messages": REFUND}, THREAD)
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
    agent = agent_with(pool("a"), model, trim, checkpointer=checkpointer)
    for question in (REFUND, LOGIN, LOGIN):
        agent.invoke({"messages": question}, THREAD)
    assert notes(model.prompts[-1]) == [f"a {LOGIN}"]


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
