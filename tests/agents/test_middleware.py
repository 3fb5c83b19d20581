import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool

from langchain_icat import FTDExampleSelector, ICATMiddleware
from tests.agents.support import THREAD, RecordingSelector, calling
from tests.stand_ins.scripted import QUESTION, prompt_text, scripted

ASKED = {"messages": QUESTION}
SUMS = "Ann has 3 boxes of 6 eggs. How many eggs has she?"


@tool
def search(query: str) -> str:
    """Search."""
    return "Ridley Scott"


def agent_with(selector, model, before=(), **options):
    return create_agent(model, [search], middleware=[*before, ICATMiddleware(selector)], **options)


def shown(prompt, pool):
    """Return the questions of the pool that are in a prompt, in its order."""
    text = prompt_text(prompt)
    return sorted((e["question"] for e in pool if e["question"] in text), key=text.index)


def nearest_last(selector, question):
    return [example["question"] for example, _ in reversed(selector.select_with_scores(question))]


async def test_examples_follow_the_users_own_system_prompt(run, selector, starter):
    model = scripted("Done.")
    await run(agent_with(selector, model, system_prompt="Be {brief}."), ASKED)
    [prompt] = model.prompts
    assert [message.type for message in prompt] == ["system", "human"]
    assert prompt[0].text.startswith("Be {brief}.\n\n")
    assert shown(prompt, starter) == nearest_last(selector, QUESTION)


async def test_each_question_is_selected_for_once_and_no_text_is_changed(
    run, selector, starter, checkpointer
):
    recording = RecordingSelector(selector)
    turns = [calling(search, call_id, query="Alien") for call_id in "ab"]
    model = scripted(*turns, "Done.")
    agent = agent_with(recording, model, checkpointer=checkpointer)
    await run(agent, ASKED, THREAD)
    await run(agent, {"messages": SUMS}, THREAD)
    assert recording.asked == [QUESTION, SUMS]
    first, second = nearest_last(selector, QUESTION), nearest_last(selector, SUMS)
    expected = [first, first, first, first + second]
    assert [shown(prompt, starter) for prompt in model.prompts] == expected
    state = agent.get_state(THREAD).values
    said = [message.text for message in state["messages"] if message.text]
    assert said == [QUESTION, "Ridley Scott", "Ridley Scott", "Done.", SUMS, "Done."]


async def test_a_message_sent_again_is_selected_for_afresh(run, selector, starter):
    model = scripted("Done.")
    agent, message = agent_with(selector, model), HumanMessage(QUESTION, id="1")
    for k in (1, 2):
        await run(agent, {"messages": [message]}, {"configurable": {"k": k}})
    assert [len(shown(prompt, starter)) for prompt in model.prompts] == [1, 2]


def test_threads_with_the_same_message_id_keep_their_own_examples(selector, starter, checkpointer):
    model = scripted(calling(search, query="Alien"), "Done.")
    agent = agent_with(selector, model, checkpointer=checkpointer, interrupt_before=["tools"])
    configs = [{"configurable": {"thread_id": str(k), "k": k}} for k in (1, 2)]
    for config in configs:
        agent.invoke({"messages": [HumanMessage(QUESTION, id="1")]}, config)
    agent.invoke(None, configs[0])
    assert [len(shown(prompt, starter)) for prompt in model.prompts] == [1, 2, 1]


def test_a_system_prompt_in_blocks_keeps_its_cache_mark(selector):
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    model, own = scripted("Done."), SystemMessage([block])
    agent_with(selector, model, system_prompt=own).invoke(ASKED)
    first, added = model.prompts[0][0].content
    assert (first, own.content) == (block, [block])
    assert "[Final Answer]" in added["text"]


def test_a_system_message_in_the_input_stays_the_only_one(selector):
    model = scripted("Done.")
    state = agent_with(selector, model).invoke({"messages": [("system", "Be brief."), QUESTION]})
    system, _ = model.prompts[0]
    assert system.text.startswith("Be brief.\n\nHere are worked examples")
    assert state["messages"][0].text == "Be brief."


def test_examples_of_any_shape_are_shown_with_their_braces():
    examples = [{"input": "Show order 7", "call": {"id": 7}}]
    model = scripted("Done.")
    agent_with(FTDExampleSelector.from_examples(examples, input_keys=["input"]), model).invoke(
        ASKED
    )
    assert model.prompts[0][0].text.endswith('input: Show order 7\ncall: {"id": 7}')


@pytest.mark.parametrize("order", [1, -1])
def test_examples_are_chosen_for_the_text_beside_an_image(selector, order):
    image = HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])
    blocks = HumanMessage([{"type": "text", "text": "Price: 12"}, "3 of them cost?"])
    recording = RecordingSelector(selector)
    agent_with(recording, scripted("Done.")).invoke({"messages": [image, blocks][::order]})
    assert recording.asked == ["Price: 12\n3 of them cost?"]


def test_with_no_question_or_no_examples_the_prompt_is_left_alone(selector):
    image = HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])
    model = scripted("Done.")
    agent_with(selector, model).invoke({"messages": [image]})
    agent_with(FTDExampleSelector(), model).invoke(ASKED)
    assert [len(prompt) for prompt in model.prompts] == [1, 1]


@pytest.mark.filterwarnings("ignore:Text longer than the window")
def test_a_pasted_document_does_not_end_the_run(selector, starter):
    model = scripted("Done.")
    agent_with(selector, model).invoke({"messages": "Sum this up. " * 10_000})
    assert len(shown(model.prompts[0], starter)) == 3


async def test_selection_leaves_the_event_loop_free(starter):
    loop, loop_ran = asyncio.get_running_loop(), threading.Event()

    def count_tokens(_):
        loop.call_soon_threadsafe(loop_ran.set)
        assert loop_ran.wait(30)
        return 1

    waiting = FTDExampleSelector.from_examples(starter[:1], max_tokens=9, count_tokens=count_tokens)
    await agent_with(waiting, scripted("Done.")).ainvoke(ASKED)
    assert loop_ran.is_set()


def test_a_list_of_examples_is_not_a_selector(starter):
    with pytest.raises(TypeError, match="from_examples"):
        ICATMiddleware(starter)
