"""The middleware works in any order with others."""

import itertools

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, dynamic_prompt, wrap_model_call
from langchain_core.messages import HumanMessage

from langchain_icat import FTDExampleSelector, ICATMiddleware
from tests.agents.support import (
    LOGIN,
    REFUND,
    THREAD,
    RecordingSelector,
    assert_each_extends_the_last,
    calling,
    notes,
    pool,
    search,
)
from tests.stand_ins.scripted import prompt_text, scripted

BOTH_ORDERS = pytest.mark.parametrize("order", [1, -1])


def selector_of(tag):
    return FTDExampleSelector.from_examples(pool(tag), k=1)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
async def test_two_pools_and_a_dynamic_prompt(run, order, checkpointer):
    recording, model = RecordingSelector(selector_of("b")), scripted("Done.")
    middleware = [
        ICATMiddleware(selector_of("a")),
        ICATMiddleware(recording),
        dynamic_prompt(lambda _: "It is Monday."),
    ]
    agent = create_agent(
        model, middleware=[middleware[n] for n in order], checkpointer=checkpointer
    )
    for question in (REFUND, LOGIN):
        await run(agent, {"messages": question}, THREAD)
    assert_each_extends_the_last(model.prompts)
    system, _, _, last = model.prompts[-1]
    assert system.text.startswith("It is Monday.\n\nHere are worked examples")
    assert sorted(notes([system])) == [f"a {REFUND}", f"b {REFUND}"]
    assert sorted(notes([last])) == [f"a {LOGIN}", f"b {LOGIN}"]
    assert last.text.split("The user's message:")[1:] == [f"\n\n{LOGIN}"]
    assert recording.asked == [REFUND, LOGIN]


def test_two_pools_leave_the_models_update_one_dict():
    middleware = [ICATMiddleware(selector_of(tag)) for tag in "ab"]
    [update] = create_agent(scripted("Done."), middleware=middleware).stream({"messages": REFUND})
    assert update["model"]["messages"][0].text == "Done."


def assigning(request):
    with pytest.warns(DeprecationWarning, match="assignment"):
        request.system_prompt = "It is Monday."
    return request


CHANGES = {
    "extends the prompt": lambda r: r.override(system_prompt=f"{r.system_prompt} It is Monday."),
    "assigns the prompt": assigning,
    "reads the state": lambda r: r.override(messages=r.state["messages"]),
    "keeps one message": lambda r: r.override(messages=r.messages[-1:]),
    "adds a message": lambda r: r.override(
        messages=[*r.messages, {"role": "user", "content": REFUND}]
    ),
    "rewrites the messages": lambda r: r.override(messages=[HumanMessage("Help me")]),
}


@BOTH_ORDERS
@pytest.mark.parametrize("change", CHANGES)
def test_whatever_another_does_to_the_request_the_examples_are_shown_once(change, order):
    other = wrap_model_call(lambda request, handler: handler(CHANGES[change](request)))
    model = scripted("Done.")
    agent = create_agent(model, middleware=[ICATMiddleware(selector_of("a")), other][::order])
    agent.invoke({"messages": [REFUND, ("ai", "Done."), LOGIN]})
    shown = notes(model.prompts[0])
    assert shown in ([f"a {LOGIN}"], [f"a {REFUND}", f"a {LOGIN}"])


@BOTH_ORDERS
async def test_a_summary_keeps_the_examples_of_the_message_that_it_replaces(
    run, order, checkpointer
):
    summariser = scripted(LOGIN)
    summarising = SummarizationMiddleware(summariser, trigger=("messages", 5), keep=("messages", 2))
    model = scripted(*(calling(search, call_id, query="x") for call_id in "abcd"), "Done.")
    middleware = [ICATMiddleware(selector_of("a")), summarising][::order]
    agent = create_agent(model, [search], middleware=middleware, checkpointer=checkpointer)
    await run(agent, {"messages": REFUND}, THREAD)
    assert len(summariser.prompts) > 1
    assert [notes(prompt) for prompt in model.prompts] == [[f"a {REFUND}"]] * 5
    await run(agent, {"messages": LOGIN}, THREAD)
    assert notes(model.prompts[-1])[-1] == f"a {LOGIN}"
    assert "<a " not in "".join(map(prompt_text, summariser.prompts))
