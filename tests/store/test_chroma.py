import json
import pickle
import shutil

import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder
from langchain_icat.store import collection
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
    open_store(encoder=WordEncoder()).add_examples(AWKWARD)
    reopened = open_store(encoder=WordEncoder())
    assert json.dumps(reopened.get_examples()) == json.dumps(AWKWARD)
    assert FTDExampleSelector(reopened, k=1).select_examples(AWKWARD[2]) == [AWKWARD[2]]


def test_an_id_does_not_depend_on_the_order_of_keys(tmp_path):
    store = word_store(tmp_path)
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
    assert nearest_number(mine, 0) == 0
    mine.refresh()
    assert (nearest_number(mine, 0) != 0, nearest_number(mine, 6)) == (True, 6)


def test_empty_calls_and_an_empty_store_work(open_store):
    store = open_store(encoder=WordEncoder())
    store.delete([])
    assert store.add_examples([]) == store.get_examples() == []
    for options in ({}, {"shortlist": 5}):
        assert FTDExampleSelector(store, **options).select_with_scores("Why?") == []


def test_running_a_script_again_changes_nothing_and_encodes_only_the_question(open_store, starter):
    def script():
        store = open_store(encoder=CountingEncoder())
        ids = store.add_examples(starter[:5] * 2)
        return store, ids, FTDExampleSelector(store).select_with_scores(QUESTION)

    (_, *first), (store, *second) = script(), script()
    assert first == second
    assert store.count() == 5
    assert store.encoder.calls == [[QUESTION]]


def test_every_row_is_read_in_pages_while_another_process_deletes(chroma_server, monkeypatch):
    monkeypatch.setattr(collection, "ROWS_AT_ONCE", 7)
    store = word_store(chroma_server.url, collection_name="in-pages")
    ids = store.add_examples(numbered(0, 40))
    entries = store._collection.entries_after(collection.Bookmark())
    read = [next(entries).id for _ in range(15)]
    store.delete(ids[:9])
    assert read + [entry.id for entry in entries] == ids


def test_a_store_remembers_its_settings_and_refuses_others_by_name(tmp_path):
    ChromaExampleStore(tmp_path, encoder=TransformerEncoder(layer=2), input_keys=["text"])
    store = ChromaExampleStore(tmp_path)
    assert (store.input_keys, store.encoder.settings["layer"]) == (["text"], 2)
    for message, options in {
        "layer 2, not -1": {"encoder": TransformerEncoder()},
        "all-MiniLM-L6-v2', not 'words'": {"encoder": WordEncoder()},
        r"input_keys \['text'\], not \['answer'\]": {"input_keys": ["answer"]},
    }.items():
        with pytest.raises(ValueError, match=message):
            ChromaExampleStore(tmp_path, **options)


def test_an_own_encoder_must_be_passed_again(tmp_path):
    word_store(tmp_path)
    with pytest.raises(ValueError, match=r"'words'.*encoder="):
        ChromaExampleStore(tmp_path)


def test_a_row_that_another_program_wrote_is_named_and_can_be_deleted(chroma_server):
    client = chroma_server.client()
    store = word_store(client=client, collection_name="mixed")
    client.get_collection("mixed").add(["stray"], [[0.0] * 16])
    with pytest.raises(ValueError, match=r"store.delete\(\['stray'\]\)"):
        store.get_examples()
    assert (store.delete(["stray"]), store.get_examples()) == (1, [])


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


def test_misuses_name_their_remedy(tmp_path):
    store = word_store(tmp_path)
    with pytest.raises(TypeError, match=r"store\.delete\(store\.add_examples"):
        store.delete({"question": "Why?"})
    with pytest.raises(TypeError, match="Open it in each process"):
        pickle.dumps(store)
    with pytest.raises(TypeError, match="as client="):
        ChromaExampleStore(object())
