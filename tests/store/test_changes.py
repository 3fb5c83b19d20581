"""Updating and deleting."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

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
    assert store.delete([*ids, "unknown"]) == 1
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
    assert store.delete(filter={"n": {"$gte": 4}}) == 2
    store.delete(store.add_examples(numbered(0, 2)), filter={"n": {"$in": [1, 2]}})
    store.delete([], filter={"n": 0})
    with pytest.warns(UserWarning, match="no example.*'m'"):
        store.delete(filter={"m": 0})
    with pytest.raises(ValueError, match=r"Nothing was deleted.*'m'"):
        store.delete(filter={"m": {"$ne": 0}})
    assert numbers_in(store) == [0, 2, 3]


def test_a_tenant_is_deleted_from_either_place(store):
    owners = [{"tenant": "a"}, {"metadata": {"tenant": "a"}}, {"metadata": {"tenant": "b"}}]
    store.add_examples({"question": "Why?", "n": 9, **owner} for owner in owners)
    assert store.delete(filter={"tenant": "a"}) == 2
    assert store.get_examples()[6:] == [{"question": "Why?", "n": 9, **owners[2]}]


def test_a_field_of_the_example_itself_comes_before_that_of_its_metadata(store):
    store.add_examples([{"question": "Why?", "n": 9, "metadata": {"n": 0}}])
    assert store.delete(filter={"n": 0}) == 1
    assert numbers_in(store) == [1, 2, 3, 4, 5, 9]
    assert store.delete(filter={"metadata.n": 0}) == 1


def test_a_filter_that_names_nothing_deletes_nothing(store):
    for empty in [None, {}, {"$and": [{}]}, {"$or": [{"n": 1}, {}]}, {"n": {}}]:
        with pytest.raises(ValueError, match="Give"):
            store.delete(filter=empty)
    assert store.count() == 6


def test_deleting_by_filter_follows_what_others_have_written(open_store):
    mine, other = open_store(encoder=WordEncoder()), open_store(encoder=WordEncoder())
    ids = mine.add_examples(numbered(0, 1))
    assert nearest_number(mine, 0) == 0
    other.delete(ids)
    other.add_examples(numbered(1, 4))
    assert mine.delete(filter={"n": {"$lt": 3}}) == 2
    assert (numbers_in(other), FTDExampleSelector(mine).select_with_scores("what")) == ([3], [])


def test_a_conversation_that_is_built_again_is_the_same_example(store):
    chats = [{"messages": [HumanMessage("Hello"), AIMessage("Hi")]} for _ in range(2)]
    assert store.add_examples(chats[:1]) == store.add_examples(chats[1:])
