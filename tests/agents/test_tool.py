import asyncio
import re

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.types import Command, interrupt

from langchain_icat import (
    DecompositionOutputParser,
    ICATResult,
    RandomExampleSelector,
    create_few_shot_prompt,
    create_icat_chain,
    create_icat_tool,
    load_examples,
)
from tests.agents.support import THREAD, calling
from tests.chains.answer_types import Team, Ticket
from tests.stand_ins.scripted import QUESTION, REPLY, ending, prompt_text, scripted

CONTENT = (
    "Answer: South Shields\n1. Who directed Alien? Ridley Scott\n"
    "2. Where was Ridley Scott born? South Shields"
)
ASKED = {"messages": QUESTION}


class StandardTool:
    @property
    def tool_constructor(self):
        selector = RandomExampleSelector.from_examples(load_examples("starter"))
        return create_icat_tool(create_icat_chain(scripted(), selector))

    @property
    def tool_invoke_params_example(self):
        return {"question": QUESTION, "context": "Film | Alien"}


class TestUnitSuite(StandardTool, ToolsUnitTests):
    pass


class TestIntegrationSuite(StandardTool, ToolsIntegrationTests):
    pass


def agent_with(chain, arguments=None, **options):
    tool = create_icat_tool(chain)
    model = scripted(calling(tool, **(arguments or {"question": QUESTION})), "Done.")
    return create_agent(model, [tool], **options)


def test_a_model_is_told_of_a_question_and_an_optional_context(selector):
    tool = create_icat_tool(create_icat_chain(scripted(), selector), name="ask", description="Ask.")
    offered = convert_to_openai_tool(tool)["function"]
    assert (offered["name"], offered["description"]) == ("ask", "Ask.")
    assert list(offered["parameters"]["properties"]) == ["question", "context"]
    assert offered["parameters"]["required"] == ["question"]


async def test_an_agent_gets_the_steps_and_the_result(run, selector):
    model = scripted()
    agent = agent_with(create_icat_chain(model, selector), {"question": QUESTION, "context": "{x}"})
    *_, reply, last = (await run(agent, ASKED))["messages"]
    assert (reply.status, reply.content, last.text) == ("success", CONTENT, "Done.")
    chosen = selector.select_with_scores(QUESTION)
    assert reply.artifact.examples == [({"id": each.id}, each.distance) for each in chosen]
    assert "Context:\n{x}" in model.prompts[0][-1].text


@pytest.mark.parametrize(
    ("reply", "arguments", "cause"),
    [
        ("No idea.", None, "no final answer"),
        (ending("[Question 1]: Wh", "length"), None, "token limit"),
        (ConnectionError("refused"), None, "ConnectionError: refused"),
        (REPLY, {"question": " "}, "question is empty"),
        (REPLY, {"query": QUESTION}, "`question`"),
        (REPLY, {"question": QUESTION, "table": "a | 3"}, "all else in `context`"),
    ],
)
async def test_a_failure_is_a_message_and_the_run_goes_on(run, selector, reply, arguments, cause):
    agent = agent_with(create_icat_chain(scripted(reply), selector), arguments)
    *_, failure, last = (await run(agent, ASKED))["messages"]
    assert (failure.status, last.text) == ("error", "Done.")
    assert cause in failure.text
    assert "troubleshooting" not in failure.text


@pytest.mark.parametrize("quote", [repr, prompt_text, lambda prompt: repr(prompt[1].text)])
def test_an_error_that_quotes_the_prompt_is_whole_only_in_the_log(selector, quote, caplog):
    model = scripted(lambda prompt: ValueError(f"Can't read {quote(prompt)}"))
    content = create_icat_tool(create_icat_chain(model, selector)).invoke(QUESTION)
    farthest = selector.select_examples({"question": QUESTION})[-1]["question"]
    assert content.startswith("Could not answer. ValueError: Can't read")
    assert (farthest in content, farthest in caplog.text) == (False, True)


@pytest.mark.parametrize("options", [{}, {"samples": 2}, {"retriever": RunnableLambda(str.split)}])
async def test_inner_tokens_stay_out_of_the_stream(selector, options):
    chain = create_icat_chain(scripted(), selector, **options)
    how = {"stream_mode": "messages"}
    for stream in (
        list(agent_with(chain).stream(ASKED, **how)),
        [part async for part in agent_with(chain).astream(ASKED, **how)],
    ):
        texts = [re.sub(r" \(not found.*", "", message.text) for message, _ in stream]
        assert [text for text in texts if text] == [CONTENT, "Done."]


