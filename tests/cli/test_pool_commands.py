import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from langchain_core.messages import AIMessage, HumanMessage

from langchain_icat import (
    ChromaExampleStore,
    TunedExampleSelector,
    create_icat_chain,
    load_examples,
)
from langchain_icat.cli import main
from langchain_icat.datasets import write_examples
from tests.stand_ins.scripted import QUESTION, scripted
from tests.store.support import requests

TICKETS = "Ticket Text,Team Name\nNo login,IT\nBilled twice,{}\n"


def test_help_and_the_parser_load_no_heavy_library():
    program = (
        "import sys; from langchain_icat.cli import main;"
        "main(['eval', '--help'], standalone_mode=False);"
        "assert not {'langchain_core', 'numpy'} & set(sys.modules);"
        "from langchain_icat import DecompositionOutputParser;"
        "assert not {'torch', 'transformers', 'chromadb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_datasets_have_their_licence_and_credit(icat):
    rows = {row["name"]: row for row in icat.json("datasets")}
    assert (rows["svamp"]["role"], rows["gsm8k"]["licence"]) == ("target", "MIT")
    assert "Cobbe" in icat("datasets").stdout


def test_a_spreadsheet_with_its_own_headers_is_indexed_and_kept_in_step(icat):
    Path("t.csv").write_text(TICKETS.format("Sales"))
    index = ["index", "t.csv", "--store", "pool"]
    assert "--input-key" in icat(*index, status=1).stderr
    icat(*index, "--input-key", "Ticket Text")
    Path("t.csv").write_text(TICKETS.format("Billing"))
    assert icat.json(*index, "--replace") == {"read": 2, "added": 1, "deleted": 1, "count": 2}
    [found] = icat.json("select", "Login", "--store", "pool", "--filter", "Team Name=Billing")
    assert found["example"] == {"ticket_text": "Billed twice", "team_name": "Billing"}


def test_chats_go_to_a_server_and_back(icat, chroma_server):
    chats = [{"id": "ex-1", "messages": [HumanMessage("Who?"), AIMessage("Me")]}]
    write_examples(chats, "chats.jsonl")
    address = chroma_server.url.replace("//", "//me:secret@")
    store = ["--store", address, "--collection", "from-the-command"]
    assert "secret" not in icat("index", "chats.jsonl", *store).output
    icat("export", "whole.yaml", *store)
    assert load_examples("whole.yaml") == chats
    assert "no collection 'typo'" in icat("select", "?", *store[:3], "typo", status=1).stderr


def test_a_broken_file_or_a_mistyped_store_creates_nothing(icat):
    Path("bad.csv").write_text("question,answer\nWho?,Me\n,Nobody\n")
    message = icat("index", "starter", "bad.csv", "--store", "pool", status=1).stderr
    assert "bad.csv, row 3" in message
    assert "There is no store in pool" in icat("select", "?", "--store", "pool", status=1).stderr
    assert not Path("pool").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--filter", "kind"],
        ["--filter", "kind=a", "--filter", "kind=b"],
        ["--store", "pool", "--pool", "starter"],
        ["--store", "pool", "--column", "answer=x"],
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(icat, flags):
    icat("select", "Why?", *flags, status=2)


@pytest.mark.parametrize("name", ["ftd", "KNN", "mmr", "random", "static"])
def test_select_with_each_selector_and_a_filter(icat, name):
    Path("p.jsonl").write_text('{"input": "Who?", "year": 2020}\n{"input": "Why?", "year": 2021}')
    output = icat("select", "Who?", "--pool", "p.jsonl", "--selector", name, "--filter=year=2021")
    assert output.stdout.splitlines()[1:] == ["  input: Why?", "  year: 2021", ""]


def test_output_that_is_redirected_on_windows_keeps_every_letter(icat):
    write_examples([{"input": "Где 北京?\x1b[2J"}], "p.jsonl")
    windows = CliRunner(charset="cp1252")
    shown = windows.invoke(main, ["select", "?", "--pool", "p.jsonl", "--selector", "random"])
    assert "Где 北京?\\x1b[2J" in shown.stdout_bytes.decode()
    failed = windows.invoke(main, ["rank", "нет.csv", "starter"])
    assert "нет.csv" in failed.stderr_bytes.decode()


def test_a_store_keeps_its_tuning_and_selects_by_it(icat, served):
    rows = [f"{example['question']};{example['answer']};ann" for example in requests(60)]
    Path("mine.csv").write_text("\n".join(["Question;My SQL;Author", *rows]))
    assert "KNN" in icat("tune", "mine.csv", "--output-key", "My SQL").stdout
    icat("index", "mine.csv", "--store", "pool")
    select = ["select", "sort it", "--store", "pool"]
    by_ftd = icat.json(*select)
    report = icat.json("tune", "pool", "--output-key", "My SQL")
    selector = TunedExampleSelector(ChromaExampleStore("pool"))
    assert report == json.loads(json.dumps(selector.report.as_dict()))
    by_tuning = icat.json(*select)
    assert [e["id"] for e in by_tuning] == [e.id for e in selector.select_with_scores("sort it")]
    assert icat.json(*select, "--selector", "ftd") == by_ftd != by_tuning
    assert icat.json("ask", *select[1:], *served)["examples"] == by_tuning


def test_the_commands_default_examples_are_the_chains(icat, served):
    ids = [each.id for each in create_icat_chain(scripted()).invoke(QUESTION).examples]
    assert [each["id"] for each in icat.json("select", QUESTION)] == ids
    assert [each["id"] for each in icat.json("ask", QUESTION, *served)["examples"]] == ids


def test_rank(icat):
    for name, question in [("mine", "How many eggs?"), ("near", "How many?"), ("far", "Who won?")]:
        Path(f"{name}.csv").write_text(f"question\n{question}\n")
    ranking = icat.json("rank", "mine.csv", "far.csv", "near.csv")
    assert [row["name"] for row in ranking] == ["near.csv", "far.csv"]
    assert ranking[1]["divergence"] == pytest.approx(0.6931, abs=1e-4)
