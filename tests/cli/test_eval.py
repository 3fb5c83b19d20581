import json
import signal
import subprocess
import sys
import time

import pytest

from tests.evaluation.support import TARGET, asked_number
from tests.stand_ins.provider_server import HANG

# A process that starts in the background inherits an ignored SIGINT.
WITH_CTRL_C = """
import signal
from langchain_icat.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def right_answer(request):
    return f"[Final Answer]: {2 * asked_number(json.dumps(request))}"


@pytest.fixture
def command(tmp_path, served):
    (tmp_path / "target.json").write_text(json.dumps(TARGET))
    return ["eval", "target.json", *served, "--methods", "random,zero-shot-cot", "--out", "run"]


def test_methods_can_be_repeated(icat, command):
    cost = json.loads(icat(*command, "--methods", "few-shot", "--dry-run", "--json").stdout)
    assert list(cost["methods"]) == ["random", "zero-shot-cot", "few-shot"]


def test_a_table_or_json(icat, command, provider):
    provider.replies = [right_answer]
    assert "12/12  100.0%" in icat(*command).stdout
    methods = json.loads(icat(*command, "--json").stdout)["methods"]
    assert [(each["accuracy"], each["n"]) for each in methods.values()] == [(1, 12)] * 2
    assert len(provider.requests) == 24


def test_a_dry_run_sends_and_writes_nothing(icat, command, provider, tmp_path):
    assert json.loads(icat(*command, "--dry-run", "--json").stdout)["requests"] == 24
    assert provider.requests == []
    assert not (tmp_path / "run").exists()


def test_a_refused_key_stops_the_run_early(icat, command, provider):
    provider.replies = [401]
    assert "API key" in icat(*command, "--concurrency", 1, status=1).stderr
    assert len(provider.requests) < 24


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_same_command_resumes(icat, command, provider, stop, status):
    provider.replies = [right_answer] * 9 + [HANG] * 4 + [right_answer]
    with subprocess.Popen([sys.executable, "-c", WITH_CTRL_C, *command]) as process:
        try:
            while len(provider.requests) < 13:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(stop)
            assert process.wait(60) == status
        finally:
            process.kill()
    assert icat(*command).stdout.count("12/12") == 2
    assert len(provider.requests) == 24 + 4


def test_a_pool_with_any_columns_and_a_metric_from_a_file(icat, served, provider, tmp_path):
    rows = "".join(f"Give {n},SELECT {n}\n" for n in range(10))
    (tmp_path / "pool.csv").write_text(f"Request,SQL Text\n{rows}")
    (tmp_path / "own.py").write_text(
        "def length(case, answer):\n    return len(case['sql_text'])\n"
    )
    provider.replies = [lambda request: f"select {request['messages'][-1]['content'][-1]};"]
    keys = ["--input-key", "Request", "--output-key", "SQL Text"]
    command = ["eval", "--pool", "pool.csv", *served, *keys, "--methods", "knn", "--out", "run"]
    assert "2/2    100.0%" in icat(*command, "--metric", "exact-match").stdout
    assert "8 to 8" in icat(*command, "--metric", "own.py:length").stdout
    assert "no function 'size'" in icat(*command, "--metric", "own.py:size", status=2).stderr
    assert len(provider.requests) == 2


def test_a_held_out_cell_may_list_its_answers(icat, served, provider, tmp_path):
    rows = "".join(f"Colour {n}?,\"['navy', 'blue']\"\n" for n in range(5))
    (tmp_path / "pool.csv").write_text(f"question,answer\n{rows}")
    provider.replies = ["blue"]
    command = ["eval", "--pool", "pool.csv", *served, "--methods", "random", "--out", "run"]
    assert "1/1    100.0%" in icat(*command).stdout


@pytest.mark.parametrize("name", ["eval", "bootstrap"])
def test_the_file_is_checked_before_the_model_is_made(icat, name, tmp_path):
    (tmp_path / "a.csv").write_text("question,answer\nWhy?,So\n")
    command = [name, "a.csv", "--output-key", "sql", "--model", "unnamed", "--out", "run"]
    assert "has no 'sql'" in icat(*command, status=1).stderr
