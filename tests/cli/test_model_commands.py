import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from langchain_icat import ChromaExampleStore, load_examples
from tests.stand_ins.chroma_server import free_port
from tests.stand_ins.provider_server import HANG
from tests.stand_ins.scripted import QUESTION

# A process that starts in the background inherits an ignored SIGINT.
WITH_CTRL_C = """
import signal
from langchain_icat.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def doubler(request):
    number = re.findall(r"What is twice (\d+)", json.dumps(request))[-1]
    return f"[Rationale]: Double it.\n[Final Answer]: {2 * int(number)}"


@pytest.fixture
def ask(icat):
    rows = "Capital of Spain?,[Rationale]: It is Madrid.,Madrid\nOf Italy?,[Rationale]: Rome.,Rome"
    Path("p.csv").write_text(f"question,reasoning,answer\n{rows}\n")
    return ["ask", QUESTION, "--pool", "p.csv"]


@pytest.fixture
def sums(icat, served, provider):
    """A file whose last answer is wrong, with its flags, and a model that is right."""
    Path("sums.csv").write_text(
        "Sum;Total\nWhat is twice 1?;2\nWhat is twice 2?;4\nWhat is twice 3?;7"
    )
    provider.replies = [doubler]
    return ["sums.csv", *served, "--input-key", "Sum", "--output-key", "Total"]


@pytest.fixture
def evaluate(sums, served):
    target = ["sums.csv", "--column", "question=Sum", "--column", "answer=Total"]
    methods = ["--methods", "few-shot", "--methods", "zero-shot-cot"]
    return ["eval", *target, *served, *methods, "--out", "run"]


def test_ask_prints_the_steps_and_the_answer(icat, ask, served):
    assert icat(*ask, *served).stdout.splitlines() == [
        "1. Who directed Alien?",
        "   Ridley Scott",
        "2. Where was Ridley Scott born?",
        "   South Shields",
        "Answer: South Shields",
    ]
    assert "Capital of Spain?" in icat(*ask, *served, "--show-examples").stdout
    result = icat.json(*ask, *served, "--choice", "Leeds", "--choice", "South Shields", "-k", 1)
    assert (result["choice"], len(result["examples"])) == ("South Shields", 1)


@pytest.mark.parametrize("name", ["ask", "select"])
def test_only_the_named_tenants_examples_are_shown(icat, served, name):
    Path("t.csv").write_text("question,answer,Tenant,My Org\nWho?,Al,a,x\nWhy?,So,b,y\n")
    command = [name, "Who?", "--pool", "t.csv", *(served if name == "ask" else [])]

    def shown(*flags):
        printed = icat.json(*command, *flags)
        examples = printed["examples"] if name == "ask" else printed
        return [each["example"]["answer"] for each in examples]

    assert "--filter tenant=" in icat(*command, status=1).stderr
    assert shown("--filter", "Tenant=b") == ["So"]
    assert shown("--tenant-key", "My Org", "--filter", "My Org=x") == ["Al"]
    assert shown("--tenant-key", "none") == ["Al", "So"]


def test_a_reply_cannot_control_the_terminal(icat, ask, served, provider):
    provider.replies = ["[Final Answer]: \x1b]0;title\x07 red"]
    assert icat(*ask, *served).stdout == "Answer: \\x1b]0;title\\x07 red\n"


def test_a_local_model(icat, ask):
    model = ["--model", "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct", "--max-tokens", 40]
    result = icat("ask", "What is the capital of France?", *ask[2:], *model)
    assert "Paris" in result.stdout.splitlines()[-1]


def test_a_cache_without_the_chat_template_is_not_taken_for_whole(icat, ask, monkeypatch):
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained

    def load(name, local_files_only=False):
        return loaded(name, **({"chat_template": None} if local_files_only else {}))

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", load)
    model = ["--model", "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct", "--max-tokens", 40]
    result = icat("ask", "What is the capital of France?", *ask[2:], *model)
    assert "Downloading" in result.stderr
    assert "Paris" in result.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "openai:m"], "Set OPENAI_API_KEY"),
        (["--model", "gpt-5"], "such as openai:gpt-5"),
        (["--model", "openai:m", "--base-url", "localhost:1"], "must start with http"),
        (["--pool", "missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_gets_one_line(icat, ask, flags, message):
    [line] = icat(*ask, *flags, status=1).output.splitlines()
    assert message in line


def test_a_failing_provider_gets_one_line(icat, ask, served, provider):
    provider.replies = [401]
    [line] = icat(*ask, *served, status=1).output.splitlines()
    assert "API key" in line
    url = f"http://127.0.0.1:{free_port()}"
    login = url.replace("//", "//me:hush@")
    [line] = icat(*ask, *served[:3], login, status=1).output.splitlines()
    assert f"Cannot reach the server at {url}" in line


def test_eval_prints_a_table_or_json(icat, evaluate, provider):
    assert icat(*evaluate).stdout.count("2/3    66.7%") == 2
    assert list(icat.json(*evaluate)["methods"]) == ["few-shot", "zero-shot-cot"]
    assert len(provider.requests) == 6


def test_eval_fails_if_every_case_does(icat, evaluate, provider):
    provider.replies = [401]
    icat(*evaluate, status=1)


def test_after_ctrl_c_the_same_command_resumes(icat, evaluate, provider):
    provider.replies = [doubler, doubler, HANG, HANG, doubler]
    command = [sys.executable, "-c", WITH_CTRL_C, *evaluate, "--concurrency", "2"]
    with subprocess.Popen(command) as process:
        try:
            while len(provider.requests) < 4:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert icat(*evaluate).stdout.count("2/3") == 2
    assert len(provider.requests) == 6 + 2


def test_a_held_out_pool_with_any_columns_and_a_metric_from_a_file(icat, served, provider):
    rows = "".join(f"Give {n},SELECT {n}\n" for n in range(10))
    Path("pool.csv").write_text(f"Request,SQL Text\n{rows}")
    Path("own.py").write_text("def length(case, answer):\n    return len(case['sql_text'])\n")
    provider.replies = [lambda request: f"select {request['messages'][-1]['content'][-1]};"]
    keys = ["--input-key", "Request", "--output-key", "SQL Text"]
    command = ["eval", "--pool", "pool.csv", *served, *keys, "--methods", "knn", "--out", "run"]
    assert "2/2    100.0%" in icat(*command, "--metric", "exact-match").stdout
    assert "8 to 8" in icat(*command, "--metric", "own.py:length").stdout
    assert "no function 'size'" in icat(*command, "--metric", "own.py:size", status=2).stderr
    assert len(provider.requests) == 2


def test_a_dry_run_sends_and_writes_nothing(icat, evaluate, sums, provider):
    assert icat.json(*evaluate, "--dry-run")["requests"] == 6
    assert "All attempts    6" in icat("bootstrap", *sums, "--dry-run").stdout
    assert provider.requests == []
    assert not Path("run").exists()


@pytest.mark.parametrize("name", ["eval", "bootstrap"])
@pytest.mark.parametrize("flag", ["--output-key", "--metric"])
def test_the_task_is_checked_before_the_model_is_made(icat, ask, name, flag):
    command = [name, "p.csv", flag, "sql", "--model", "unnamed", "--out", "run"]
    assert "'sql'" in icat(*command, status=1).stderr


def test_bootstrap_writes_a_file_and_says_what_it_dropped(icat, sums):
    result = icat("bootstrap", *sums, "--out", "pool.jsonl", "--attempts", 1)
    assert "Kept 2 of 3 pairs" in result.stdout
    assert "Dropped 1 of 3 pairs" in result.stderr
    assert {each["reasoning"] for each in load_examples("pool.jsonl")} == {
        "[Rationale]: Double it."
    }


def test_bootstrap_fills_a_store_once(icat, sums, provider):
    for _ in range(2):
        assert icat.json("bootstrap", *sums, "--store", "db", "--attempts", 1)["kept"] == 2
    assert (ChromaExampleStore("db").count(), len(provider.requests)) == (2, 3)


def test_keeping_nothing_is_a_failure(icat, sums, provider):
    provider.replies = ["[Final Answer]: 0"]
    result = icat("bootstrap", *sums, "--out", "pool.csv", "--attempts", 1, status=1)
    assert "No pair was kept" in result.stderr
