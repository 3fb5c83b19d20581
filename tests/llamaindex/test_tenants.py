import json
import re

import pytest
from langchain_core.runnables import RunnableLambda
from llama_index.core import PromptTemplate

from langchain_icat import FTDExampleSelector
from langchain_icat.llamaindex import ICATQueryEngine, create_examples_mapping
from tests.stand_ins.scripted import QUESTION


@pytest.mark.filterwarnings("ignore:`langchain-community` is being sunset")
@pytest.mark.parametrize("part", ["engine", "mapping"])
async def test_a_query_gets_a_tenants_examples_only_by_naming_it(part, llm, provider, index):
    def example(owner, **fields):
        return {"question": f"Who is {owner}?", "reasoning": f"<{owner}>", "answer": "I", **fields}

    def owners():
        return set(re.findall(r"<(a|b|all)>", json.dumps(provider.requests[-1])))

    selector = FTDExampleSelector.from_examples([example(each, tenant=each) for each in "ab"])
    engine = ICATQueryEngine(llm, selector)
    if part == "mapping":
        mappings = {"examples": create_examples_mapping(selector)}
        prompt = PromptTemplate("{examples}{context_str}{query_str}", function_mappings=mappings)
        engine = index.as_query_engine(llm=llm, text_qa_template=prompt)

    RunnableLambda(engine.query).invoke(QUESTION, {"configurable": {"filter": {"tenant": "a"}}})
    assert owners() == {"a"}
    config = {"configurable": {"filter": {"tenant": "b"}}}
    await RunnableLambda(engine.aquery).ainvoke(QUESTION, config)
    assert owners() == {"b"}
    with pytest.raises(ValueError, match="tenant"):
        engine.query(QUESTION)
    selector.add_example(example("all"))
    engine.query(QUESTION)
    assert owners() == {"all"}
