"""Updating and deleting."""

import chromadb
import pytest

from langchain_icat import FTDExampleSelector
from tests.store.support import WordEncoder, nearest_number, numbered, numbers_in, word_store


@pytest.fixture(params=["memory", "chroma"])
def store(request, tmp_path):
    in_memory = FTDExampleSelector.from_examples([], encoder=WordEncoder()).store
    store = in_memory if request.param == "memory" else word_store(tmp_path)
    store.add_examples(numbered(0, 6))
    return store


def test_a_selected_example_is_read_whole_and_deleted_though_a_field_is_hidden(store):
    selector = FTDExampleSelector(store, k=1, example_keys=["question"])
    ids = [selector.select_with_scores(numbered(2, 3)[0])[0].id]
    assert store.get_examples(ids) == numbered(2, 3)
    store.delete(ids)
    assert numbers_in(store) == [0, 1, 3, 4, 5]


def test_an_update_replaces_an_example_or_loses_nothing(store):
    [old], [new] = store.add_examples(numbered(2, 3)), numbered(20, 21)
    with pytest.raises(ValueError, match="empty"):
        store.update(old, {"question": ""})
    assert store.update(old, numbered(2, 3)[0]) == old
    assert numbers_in(store) == [0, 1, 2, 3, 4, 5]
    assert [store.update(old, new)] == store.add_examples([new])
    assert (numbers_in(store), nearest_number(store, 20)) == ([0, 1, 3, 4, 5, 20], 20)
    with pytest.raises(ValueError, match=old):
        store.update(old, {"question": "Again?"})


def test_deleting_by_filter_and_by_both(store):
    store.delete(filter={"n": {"$gte": 4}})
    store.delete(store.add_examples(numbered(0, 2)), filter={"n": {"$in": [1, 2]}})
    store.delete([], filter={"n": 0})
    with pytest.warns(UserWarning, match="no example.*'N'"):
        store.delete(filter={"N": 0})
    with pytest.raises(ValueError, match=r"Nothing was deleted.*'N'"):
        store.delete(filter={"N": {"$ne": 0}})
    assert numbers_in(store) == [0, 2, 3]


@pytest.mark.parametrize("empty", [None, {}, {"$and": [{}]}, {"$or": [{"n": 1}, {}]}, {"n": {}}])
def test_a_filter_that_names_nothing_deletes_nothing(store, empty):
    with pytest.raises(ValueError, match="Give"):
        store.delete(filter=empty)
    assert store.count() == 6


def test_deleting_by_filter_takes_what_others_have_added(open_store):
    mine, other = open_store(encoder=WordEncoder()), open_store(encoder=WordEncoder())
    assert mine.get_examples() == []
    other.add_examples(numbered(0, 4))
    mine.delete(filter={"n": {"$lt": 3}})
    assert numbers_in(open_store(encoder=WordEncoder())) == [3]


def test_a_shortlist_widens_for_a_filter_that_chroma_cannot_test(tmp_path):
    store = word_store(tmp_path)
    store.add_examples({**e, "about": {"rare": e["n"] % 30 == 29}} for e in numbered(0, 90))
    selector = FTDExampleSelector(store, k=3, shortlist=3, filter={"about.rare": True})
    assert sorted(e["n"] for e in selector.select_examples({"q": "what"})) == [29, 59, 89]


def test_rows_that_were_indexed_by_their_id_open_warn_and_are_mended():
    client = chromadb.EphemeralClient()
    store = word_store(client=client, collection_name="by-id")
    chat = {"id": "ex-1", "messages": [{"role": "user", "content": "hello there"}]}
    [chat_id] = store.add_examples([chat])
    rows, by_id = client.get_collection("by-id"), WordEncoder().encode(["ex-1"])[0]
    rows.update([chat_id], by_id, documents=["ex-1"])
    rows.add(["0" * 32], by_id, [{"order": 0, "json.0": '{"id":"ex-1","x":3}'}], ["ex-1"])
    assert store.get_examples() == [{"id": "ex-1", "x": 3}, chat]
    with pytest.warns(UserWarning, match="add_examples"):
        FTDExampleSelector(store, shortlist=2).select_with_scores("hello there")
    store.add_examples([chat])
    [mean] = rows.get([chat_id], include=["embeddings"])["embeddings"]
    assert mean == pytest.approx(sum(WordEncoder().encode(["hello there"])[0]) / 2, abs=1e-6)
