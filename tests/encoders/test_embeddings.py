"""LangChain's `Embeddings` as an encoder: `OpenAIEmbeddings`, against a loopback server."""

import subprocess
import sys
import zlib

import numpy as np
import openai
import pytest
from langchain.agents import create_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_openai import OpenAIEmbeddings
from pydantic import create_model

import langchain_icat as icat
from langchain_icat import ChromaExampleStore, KNNExampleSelector, TunedExampleSelector
from tests.stand_ins.provider_server import ProviderServer
from tests.stand_ins.wire_formats import BY_PATH

KEY = "sk-not-to-be-saved"
TOPICS = ["card lost", "refund late", "pin blocked"]
POOL = [{"question": f"{TOPICS[n % 3]} case{n}", "answer": f"label{n % 3}"} for n in range(45)]
TEXTS = [example["question"] for example in POOL]
ASKED = {"question": "my refund"}


def bags_of_words(_text, _end, request):
    data = []
    for index, text in enumerate(request["input"]):
        places = [zlib.crc32(word.encode()) % 64 for word in text.split()]
        data.append({"index": index, "embedding": (np.bincount(places, minlength=64) / 1).tolist()})
    return {"data": data, "model": request["model"]}


class Server(ProviderServer):
    def embeddings(self, **options):
        local = {"base_url": self.url, "api_key": KEY, "check_embedding_ctx_length": False}
        return OpenAIEmbeddings(**{"model": "small", "max_retries": 0} | local | options)

    def sent(self):
        """Return the texts of each request since the last call."""
        batches, self.requests = [request["input"] for request in self.requests], []
        return batches


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setitem(BY_PATH, "/embeddings", bags_of_words)
    with Server() as running:
        yield running


class Recording(DeterministicFakeEmbedding):
    size: int = 8
    calls: list = []  # noqa: RUF012

    def embed_documents(self, texts):
        self.calls.append("documents")
        return super().embed_documents(texts)

    def embed_query(self, text):
        self.calls.append("query")
        return super().embed_query(text)

    async def aembed_documents(self, texts):
        self.calls.append("await documents")
        return super().embed_documents(texts)

    async def aembed_query(self, text):
        self.calls.append("await query")
        return super().embed_query(text)


@pytest.mark.parametrize("is_stored", [False, True])
def test_each_text_is_embedded_once(server, tmp_path, is_stored):
    twins = [{**example, "user": "kim"} for example in POOL[:5]]
    place = {"persist_directory": tmp_path} if is_stored else {}
    selector = TunedExampleSelector.from_examples(POOL + twins, server.embeddings(), **place)
    assert server.sent() == [TEXTS]
    selector.store.update(selector.add_example(POOL[0]), {**POOL[0], "answer": "label2"})
    selector.tune()
    assert [example["answer"] for example in selector.select_examples(ASKED)] == ["label1"] * 4
    assert server.sent() == [["my refund"]]


