import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_icat import load_examples
from langchain_icat.datasets import write_examples
from tests.stand_ins.chroma_server import free_port
from tests.stand_ins.scripted import QUESTION


def test_datasets_have_their_licence_and_credit(icat):
    rows = {row["name"]: row for row in json.loads(icat("datasets", "--json").stdout)}
    assert (rows["svamp"]["role"], rows["gsm8k"]["licence"]) == ("target", "MIT")
    assert "Cobbe" in icat("datasets").stdout


@pytest.mark.parametrize("on_server", [False, True])
def test_index_select_and_export(icat, request, on_server, starter, selector):
    place = request.getfixturevalue("chroma_server").url if on_server else "pool"
    store = ["--store", place, "--collection", "from-the-command"]
    counts = [json.loads(icat("index", "starter", *store, "--json").stdout) for _ in range(2)]
    assert [(each["added"], each["count"]) for each in counts] == [(120, 120), (0, 120)]
    selected = json.loads(icat("select", QUESTION, *store, "-k", 3, "--json").stdout)
    assert [each["example"] for each in selected] == selector.select_examples({"q": QUESTION})
    for file in ("out.xlsx", "out.csv", "out.jsonl"):
        icat("export", file, *store)
        assert load_examples(file) == starter
    assert "no collection 'typo'" in icat("select", "?", *store[:3], "typo", status=1).stderr


@pytest.mark.parametrize("name", ["ftd", "KNN", "mmr", "random", "static"])
def test_select_with_each_selector_and_a_filter(icat, tmp_path, name):
    (tmp_path / "p.csv").write_text("input,year\nWho?,2020\nWhy?,2021\n")
    output = icat("select", "Who?", "--pool", "p.csv", "--selector", name, "--filter", "year=2021")
    assert output.stdout.splitlines()[1:] == ["  input: Why?", "  year: 2021", ""]


def test_a_spreadsheet_with_its_own_headers_is_indexed_and_kept_in_step(icat, tmp_path):
    (tmp_path / "t.csv").write_text("Ticket Text,Team Name\nNo login,IT\nBilled twice,Sales\n")
    index = ["index", "t.csv", "--store", "pool"]
    assert "--input-key" in icat(*index, status=1).stderr
    icat(*index, "--input-key", "Ticket Text")
    (tmp_path / "t.csv").write_text("Ticket Text,Team Name\nNo login,IT\nBilled twice,Billing\n")
    counts = json.loads(icat(*index, "--replace", "--json").stdout)
    assert counts == {"read": 2, "added": 1, "deleted": 1, "count": 2}
    output = icat("select", "Login", "--store", "pool", "--filter", "Team Name=Billing", "--json")
    assert [each["example"] for each in json.loads(output.stdout)] == [
        {"ticket_text": "Billed twice", "team_name": "Billing"}
    ]


def test_chats_are_indexed_whole_or_by_a_path_and_exported(icat):
    chats = [{"id": "ex-1", "messages": [HumanMessage("Who?"), AIMessage("Me")]}]
    write_examples(chats, "chats.jsonl")
    icat("index", "chats.jsonl", "--store", "pool")
    icat("export", "whole.yaml", "--store", "pool")
    assert load_examples("whole.yaml") == chats
    paths = ["--column", "question=messages.0.content", "--column", "answer=messages.-1.content"]
    icat("export", "flat.csv", "--pool", "chats.jsonl", *paths)
    assert load_examples("flat.csv") == [{"id": "ex-1", "question": "Who?", "answer": "Me"}]


def test_a_broken_file_adds_nothing(icat, tmp_path):
    (tmp_path / "bad.csv").write_text("question,answer\nWho?,Me\n,Nobody\n")
    message = icat("index", "starter", "bad.csv", "--store", "pool", status=1).stderr
    assert "bad.csv, row 3" in message
    assert not (tmp_path / "pool").exists()


def test_a_chroma_server_that_is_down_is_named(icat):
    url = f"http://127.0.0.1:{free_port()}"
    assert url in icat("index", "starter", "--store", url, status=1).stderr


def test_rank(icat, tmp_path):
    for name, question in [("mine", "How many eggs?"), ("near", "How many?"), ("far", "Who won?")]:
        (tmp_path / f"{name}.txt").write_text(f"question\n{question}\n")
    ranking = json.loads(icat("rank", "mine.txt", "far.txt", "near.txt", "--json").stdout)
    assert [row["name"] for row in ranking] == ["near.txt", "far.txt"]
    assert ranking[1]["divergence"] == pytest.approx(0.6931, abs=1e-4)
