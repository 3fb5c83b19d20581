"""`format_1/` is a run that release 0.1.0 wrote and Ctrl-C stopped. Never write it again."""

import json
import shutil
from pathlib import Path

import pytest

from langchain_icat.evaluation import evaluate
from tests.evaluation.support import POOL, TARGET, SettableModel, asked_number
from tests.stand_ins.scripted import prompt_text

FOLDER = Path(__file__).with_name("format_1")
PASSAGES = [{"title": "Sums", "text": "Twice a number is its double.", "supporting": True}]
QUESTIONS = [{**question, "passages": PASSAGES} for question in TARGET[:4]]
OPTIONS = {"pool": POOL, "methods": ["ftd", "auto-cot", "grounded"], "k": 2, "concurrency": 1}
SETTINGS = {"temperature": 0.3, "model_kwargs": {"n": 1}, "output_config": {"effort": "low"}}


def right(messages):
    return f"[Final Answer]: {2 * asked_number(prompt_text(messages))}"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "run")


def test_it_resumes_without_repeating_a_request(out):
    hop = ["[Question 1]: Which double?", "[Answer]: twice", right]
    model = SettableModel(replies=[right, right, right, *hop], **SETTINGS)
    summary = evaluate(QUESTIONS, model, out=out, **OPTIONS)
    # The failed request, the follow-up that Ctrl-C cut short, and two trials that had not begun.
    assert len(model.prompts) == 6
    assert "Let me think." in prompt_text(model.prompts[1])
    counts = {
        name: [figures[key] for key in ("correct", "unreadable", "errors", "follow_ups")]
        for name, figures in summary["methods"].items()
    }
    assert counts == {"ftd": [3, 0, 0, 1], "auto-cot": [3, 1, 0, 0], "grounded": [4, 0, 0, 0]}
    assert summary["methods"]["ftd"]["input_tokens_per_question"] == 12.5
    page = (out / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Which double?", "Twice a number", "No idea", "times 3"))
    assert evaluate(QUESTIONS, model, out=out, **OPTIONS) == summary
    assert len(model.prompts) == 6


@pytest.mark.parametrize("change", [{"temperature": 1}, {"model_kwargs": {"n": 2}}])
def test_its_replies_serve_no_other_model(out, change):
    model = SettableModel(replies=[right], **{**SETTINGS, **change})
    with pytest.warns(UserWarning, match="another model's"):
        summary = evaluate(QUESTIONS, model, out=out, **{**OPTIONS, "methods": ["ftd"]})
    assert (summary["methods"]["ftd"]["correct"], len(model.prompts)) == (4, 4)
    assert json.loads((out / "settings.json").read_text())["format"] == 1
