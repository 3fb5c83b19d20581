"""Each folder of `stored/` is what `make_runs` wrote in that format. Never write them again."""

import shutil
from pathlib import Path

import pytest
from langchain_core.prompts import ChatPromptTemplate

from langchain_icat import KNNExampleSelector, bootstrap_examples, create_icat_chain
from langchain_icat.evaluation import compare, evaluate
from tests.evaluation.support import POOL, TARGET, asked_number, named


def make_runs(folder, model, **resuming):
    cases, teacher = (
        TARGET[:2],
        create_icat_chain(model, KNNExampleSelector.from_examples(POOL[:1])),
    )
    apps = {"bare": ChatPromptTemplate([("human", "{question}")]) | model, "chain": teacher}
    summaries = [
        compare(apps, cases, out=folder / "compare", **resuming),
        evaluate(cases, model, methods=["zero-shot-cot"], out=folder / "evaluate"),
    ]
    examples = bootstrap_examples(cases, teacher, out=folder / "bootstrap")
    return [m["correct"] for each in summaries for m in each["methods"].values()], len(examples)


def doubling(messages):
    return f"[Rationale]: Double it.\n[Final Answer]: {2 * asked_number(messages[-1].text)}"


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_stored_run_resumes_without_a_request(name, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("stored") / name, tmp_path / name)
    model = named(doubling)
    ([_, *correct], kept) = make_runs(folder, model, resume=True)
    assert (correct, kept, model.prompts) == ([2, 2], 2, [])
