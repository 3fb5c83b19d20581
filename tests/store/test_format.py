"""Folders as format 1 and a tuning were first written. Never write either zip file again."""

import shutil
from pathlib import Path

import chromadb
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TunedExampleSelector
from tests.store.support import requests, word_store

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
    assert store.count() == 4


def test_format_1_can_be_tuned_and_still_serves_the_others(folder):
    store = ChromaExampleStore(folder)
    store.add_examples(requests(40))
    report = TunedExampleSelector(store).tune()
    reopened = ChromaExampleStore(folder)
    assert TunedExampleSelector(reopened).report == report
    assert report.winner == "tuned"
    assert (
        FTDExampleSelector(reopened, k=1).select_examples({"q": "Où est Genève ?"}) == EXAMPLES[2:]
    )


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_stored_tuning_opens_and_gives_the_distances_that_it_gave(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("tuning_1.zip"), tmp_path)
    store = word_store(tmp_path)
    call = AIMessage("", tool_calls=[{"name": "greet", "args": {"to": "you"}, "id": "1"}])
    assert store.get_examples()[60:] == [{"messages": [HumanMessage("Hello there"), call]}]
    for options in ({}, {"shortlist": 61}):
        selector = TunedExampleSelector(store, k=1, **options)
        [nearest] = selector.select_with_scores("waa wba count wca wda")
        assert nearest.id == "39f6e2bf093f4e060aec3da064a9f98a"
        assert nearest.distance == pytest.approx(0.36518, abs=1e-4)
    assert round(selector.report.scores["tuned"].mean, 1) == 85.4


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