def test_a_restart_embeds_nothing_and_no_key_is_saved(server, tmp_path):
    TunedExampleSelector.from_examples(POOL, server.embeddings(), persist_directory=tmp_path)
    server.sent()
    store = ChromaExampleStore(tmp_path, encoder=server.embeddings(api_key="another"))
    store.add_examples([*POOL, {**POOL[0], "user": "kim"}])
    TunedExampleSelector(store).tune()
    TunedExampleSelector(store).warm_up()
    assert server.sent() == []
    assert TunedExampleSelector(store, shortlist=9).select_examples(ASKED)[0]["answer"] == "label1"
    assert not any(KEY.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_a_store_refuses_another_model(server, tmp_path):
    ChromaExampleStore(tmp_path, encoder=server.embeddings())
    others = [server.embeddings(model="large"), server.embeddings(dimensions=8), Recording(), None]
    for other in others:
        with pytest.raises(ValueError, match=r"OpenAIEmbeddings\(model=small\)"):
            ChromaExampleStore(tmp_path, encoder=other)


class Nameless:
    def __init__(self, vector):
        self.embed_query = lambda text: vector
        self.embed_documents = lambda texts: [vector] * len(texts)


async def test_models_without_a_name_are_told_by_their_length_and_share_nothing(tmp_path):
    for name, size in (("two", 2), ("three", 3)):
        store = ChromaExampleStore(tmp_path, collection_name=name, encoder=Nameless([1.0] * size))
        await store.aadd_examples(POOL[:1])
        assert await KNNExampleSelector(store).aselect_examples(ASKED) == POOL[:1]
    store = ChromaExampleStore(tmp_path, collection_name="two", encoder=Nameless([1.0] * 3))
    with pytest.raises(ValueError, match="have 2 dimensions, and the question's has 3"):
        KNNExampleSelector(store).select_examples(ASKED)


def test_a_secret_in_a_models_address_is_not_saved(tmp_path):
    embeddings = Nameless([1.0])
    embeddings.model = f"https://kim:{KEY}@models.invalid/small?key={KEY}"
    ChromaExampleStore(tmp_path, encoder=embeddings)
    with pytest.raises(ValueError, match=r"model=https://models.invalid/small\)"):
        ChromaExampleStore(tmp_path)


@pytest.mark.parametrize("vector", [[], [float("nan")], None, [[1.0]]])
def test_what_is_no_vector_is_refused(vector):
    with pytest.raises(ValueError, match="one vector of finite numbers"):
        KNNExampleSelector.from_examples(POOL, Nameless(vector))


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_failure_halfway_keeps_what_was_added(server, tmp_path, is_async):
    store = ChromaExampleStore(tmp_path, encoder=server.embeddings())
    pool = [{"question": f"case{n}"} for n in range(310)]

    async def add():
        return await store.aadd_examples(pool) if is_async else store.add_examples(pool)

    server.replies = ["", 500, ""]
    with pytest.raises(openai.InternalServerError):
        await add()
    assert store.count() == 300
    await add()
    assert store.get_examples() == pool
    assert [*map(len, server.sent())] == [300, 10, 10]


@pytest.mark.parametrize("name", ["Tuned", "KNN", "MMR", "Static"])
async def test_each_call_uses_its_own_method(name):
    kind = getattr(icat, f"{name}ExampleSelector")
    options = {"questions": ["Why?"]} if name == "Static" else {}
    plain, awaited = Recording(), Recording()
    selector = kind.from_examples(POOL, plain, **options)
    selector.add_example({"question": "new"})
    chosen = selector.select_examples(ASKED)
    selector = await kind.afrom_examples(POOL, awaited, **options)
    await selector.aadd_example({"question": "new"})
    assert await selector.aselect_examples(ASKED) == chosen
    assert plain.calls == ["documents", "documents", "query"]
    assert awaited.calls == [f"await {call}" for call in plain.calls]


async def test_every_async_host_awaits_the_embeddings(provider):
    embeddings, model = Recording(), provider.chat_openai()
    selector = await TunedExampleSelector.afrom_examples(POOL, embeddings)
    await selector.apredict("Why?")
    chain = icat.create_icat_chain(model, selector)
    await chain.ainvoke("Why?")
    await chain.abatch(["Who?", "When?"])
    await icat.create_few_shot_prompt(selector).ainvoke(ASKED)
    agent = create_agent(model, middleware=[icat.ICATMiddleware(selector)])
    await agent.ainvoke({"messages": [("user", "Why?")]})
    assert embeddings.calls == ["await documents", *["await query"] * 6]


async def test_the_random_selector_embeds_nothing_and_ftd_refuses():
    embeddings = Recording()
    selector = await icat.RandomExampleSelector.afrom_examples(POOL, embeddings)
    assert len(await selector.aselect_examples(ASKED)) == 4
    with pytest.raises(TypeError, match="use TunedExampleSelector"):
        icat.FTDExampleSelector.from_examples(POOL, embeddings)
    assert embeddings.calls == []


LIGHT = f"""
import sys
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_icat import TunedExampleSelector

selector = TunedExampleSelector.from_examples({POOL}, DeterministicFakeEmbedding(size=8))
assert selector.select_examples({ASKED})
assert not {{"torch", "transformers", "chromadb"}} & sys.modules.keys()
"""


def test_memory_needs_no_heavy_import():
    subprocess.run([sys.executable, "-c", LIGHT], check=True)


@pytest.mark.parametrize("attribute", ["model_path", "model_uid", "model_url", "endpoint_name"])
def test_a_store_refuses_another_model_whatever_its_provider_calls_it(tmp_path, attribute):
    def embeddings(model):
        kind = create_model("Hosted", __base__=DeterministicFakeEmbedding, **{attribute: str})
        return kind(size=8, **{attribute: model})

    ChromaExampleStore(tmp_path, encoder=embeddings("small")).add_examples([("Why?", "So")])
    with pytest.raises(ValueError, match=f"{attribute}=small"):
        ChromaExampleStore(tmp_path, encoder=embeddings("large"))
