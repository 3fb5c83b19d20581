"""The answer benchmark's prompts, tables and command."""

import json
import re

import pytest

from benchmarks.answers.__main__ import main, table
from benchmarks.answers.applications import classifiers, nearest_label
from benchmarks.selection.tasks import load_task
from langchain_icat.evaluation.statistics import compare_methods
from tests.shared_files import shared_path
from tests.stand_ins.scripted import scripted

POOL = [
    {"question": "Where is my parcel?", "answer": "delivery"},
    {"question": "I forgot my password.", "answer": "login"},
]


def run(provider, folder, task, *flags):
    server = ["--model=openai:m", f"--base-url={provider.url}"]
    main([str(shared_path("data")), f"--task={task}", f"--out={folder}", *server, *flags])
    [summary] = folder.glob("*/*/summary.json")
    return json.loads(summary.read_bytes())["methods"]


def test_an_applications_name_says_where_the_best_example_stands():
    model = scripted("Label: Login.")
    apps = classifiers(model, POOL)
    for name in ("langchain-first", "tuned-first", "langchain-last", "tuned-last"):
        assert apps[name].invoke({"question": "My password is gone."}) == "login"
        shown = re.findall(r"Label: (\w+)", model.prompts[-1][-1].text)
        assert shown == ["login", "delivery"][:: 1 if name.endswith("first") else -1]


@pytest.mark.parametrize("reply", ["card_arrival", "Card arrival", " label: `card_arrival`."])
def test_a_label_is_not_lost_on_its_form(reply):
    assert nearest_label(reply, ["card_linking", "card_arrival", "age_limit"]) == "card_arrival"


def test_a_lead_is_shown_for_the_later_application():
    comparisons = compare_methods({"KNN": [0] * 9 + [1], "Tuned": [1] * 9 + [0]})
    *_, row = table("Task", {"n": 10, "methods": {}, "comparisons": comparisons}).splitlines()
    assert " ".join(row.split()) == "Tuned minus KNN 80.0 (27.8 to 100.0) won 9, lost 1, p = 0.021"


def test_geoquery_is_scored_by_rows_and_a_second_run_asks_nothing(provider, tmp_path):
    first, second, third = load_task("GeoQuery", shared_path("data")).reported[:3]
    written = {
        first.question: f"```sql\nSELECT * FROM ({first.answer})\n```",
        second.question: first.answer,
        third.question: "DROP TABLE city",
    }
    provider.replies = [lambda request: written[request["messages"][-1]["content"]]]
    for _ in range(2):
        figures = run(provider, tmp_path, "GeoQuery", "--app=tuned-last", "--limit=3")["tuned-last"]
        assert (figures["n"], figures["correct"], len(provider.requests)) == (3, 1, 3)
    assert "river(river_name, length" in provider.requests[0]["messages"][0]["content"]


def test_only_the_doubtful_messages_are_counted_as_calls(provider, tmp_path):
    apps = ["--app=predict", "--app=predict-or-ask"]
    methods = run(provider, tmp_path, "sofmattress", *apps, "--limit=20")
    alone, combined = (each["requests_per_question"] for each in methods.values())
    assert alone == 0 < combined == len(provider.requests) / 20 < 1
