import json

import pytest

from langchain_icat import ChromaExampleStore, TunedExampleSelector
from tests.store.support import requests


@pytest.fixture
def file(tmp_path):
    rows = [f"{e['question']};{e['answer']};ann" for e in requests(100)]
    (tmp_path / "mine.csv").write_text("\n".join(["Question;My SQL;Author", *rows]))
    return "mine.csv"


def test_a_file_gets_its_report_once_the_output_is_named(icat, file):
    assert "--output-key" in icat("tune", file).stdout
    table = icat("tune", file, "--output-key", "My SQL").stdout
    assert all(name in table for name in ("Tuned", "FTD", "KNN", "BM25"))


def test_a_store_keeps_its_tuning(icat, file):
    icat("index", file, "--store", "pool")
    report = json.loads(icat("tune", "pool", "--output-key", "my_sql", "--json").stdout)
    selector = TunedExampleSelector(ChromaExampleStore("pool"))
    assert report == selector.report.as_dict()
    assert report["winner"] == "tuned"
    chosen = icat("select", "sort it", "--store", "pool", "--selector", "tuned", "--json")
    assert [each["id"] for each in json.loads(chosen.stdout)] == [
        each.id for each in selector.select_with_scores("sort it")
    ]
    assert "index" in icat("tune", "pool", "--column", "answer=x", status=2).output
