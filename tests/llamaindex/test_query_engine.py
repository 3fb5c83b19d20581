import asyncio
import importlib
import json
import sys
import threading
from typing import Any

import pytest
from anthropic.types import Usage as AnthropicUsage
from google.genai.types import GenerateContentResponseUsageMetadata as GeminiUsage
from llama_index.core.callbacks import CBEventType, EventPayload, LlamaDebugHandler
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import QueryBundle
from llama_index.llms.openai import OpenAIResponses

from langchain_icat import create_icat_chain
from langchain_icat.llamaindex import ICATQueryEngine
from langchain_icat.parsing import RefusalError, TruncatedReplyError
from tests.stand_ins.scripted import QUESTION, REPLY, USAGE, scripted


class SyncLLM(CustomLLM):
    work: Any = None

    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, formatted=False, **kwargs):
        self.work()
        return CompletionResponse(text=REPLY)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise AssertionError("The engine must not stream.")


class AsyncLLM(SyncLLM):
    def complete(self, prompt, formatted=False, **kwargs):
        raise AssertionError("The sync method was called.")

    async def acomplete(self, prompt, formatted=False, **kwargs):
        assert QUESTION in prompt
        await self.work()
        return CompletionResponse(text=REPLY)


class SyncRetriever(BaseRetriever):
    def __init__(self, work):
        super().__init__()
        self.work = work

    def _retrieve(self, query_bundle):
        self.work()
        return []


async def test_the_response_is_the_bare_answer_with_plain_metadata(llm, selector):
    engine = ICATQueryEngine(llm=llm, selector=selector)
    for response in (engine.query(QUESTION), await engine.aquery(QUESTION)):
        assert (str(response), response.source_nodes) == ("South Shields", [])
        metadata = json.loads(json.dumps(response.metadata))
        assert [step["answer"] for step in metadata["steps"]] == ["Ridley Scott", "South Shields"]
        assert (metadata["usage"], len(metadata["examples"])) == (USAGE, 3)


def test_it_sends_what_the_chain_sends(llm, provider, selector):
    ICATQueryEngine(llm=llm, selector=selector).query(QUESTION)
    create_icat_chain(provider.chat_openai(), selector).invoke(QUESTION)
    assert provider.requests[0]["messages"] == provider.requests[1]["messages"]


async def test_each_step_has_the_nodes_retrieved_for_it(llm, provider, selector, index):
    retriever = index.as_retriever(similarity_top_k=1)
    engine = ICATQueryEngine(llm=llm, selector=selector, retriever=retriever)
    for response in (engine.query(QUESTION), await engine.aquery(QUESTION)):
        assert [node.node_id for node in response.source_nodes] == ["film", "person"]
        assert response.metadata["steps"][0]["sources"] == [
            {
                "id": "film",
                "text": "Alien was directed by Ridley Scott {1979}.",
                "metadata": {"file": "films.txt", "title": "Private"},
                "score": pytest.approx(1),
            }
        ]
    reading = provider.requests[1]["messages"][-1]["content"]
    assert "file: films.txt\n\nAlien was directed by Ridley Scott {1979}." in reading
    assert "Private" not in reading


class Keep(BaseNodePostprocessor):
    """Keeps the nodes that have the query's verb."""

    def _postprocess_nodes(self, nodes, query_bundle=None):
        verb = "born" if "born" in query_bundle.query_str else "directed"
        return [node for node in nodes if verb in node.text]


async def test_postprocessors_work_on_each_sub_questions_nodes(llm, provider, selector, index):
    engine = ICATQueryEngine(llm, selector, index.as_retriever(), node_postprocessors=[Keep()])
    for response in (engine.query(QUESTION), await engine.aquery(QUESTION)):
        steps = response.metadata["steps"]
        assert [[s["id"] for s in step["sources"]] for step in steps] == [["film"], ["person"]]
        assert [step["supported_by"] for step in steps] == [[0], [0]]
        assert response.metadata["has_unsupported_step"] is False
    assert "South Shields" not in provider.requests[1]["messages"][-1]["content"]


def test_postprocessors_run_in_order_and_may_leave_nothing(llm, selector, index):
    both = [Keep(), SimilarityPostprocessor(similarity_cutoff=2)]
    engine = ICATQueryEngine(llm, selector, index.as_retriever(), node_postprocessors=both)
    response = engine.query(QUESTION)
    assert (response.source_nodes, response.metadata["has_unsupported_step"]) == ([], True)
    with pytest.raises(ValueError, match="retriever="):
        ICATQueryEngine(llm, selector, node_postprocessors=both)
    with pytest.raises(TypeError, match="must be a list"):
        ICATQueryEngine(llm, selector, index.as_retriever(), node_postprocessors=Keep())


