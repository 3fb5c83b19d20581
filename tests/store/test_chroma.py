import json
import pickle
import shutil

import chromadb
import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder
from tests.stand_ins.scripted import QUESTION, CountingEncoder
from tests.store.support import WordEncoder, nearest_number, numbered, numbers_in, word_store

AWKWARD = [
    {"question": "Nested?", "a": {"b": [1, None, 2.5, {"c": True}]}, "none": None, "#k": "$v"},
    {"question": "😀😀", "big": 2**70, "float": 1.0, "": "", "nul": "a\x00b"},
    {"question": "東京はどこですか", "long": "é" * 200_000},
    {"question": "lone \ud800 surrogate", "\udc00": "\ud800"},
    {"question": "Wide?", **{f"key {n}": n for n in range(100)}},
]


def test_any_json_comes_back_exactly_and_in_order(open_store):
    open_store().add_examples(AWKWARD)
    reopened = open_store()
    assert json.dumps(reopened.get_examples()) == json.dumps(AWKWARD)
    assert FTDExampleSelector(reopened, k=1).select_examples(AWKWARD[2]) == [AWKWARD[2]]


def test_running_a_script_again_changes_nothing_and_encodes_only_the_question(open_store, starter):
    def script():
        store = open_store(encoder=CountingEncoder())
        ids = store.add_examples(starter[:20] * 2)
        return store, ids, FTDExampleSelector(store).select_with_scores(QUESTION)

    (_, *first), (store, *second) = script(), script()
    assert first == second
    assert store.count() == 20
    assert store.encoder.calls == [[QUESTION]]


def test_an_id_does_not_depend_on_the_order_of_keys(open_store):
    store = open_store(encoder=WordEncoder())
    first, second = store.add_examples([{"question": "a", "n": 1}, {"n": 1, "question": "a"}])
    assert first == second
    assert store.count() == 1


def test_a_selector_sees_its_own_store_at_once_and_others_on_refresh(open_store):
    mine, other = open_store(encoder=WordEncoder()), open_store(encoder=WordEncoder())
    ids = mine.add_examples(numbered(0, 5))
    assert nearest_number(mine, 3) == 3
    mine.delete([ids[3], "unknown"])
    mine.add_examples(numbered(5, 6))
    assert (nearest_number(mine, 3) != 3, nearest_number(mine, 5)) == (True, 5)
    other.add_examples(numbered(6, 7))
    other.delete(ids[:1])
    mine.refresh()
    assert numbers_in(mine) == [1, 2, 4, 5, 6]
    assert nearest_number(mine, 6) == 6


def test_empty_calls_and_an_empty_store_work(open_store):
    store = open_store(encoder=WordEncoder())
    store.delete([])
    assert store.add_examples([]) == store.get_examples() == []
    for options in ({}, {"shortlist": 5}):
        assert FTDExampleSelector(store, **options).select_with_scores("Why?") == []


def test_more_rows_than_chroma_takes_at_once(open_store):
    ids = open_store(encoder=WordEncoder()).add_examples(numbered(0, 5500))
    store = open_store(encoder=WordEncoder())
    assert store.get_examples() == numbered(0, 5500)
    store.delete(ids[1:])
    assert store.count() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": TransformerEncoder(layer=2)}, "layer -1, not 2"),
        ({"encoder": TransformerEncoder(window=64)}, "window 512, not 64"),
        ({"encoder": WordEncoder()}, "all-MiniLM-L6-v2', not 'words'"),
        ({"input_keys": ["answer"]}, r"input_keys \['question'\], not \['answer'\]"),
    ],
)
def test_other_settings_are_refused_by_name(open_store, options, message):
    open_store(input_keys=["question"])
    with pytest.raises(ValueError, match=message):
        open_store(**options)


def test_a_store_remembers_its_settings(open_store):
    open_store(encoder=TransformerEncoder(layer=2), input_keys=["text"])
    store = open_store()
    assert (store.input_keys, store.encoder.settings["layer"]) == (["text"], 2)


def test_an_own_encoder_must_be_passed_again(open_store):
    open_store(encoder=WordEncoder())
    with pytest.raises(ValueError, match="your own encoder, 'words'"):
        open_store()


def test_anothers_collection_is_left_alone(chroma_server):
    client = chroma_server.client()
    client.create_collection("documents", embedding_function=None)
    with pytest.raises(ValueError, match="not made by langchain-icat"):
        ChromaExampleStore(client=client, collection_name="documents")


def test_a_bad_collection_name_is_named(tmp_path):
    with pytest.raises(ValueError, match="'my pool'"):
        word_store(tmp_path, collection_name="my pool")
    assert word_store(tmp_path).count() == 0


def test_a_folder_can_be_deleted_and_made_again(tmp_path):
    old = word_store(tmp_path / "pool")
    old.add_examples(numbered(0, 3))
    shutil.rmtree(tmp_path / "pool")
    new = word_store(tmp_path / "pool")
    new.add_examples(numbered(3, 4))
    assert numbers_in(new) == [3]


def test_rows_fit_chroma_cloud(starter):
    client = chromadb.EphemeralClient()
    examples = [*starter[-5:], AWKWARD[4], {"question": "word " * 9000}]
    word_store(client=client, collection_name="cloud").add_examples(examples)
    collection = client.get_collection("cloud")
    rows = collection.get()
    assert max(len(str(value).encode()) for value in collection.metadata.values()) <= 256
    assert max(len(document.encode()) for document in rows["documents"]) <= 16_384
    for row in rows["metadatas"]:
        assert len(row) <= 32
        assert all(len(k.encode()) <= 36 and len(str(v).encode()) <= 4096 for k, v in row.items())


def test_a_whole_shortlist_is_exact_and_a_short_one_holds_no_pool(open_store, starter, selector):
    open_store().add_examples(starter)
    store = open_store()
    whole = FTDExampleSelector(store, k=3, shortlist=len(starter)).select_examples({"q": QUESTION})
    assert whole == selector.select_examples({"q": QUESTION})
    short = FTDExampleSelector(store, k=3, shortlist=5, filter={"kind": "table"})
    assert [example["kind"] for example in short.select_examples({"q": QUESTION})] == ["table"] * 3
    assert store.backend._pool.entries == ()


@pytest.mark.parametrize("other_fields", [0, 20])
def test_a_shortlist_filters_as_the_whole_pool_does(open_store, other_fields):
    others = {f"field{n}": n for n in range(other_fields)}
    scores = [1, 2, 2.0, 2.5, 3, "2", None]
    store = open_store(encoder=WordEncoder())
    store.add_examples({"question": f"is it {s!r}", **others, "score": s} for s in scores)
    conditions = [{name: n} for name in ("$eq", "$ne", "$gte", "$lt") for n in (2, 2.0, 2.5, "2")]
    for condition in [*conditions, {"$in": [2, 2.5]}, {"$nin": [2]}, {"$in": [1, "2"]}]:
        exact, listed = (
            FTDExampleSelector(store, k=9, filter={"score": condition}, shortlist=size)
            for size in (None, 9)
        )
        assert listed.select_examples({"q": "is it"}) == exact.select_examples({"q": "is it"})


def test_misuses_name_their_remedy(open_store):
    store = open_store(encoder=WordEncoder())
    with pytest.raises(TypeError, match=r"store\.delete\(store\.add_examples"):
        store.delete({"question": "Why?"})
    with pytest.raises(TypeError, match="Open it in each process"):
        pickle.dumps(store)
    with pytest.raises(TypeError, match="as client="):
        ChromaExampleStore(object())
