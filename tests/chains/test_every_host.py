"""A call's filter holds, and its selection is traced, wherever a selector is put to work."""

import asyncio
import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core import PromptTemplate
from llama_index.llms.openai import OpenAI

from langchain_icat import (
    ICATMiddleware,
    TunedExampleSelector,
    create_few_shot_prompt,
    create_icat_chain,
    create_icat_node,
    create_icat_tool,
)
from langchain_icat.llamaindex import ICATQueryEngine, create_examples_mapping
from langchain_icat.selectors.base import SELECTION_TAG
from tests.agents.support import calling
from tests.stand_ins.calls import TWO_CALLS, ainvoke, invoke
from tests.stand_ins.scripted import QUESTION, prompt_text, scripted
from tests.store.support import WordEncoder, requests

AS_STATE = RunnableLambda(lambda question: {"messages": question})


@pytest.fixture(scope="module")
def tuned():
    examples = [
        {**example, "reasoning": f"Tenant-{tenant} says so.", "tenant": tenant}
        for example, tenant in zip(requests(120), "ab" * 60, strict=True)
    ]
    selector = TunedExampleSelector.from_examples(examples, k=2, encoder=WordEncoder())
    assert selector.report.winner == "tuned"
    return selector


def grounded(model, selector, **options):
    return create_icat_chain(model, selector, retriever=RunnableLambda(str.split), **options)


def tool_in_an_agent(model, selector):
    tool = create_icat_tool(create_icat_chain(model, selector).with_config(configurable={"k": 2}))
    return AS_STATE | create_agent(scripted(calling(tool, question=QUESTION), "Done."), [tool])


def node_in_a_graph(model, selector):
    node = create_icat_node(create_icat_chain(model, selector))
    return AS_STATE | StateGraph(MessagesState).add_node("n", node).add_edge(START, "n").compile()


def mapping(model, selector):
    mappings = {"examples": create_examples_mapping(selector)}
    template = PromptTemplate("{examples}\n{query_str}", function_mappings=mappings)
    return RunnableLambda(lambda question: template.format(query_str=question)) | model


HOSTS = {
    "chain": create_icat_chain,
    "hops": grounded,
    "votes": lambda model, selector: grounded(model, selector, samples=2),
    "own prompt": lambda model, s: create_icat_chain(model, prompt=create_few_shot_prompt(s)),
    "middleware": lambda model, s: AS_STATE | create_agent(model, middleware=[ICATMiddleware(s)]),
    "tool": tool_in_an_agent,
    "node": node_in_a_graph,
    "mapping": mapping,
}


class Selections(BaseCallbackHandler):
    def __init__(self):
        self.runs, self.outputs = set(), []

    def on_chain_start(self, serialized, inputs, *, run_id, tags, parent_run_id, **_):
        if SELECTION_TAG in tags and parent_run_id:
            self.runs.add(run_id)

    def on_chain_end(self, outputs, *, run_id, **_):
        if run_id in self.runs:
            self.outputs.append(outputs["examples"])


def config_for(tenant, *callbacks):
    return {"configurable": {"filter": {"tenant": tenant}}, "callbacks": list(callbacks)}


def tenants_in(text):
    return set(re.findall(r"Tenant-(\w)", text))


def assert_traced(selections, selector, tenant):
    expected = selector.select_with_scores(QUESTION, filter={"tenant": tenant})
    [traced] = selections.outputs
    assert [(e["id"], e["distance"]) for e in traced] == [(e.id, e.distance) for e in expected]


@pytest.mark.parametrize("call", TWO_CALLS)
@pytest.mark.parametrize("host", HOSTS)
def test_only_the_tenants_examples_are_shown_and_the_selection_is_traced(host, call, tuned):
    for tenant in "ab":
        model, selections = scripted(), Selections()
        call(HOSTS[host](model, tuned), QUESTION, config_for(tenant, selections))
        assert tenants_in("".join(map(prompt_text, model.prompts))) == {tenant}
        assert_traced(selections, tuned, tenant)


def test_a_calls_filter_narrows_the_one_bound_to_a_tools_chain(tuned):
    verb = requests(1)[0]["metadata"]["verb"]
    tool = create_icat_tool(create_icat_chain(scripted(), tuned).with_config(config_for("a")))
    [call] = calling(tool, question=QUESTION).tool_calls
    narrowed = tool.invoke(call, {"configurable": {"filter": {"metadata.verb": verb}}}).artifact
    expected = tuned.select_with_scores(QUESTION, filter={"tenant": "a", "metadata.verb": verb})
    assert [each.id for each in narrowed.examples] == [each.id for each in expected] != []
    assert tool.invoke(call, config_for("b")).artifact.examples == []


@pytest.mark.parametrize("method", ["query", "aquery"])
def test_a_query_engine_within_a_runnable(method, tuned, provider):
    llm = OpenAI(model="gpt-4o-mini", api_base=provider.url, api_key="k")
    engine = ICATQueryEngine(llm, tuned)
    for tenant in "ab":
        selections = Selections()
        ask = RunnableLambda(getattr(engine, method))
        (invoke if method == "query" else ainvoke)(ask, QUESTION, config_for(tenant, selections))
        assert tenants_in(json.dumps(provider.requests[-1])) == {tenant}
        assert_traced(selections, tuned, tenant)


@pytest.mark.parametrize("build", [create_icat_chain, grounded])
def test_each_input_of_a_batch_has_its_own_filter(build, tuned):
    chain, configs = build(scripted(), tuned), [config_for(tenant) for tenant in "abba"]
    for results in (
        chain.batch([QUESTION] * 4, configs),
        asyncio.run(chain.abatch([QUESTION] * 4, configs)),
    ):
        assert ["".join(e["tenant"] for e, _ in r.examples) for r in results] == [
            "aa",
            "bb",
            "bb",
            "aa",
        ]


@pytest.mark.parametrize("call", TWO_CALLS)
def test_a_result_becomes_an_example_of_the_calls_tenant(call, tuned):
    result = call(create_icat_chain(scripted(), tuned), QUESTION, config_for("a"))
    assert result.to_example()["tenant"] == "a"


@pytest.mark.parametrize("call", TWO_CALLS)
def test_the_retriever_gets_the_filter_at_each_hop(call, tuned):
    seen = []

    def find(query, config):
        seen.append(config["configurable"]["filter"])
        return []

    call(
        create_icat_chain(scripted(), tuned, retriever=RunnableLambda(find)),
        QUESTION,
        config_for("a"),
    )
    assert seen == [{"tenant": "a"}] * 2


async def test_events_show_one_selection_and_the_result_has_its_ids(tuned):
    chain = create_icat_chain(scripted(), tuned)
    events = chain.astream_events(QUESTION, config_for("a"))
    ends = [e async for e in events if e["event"] == "on_chain_end"]
    assert [event["name"] for event in ends] == ["TunedExampleSelector", "ICATChain"]
    selection, result = (event["data"]["output"] for event in ends)
    assert [e["id"] for e in selection["examples"]] == [e.id for e in result.examples] != [None] * 2