async def test_events_can_be_had_without_the_inner_model(selector):
    agent = agent_with(create_icat_chain(scripted(), selector))
    events = [event async for event in agent.astream_events(ASKED, exclude_tags=["nostream"])]
    tokens = [e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == "Done."


async def test_async_calls_wait_for_their_models_at_the_same_time(selector):
    both_waiting = asyncio.Barrier(2)

    async def model(_):
        await both_waiting.wait()
        return REPLY

    tool = create_icat_tool(create_icat_chain(RunnableLambda(model), selector))
    calls = [calling(tool, name, question=QUESTION).tool_calls[0] for name in "ab"]
    agent = create_agent(scripted(AIMessage("", tool_calls=calls), "Done."), [tool])
    state = await asyncio.wait_for(agent.ainvoke(ASKED), 60)
    assert [message.text for message in state["messages"][2:4]] == [CONTENT, CONTENT]


async def test_the_agents_config_reaches_the_chain(run, selector):
    model = scripted().configurable_alternatives(
        ConfigurableField(id="inner"), other=scripted("[Final Answer]: other")
    )
    config = {"configurable": {"inner": "other", "k": 1}}
    state = await run(agent_with(create_icat_chain(model, selector)), ASKED, config)
    result = state["messages"][2].artifact
    assert (result.answer, len(result.examples)) == ("other", 1)


async def test_a_checkpoint_restores_the_result_as_plain_data(run, selector, checkpointer):
    retriever = RunnableLambda(lambda query: [Document(query, metadata={"score": np.float32(1)})])
    chain = create_icat_chain(scripted(), selector, retriever=retriever)
    agent = agent_with(chain, checkpointer=checkpointer)
    result = (await run(agent, ASKED, THREAD))["messages"][2].artifact
    restored = (await run(agent, {"messages": "Thanks."}, THREAD))["messages"][2].artifact
    assert ICATResult.model_validate(restored) == result


def test_an_interrupt_pauses_the_agent_and_is_no_failure(selector, checkpointer):
    chain = create_icat_chain(RunnableLambda(lambda _: interrupt("Reply?")), selector)
    agent = agent_with(chain, checkpointer=checkpointer)
    assert agent.invoke(ASKED, THREAD)["__interrupt__"][0].value == "Reply?"
    assert agent.invoke(Command(resume=REPLY), THREAD)["messages"][2].text == CONTENT


def test_the_content_stays_brief(selector):
    steps = "".join(f"[Question {n}]: Why {n}?\n[Answer {n}]: {'so ' * 900}\n" for n in range(50))
    chain = create_icat_chain(scripted(f"{steps}[Final Answer]: 7"), selector)
    content = create_icat_tool(chain).invoke(QUESTION)
    assert content.startswith("Answer: 7\n1. Why 0? so so")
    assert content.endswith("and 38 more.")
    assert len(content) < 6000


def test_the_agent_is_told_of_a_doubtful_answer(selector):
    model = scripted("[Question 1]: Who?", "Ann", "[Question 2]: Where?")
    options = {"max_steps": 1, "sub_answer_fallback": True}
    chain = create_icat_chain(model, selector, retriever=RunnableLambda(lambda _: []), **options)
    _, step, stopped, fallback = create_icat_tool(chain).invoke(QUESTION).splitlines()
    assert step == "1. Who? Ann (no documents found)"
    assert "may be a guess" in stopped
    assert "last sub-answer" in fallback


def test_the_text_names_each_steps_sources(selector):
    found = [
        Document("Ridley Scott directed it.", metadata={"source": "films.pdf", "page": 3}),
        Document("A film by Ridley Scott.", id="7"),
        Document("Jaws " * 30),
    ]
    chain = create_icat_chain(scripted(), selector, retriever=RunnableLambda(lambda _: found))
    _, supported, unsupported = create_icat_tool(chain).invoke(QUESTION).splitlines()
    assert supported.endswith("Ridley Scott (source: films.pdf, page 3; 7)")
    names = f'films.pdf, page 3; 7; "{"Jaws " * 12}…"'
    assert unsupported.endswith(f"South Shields (not found in the sources: {names})")


async def test_a_typed_answer_is_in_the_artifact_and_a_checkpoint_holds_its_data(
    run, selector, checkpointer
):
    model = scripted('[Final Answer]: {"team": "billing", "urgent": true}')
    chain = create_icat_chain(model, selector, response_format=Ticket)
    agent = agent_with(chain, checkpointer=checkpointer)
    result = (await run(agent, ASKED, THREAD))["messages"][2].artifact
    assert result.structured_response == Ticket(team=Team.BILLING, urgent=True)
    restored = (await run(agent, {"messages": "Thanks."}, THREAD))["messages"][2].artifact
    assert restored["structured_response"] == {"team": "billing", "urgent": True}


def test_a_chain_put_together_from_the_parts_serves_too(selector):
    chain = create_few_shot_prompt(selector) | scripted() | DecompositionOutputParser()
    assert create_icat_tool(chain).invoke(QUESTION) == CONTENT


def test_something_other_than_a_chain_is_named(selector):
    with pytest.raises(TypeError, match="create_icat_chain"):
        create_icat_tool(scripted())
    with pytest.raises(TypeError, match="create_icat_chain"):
        create_icat_tool(create_few_shot_prompt(selector) | scripted()).invoke(QUESTION)
