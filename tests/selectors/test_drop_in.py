"""LangChain's calls work with only the class name changed."""

import chromadb
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.example_selectors import (
    MaxMarginalRelevanceExampleSelector,
    SemanticSimilarityExampleSelector,
)
from langchain_core.vectorstores import InMemoryVectorStore as Store

from langchain_icat import (
    ChromaExampleStore,
    KNNExampleSelector,
    MMRExampleSelector,
    TunedExampleSelector,
)

EMBEDDINGS = DeterministicFakeEmbedding(size=32)
POOL = [{"input": f"word {n}", "output": f"{n % 3}", "kind": "abc"[n % 3]} for n in range(40)]
ANTONYMS = [{"word": f"word {n}", "antonym": f"opposite {n}"} for n in range(12)]
ASKED = {"input": "another word"}
SIMILAR = SemanticSimilarityExampleSelector, KNNExampleSelector
VARIED = MaxMarginalRelevanceExampleSelector, MMRExampleSelector
BY_NAME = {"embeddings": EMBEDDINGS, "vectorstore_cls": Store, "input_keys": ["input"]}


@pytest.mark.parametrize(
    ("kinds", "args", "options"),
    [
        (SIMILAR, (), BY_NAME),
        (SIMILAR, (EMBEDDINGS, Store, 2, ["input"]), {"example_keys": ["output"]}),
        (SIMILAR, (EMBEDDINGS, Store, 7, ["input"]), {"vectorstore_kwargs": None}),
        (SIMILAR, (), {**BY_NAME, "collection_metadata": {"hnsw:space": "cosine"}}),
        (VARIED, (), BY_NAME),
        (VARIED, (), {**BY_NAME, "k": 3, "fetch_k": 4}),
        (VARIED, (EMBEDDINGS, Store, 5, ["input"], 8, ["input"], {}), {}),
    ],
)
async def test_a_call_selects_what_langchain_selects(kinds, args, options):
    theirs, ours = kinds
    expected = theirs.from_examples(POOL, *args, **options).select_examples(ASKED)
    assert ours.from_examples(POOL, *args, **options).select_examples(ASKED) == expected
    selector = await ours.afrom_examples(POOL, *args, **options)
    assert await selector.aselect_examples(ASKED) == expected


@pytest.mark.filterwarnings("ignore:No output was found")
@pytest.mark.parametrize("kind", [KNNExampleSelector, TunedExampleSelector])
@pytest.mark.parametrize("variables", [{"word": "big"}, {"tone": "dry", "adjective": "big"}])
def test_a_pool_with_no_evident_input_is_compared_as_langchain_compares_it(kind, variables):
    selectors = [c.from_examples(ANTONYMS, EMBEDDINGS, Store) for c in (SIMILAR[0], kind)]
    for selector in selectors:
        selector.add_example({"word": "up", "antonym": "down"})
    assert selectors[0].select_examples(variables) == selectors[1].select_examples(variables)


def test_a_named_output_is_not_compared():
    selector = TunedExampleSelector.from_examples(ANTONYMS, EMBEDDINGS, output_keys=["antonym"])
    assert selector.predict({"word": "word 3"}).output == "opposite 3"


@pytest.mark.parametrize("variables", [{"adjective": "word 7"}, {"b": "7", "a": "word"}])
def test_the_prompts_variables_need_not_be_the_pools(variables):
    selector = TunedExampleSelector.from_examples(POOL, EMBEDDINGS, Store, k=1)
    assert selector.select_examples(variables) == [POOL[7]]


@pytest.mark.parametrize("kind", [TunedExampleSelector, MMRExampleSelector])
@pytest.mark.parametrize("wanted", ["b", ["b", "z"], {"$in": ["b"]}])
def test_a_filter_for_the_vector_store_holds(kind, wanted):
    search = {"filter": {"kind": wanted}}
    selector = kind.from_examples(POOL, EMBEDDINGS, Store, vectorstore_kwargs=search)
    assert [example["kind"] for example in selector.select_examples(ASKED)] == ["b"] * 4


def test_chromas_folder_and_client_keep_the_pool(tmp_path):
    client, name = chromadb.EphemeralClient(), {"collection_name": "drop-in"}
    TunedExampleSelector.from_examples(POOL, EMBEDDINGS, Store, persist_directory=tmp_path, **name)
    KNNExampleSelector.from_examples(POOL, EMBEDDINGS, Store, client=client, **name)
    assert ChromaExampleStore(tmp_path, encoder=EMBEDDINGS, **name).is_tuned
    assert ChromaExampleStore(client=client, encoder=EMBEDDINGS, **name).get_examples() == POOL
    client.delete_collection("drop-in")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"index_name": "i", "url": "u"}, "index_name, url"),
        ({"client": object()}, "client"),
        ({"vectorstore_kwargs": {"score_threshold": 0.5}}, "score_threshold"),
        ({"vectorstore_kwargs": {"filter": lambda document: True}}, "filter"),
        ({"vectorstore_kwargs": {"filter": {"a": 1}}, "filter": {"b": 2}}, "filter twice"),
        ({"encoder": EMBEDDINGS}, "encoder twice"),
    ],
)
def test_what_has_no_equal_is_refused_by_name(options, named):
    with pytest.raises(TypeError, match=named):
        TunedExampleSelector.from_examples(POOL, EMBEDDINGS, Store, **options)


@pytest.mark.parametrize("args", [(2,), (Store, 2, ["input"], 20)])
def test_an_argument_out_of_place_is_refused(args):
    with pytest.raises(TypeError, match="other options by name"):
        TunedExampleSelector.from_examples(POOL, EMBEDDINGS, *args)
