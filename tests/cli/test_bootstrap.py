import json

import pytest

from langchain_icat import ChromaExampleStore, load_examples
from tests.evaluation.support import asked_number

ROWS = "Sum;Total\nWhat is 1 plus 1?;2\nWhat is 2 plus 2?;4\nWhat is 3 plus 3?;7\n"


def solver(request):
    return f"[Rationale]: Double it.\n[Final Answer]: {2 * asked_number(json.dumps(request))}"


@pytest.fixture
def command(tmp_path, served, provider):
    (tmp_path / "pairs.csv").write_text(ROWS)
    provider.replies = [solver]
    return ["bootstrap", "pairs.csv", *served, "--input-key", "Sum", "--output-key", "Total"]


def test_it_writes_a_file_and_says_what_it_dropped(icat, command, provider):
    result = icat(*command, "--out", "pool.jsonl")
    assert result.stdout == "Kept 2 of 3 pairs, in pool.jsonl.\n"
    assert "Dropped 1 of 3 pairs: wrong answer (1)" in result.stderr
    assert [each["reasoning"] for each in load_examples("pool.jsonl")] == [
        "[Rationale]: Double it."
    ] * 2
    [dropped] = json.loads(icat(*command, "--out", "pool.jsonl", "--json").stdout)["dropped"]
    assert (dropped["attempts"], len(provider.requests)) == (["6", "6"], 4)


def test_it_fills_a_store_once(icat, command, provider):
    for _ in range(2):
        icat(*command, "--store", "db", "--attempts", 1)
    assert (ChromaExampleStore("db").count(), len(provider.requests)) == (2, 3)


def test_a_dry_run_sends_nothing(icat, command, provider):
    cost = json.loads(icat(*command, "--dry-run", "--json").stdout)
    assert (cost["requests"], cost["most_requests"], provider.requests) == (3, 6, [])


def test_keeping_nothing_is_a_failure(icat, command, provider):
    provider.replies = ["[Final Answer]: 0"]
    assert "No pair was kept" in icat(*command, "--out", "pool.csv", status=1).stderr
