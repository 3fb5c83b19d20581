import json
import subprocess
import sys

import pytest

from tests.stand_ins.chroma_server import free_port
from tests.stand_ins.scripted import QUESTION


def test_steps_and_answer(icat, served):
    assert icat("ask", QUESTION, *served).output.splitlines() == [
        "1. Who directed Alien?",
        "   Ridley Scott",
        "2. Where was Ridley Scott born?",
        "   South Shields",
        "Answer: South Shields",
    ]


def test_json_and_examples_from_a_file_or_a_store(icat, served, tmp_path):
    (tmp_path / "mine.csv").write_text("Question;Answer\nWho wrote Emma?;Austen\n")
    icat("index", "mine.csv", "--store", "pool")
    for source in (["--pool", "mine.csv"], ["--store", "pool"]):
        result = json.loads(icat("ask", QUESTION, *served, *source, "--json").stdout)
        assert result["answer"] == "South Shields"
        assert [each["example"]["answer"] for each in result["examples"]] == ["Austen"]
        assert (
            "Who wrote Emma?" in icat("ask", QUESTION, *served, *source, "--show-examples").stdout
        )


def test_a_reply_cannot_control_the_terminal(icat, served, provider):
    provider.replies = ["[Final Answer]: \x1b]0;title\x07 red"]
    assert icat("ask", QUESTION, *served).stdout == "Answer: \\x1b]0;title\\x07 red\n"


def test_a_local_model(icat, tmp_path):
    (tmp_path / "p.csv").write_text("question,answer\nCapital of Spain?,Madrid\nOf Italy?,Rome\n")
    model = "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct"
    result = icat("ask", "What is the capital of France?", "--model", model, "--pool", "p.csv")
    assert "Paris" in result.stdout.splitlines()[-1]
    assert "SmolLM2-135M-Instruct" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "openai:m"], "Set OPENAI_API_KEY"),
        (["--model", "gpt-5"], "such as openai:gpt-5"),
        (["--model", "openai:m", "--base-url", "localhost:1"], "must start with http"),
        (["--store", "nowhere"], "There is no store in nowhere"),
        (["--pool", "missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_gets_one_line(icat, arguments, message):
    [line] = icat("ask", QUESTION, *arguments, status=1).output.splitlines()
    assert message in line


def test_an_unreachable_server_gets_one_line(icat):
    url = f"http://127.0.0.1:{free_port()}"
    result = icat("ask", QUESTION, "--model", "openai:m", "--base-url", url, status=1)
    [line] = result.output.splitlines()
    assert f"Cannot reach the server at {url}" in line


@pytest.mark.parametrize(
    ("reply", "message"), [(401, "API key"), (("[Final", "cut"), "token limit"), ("Hm.", "final")]
)
def test_a_bad_reply_gets_one_line(icat, served, provider, reply, message):
    provider.replies = [reply]
    [line] = icat("ask", QUESTION, *served, status=1).output.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "langchain_icat", "--help"],
        ["-c", "from langchain_icat import DecompositionOutputParser"],
    ],
)
def test_help_and_the_parser_load_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "langchain_icat" in loaded
    assert not loaded & {"torch", "transformers", "chromadb"}
