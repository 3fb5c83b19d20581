"""Run each page's Python from top to bottom, and check its links and the commands that it names."""

import json
import re
import shlex
from pathlib import Path

import chromadb
import openpyxl
import pytest

from langchain_icat.cli import main
from langchain_icat.datasets.catalog import CATALOG, local_file
from tests.datasets import layouts

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RECORDS = {
    name: getattr(layouts, name.upper()) for name in ("aqua", "gsm8k", "strategyqa", "svamp")
}

pytestmark = pytest.mark.filterwarnings("ignore:`langchain-community` is being sunset")


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(name), re.S)


@pytest.fixture
def what_a_reader_has(tmp_path, monkeypatch, chroma_server, hosted_stand_ins):
    """A spreadsheet, downloads already cached, and a Chroma server."""
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    book.active.append(["Frage", "Antwort"])
    book.active.append(["Wer?", "Ich"])
    book.save("mine.xlsx")
    Path("mine.csv").write_text("question,answer\nWho?,Me\n")
    for name, record in RECORDS.items():
        path = local_file(CATALOG[name], CATALOG[name].splits[0])
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps([record]))
    client = chroma_server.client()
    monkeypatch.setattr(chromadb, "HttpClient", lambda host, port: client)


@pytest.mark.usefixtures("what_a_reader_has")
@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_python_runs_and_prints_what_it_says(name, provider, capsys):
    namespace = {"model": provider.chat_openai()}
    for block in blocks(name, "python"):
        exec(compile(block, name, "exec"), namespace)
        printed = capsys.readouterr().out.splitlines()
        if claimed := re.findall(r"(?m)^# ?(.*)", block):
            assert printed == claimed
        for expression, value in re.findall(r"(?m)^(\w[^=\n]*?)  # ('.*')$", block):
            assert repr(eval(expression, namespace)) == value


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_commands_have_the_flags_that_are_shown():
    scripts = "".join(block for name in PAGES for block in blocks(name, "sh")).replace("\\\n", "")
    commands = [shlex.split(line) for line in re.findall(r"[-/]icat (.*)", scripts)]
    assert commands
    for name, *arguments in commands:
        main.commands[name].make_context(name, arguments)
