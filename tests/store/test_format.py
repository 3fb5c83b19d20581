"""Folders as each format was first written. Never write their zip files again."""

import shutil
from pathlib import Path

import chromadb
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TunedExampleSelector
from langchain_icat.store.connection import collection_names
from tests.store.support import word_store

EXAMPLES = [
    {
        "question": "Who wrote Emma?",
        "reasoning": "[Rationale]: It is Austen's.",
        "answer": "Austen",
    },
    {"question": "What is 3/4 of 8?", "answer": r"\frac{24}{4}", "tags": {"steps": [1, None]}},
    {"question": "Où est Zürich ?", "answer": "En Suisse", "context": "x" * 5000, "kind": "place"},
]
IDS = [
    "5c3303ca5315db0bc4c5cd45bfbf5d60",
    "70e6d75d3427795288ef028da5caa8ba",
    "0ec05acf79c53db6772b54cd6fcc255a",
]


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path / "pool")
    return tmp_path / "pool"


def test_format_1_opens_whole_selects_and_grows(folder):
    store = ChromaExampleStore(folder)
    assert store.get_examples() == EXAMPLES
    for options in ({}, {"shortlist": 2}, {"shortlist": 1, "filter": {"kind": "place"}}):
        selector = FTDExampleSelector(store, k=1, **options)
        assert selector.select_examples({"question": "Où est Genève ?"}) == EXAMPLES[2:]
    assert store.add_examples([*EXAMPLES, {"question": "New?"}])[:3] == IDS
    assert TunedExampleSelector(store).tune().examples == store.count() == 4


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("shortlist", [None, 20])
def test_a_tuning_of_format_1_is_learned_again_once(tmp_path, shortlist):
    shutil.unpack_archive(Path(__file__).with_name("tuning_1.zip"), tmp_path)
    store = word_store(tmp_path)
    call = AIMessage("", tool_calls=[{"name": "greet", "args": {"to": "you"}, "id": "1"}])
    [chat] = store.get_examples()[60:]
    messages = [message.model_copy(update={"id": None}) for message in chat["messages"]]
    assert messages == [HumanMessage("Hello there"), call]
    selector = TunedExampleSelector(store, k=3, shortlist=shortlist, tenant_key=None)
    found = selector.select_examples({"question": "waa wba count wca wda"})
    assert [example["metadata"]["verb"] for example in found] == ["count"] * 3
    assert word_store(tmp_path).saved_tuning().tuning.report == selector.report
    assert len(collection_names(str(tmp_path))) == 2


def test_a_newer_format_is_refused_untouched(folder):
    def contents():
        with chromadb.PersistentClient(folder) as client:
            collection = client.get_collection("icat-examples")
            return collection.metadata, collection.get()

    with chromadb.PersistentClient(folder) as client:
        client.get_collection("icat-examples").modify(metadata={"icat_format": 2})
    before = contents()
    with pytest.raises(ValueError, match=r"format 2.*Upgrade langchain-icat"):
        ChromaExampleStore(folder)
    assert contents() == before


@pytest.mark.parametrize("shortlist", [None, 84])
def test_a_tuning_of_format_2_selects_as_it_did_with_nothing_learned(
    tmp_path, shortlist, monkeypatch
):
    shutil.unpack_archive(Path(__file__).with_name("tuning_2.zip"), tmp_path)
    monkeypatch.delattr("langchain_icat.selectors.tuned.learn")
    selector = TunedExampleSelector(word_store(tmp_path), k=2, shortlist=shortlist)
    chosen = selector.select_with_scores("waa wba count wca wda")
    assert [each.id[:8] for each in chosen] == ["fbeef964", "44f736a5"]
    assert selector.predict("keyb keyb").output == "b"
    assert (selector.tune().pool, selector.report.scores["tuned"]) == ("359adf7b", (38.1, 76.2))