class RawLLM(SyncLLM):
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=REPLY, raw=self.work)


# As LlamaIndex's clients for Bedrock Converse, Gemini and Anthropic give them.
@pytest.mark.parametrize(
    "raw",
    [
        {"usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}},
        {"usage": {"inputTokens": 4, "cacheReadInputTokens": 6, "outputTokens": 5}},
        {
            "usage_metadata": GeminiUsage(
                prompt_token_count=10, candidates_token_count=5
            ).model_dump()
        },
        {
            "usage_metadata": GeminiUsage(
                prompt_token_count=10, candidates_token_count=2, thoughts_token_count=3
            ).model_dump()
        },
        {"usage": AnthropicUsage(input_tokens=4, cache_read_input_tokens=6, output_tokens=5)},
    ],
)
def test_usage_counts_every_token(selector, raw):
    assert ICATQueryEngine(RawLLM(work=raw), selector).query(QUESTION).metadata["usage"] == USAGE


def test_a_node_that_two_steps_found_is_one_source(llm, selector, index):
    response = ICATQueryEngine(llm, selector, index.as_retriever()).query(QUESTION)
    assert [len(step["sources"]) for step in response.metadata["steps"]] == [2, 2]
    assert len(response.source_nodes) == 2


def test_the_llms_system_prompt_and_callbacks_are_kept(llm, provider, selector):
    debug = LlamaDebugHandler(print_trace_on_end=False)
    llm.system_prompt = "Be British."
    llm.callback_manager.add_handler(debug)
    response = ICATQueryEngine(llm=llm, selector=selector).query(QUESTION)
    [system] = [m["content"] for m in provider.requests[0]["messages"] if m["role"] == "system"]
    assert system.startswith("Be British.\n\n")
    [(start, end)] = debug.get_event_pairs(CBEventType.QUERY)
    assert start.payload[EventPayload.QUERY_STR] == QUESTION
    assert end.payload[EventPayload.RESPONSE] is response


@pytest.mark.parametrize("responses_api", [False, True])
@pytest.mark.parametrize(
    ("end", "error"), [("cut", TruncatedReplyError), ("refused", RefusalError)]
)
def test_a_cut_or_blocked_reply_raises(llm, provider, selector, responses_api, end, error):
    if responses_api:
        llm = OpenAIResponses(model="gpt-4o-mini", api_base=provider.url, api_key="k")
    provider.replies = [("[Final Answer]: South", end)]
    with pytest.raises(error):
        ICATQueryEngine(llm=llm, selector=selector).query(QUESTION)


def test_the_chains_options_are_passed_on(llm, provider, selector):
    response = ICATQueryEngine(llm=llm, selector=selector, samples=3).query(QUESTION)
    assert (len(provider.requests), response.metadata["agreement"]) == (3, 1.0)


@pytest.mark.parametrize("part", ["client", "sync llm", "async llm", "sync retriever"])
async def test_two_async_queries_wait_at_the_same_time(llm, provider, selector, part):
    # Neither passes the barrier unless the event loop is free to start the other.
    meet = threading.Barrier(2, timeout=30).wait
    retriever = SyncRetriever(meet) if part == "sync retriever" else None
    if part == "client":
        provider.replies = [lambda _: (meet(), REPLY)[1]]
    elif part == "sync llm":
        llm = SyncLLM(work=meet)
    elif part == "async llm":
        llm = AsyncLLM(work=asyncio.Barrier(2).wait)
    engine = ICATQueryEngine(llm=llm, selector=selector, retriever=retriever)
    both = asyncio.gather(engine.aquery(QUESTION), engine.aquery(QUESTION))
    assert list(map(str, await asyncio.wait_for(both, 60))) == ["South Shields"] * 2


def test_a_part_of_the_wrong_kind_is_named(llm, selector, index):
    with pytest.raises(TypeError, match="create_icat_chain"):
        ICATQueryEngine(llm=scripted(), selector=selector)
    with pytest.raises(TypeError, match="as_retriever"):
        ICATQueryEngine(llm=llm, selector=selector, retriever=index)


def test_an_image_in_the_query_is_refused(llm, selector):
    with pytest.raises(ValueError, match=r"dog\.png"):
        ICATQueryEngine(llm, selector).query(QueryBundle(QUESTION, image_path="dog.png"))


def test_without_the_extra_the_import_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_index.core", None)
    monkeypatch.delitem(sys.modules, "langchain_icat.llamaindex")
    with pytest.raises(ImportError, match=r"langchain-icat\[llamaindex\]"):
        importlib.import_module("langchain_icat.llamaindex")
