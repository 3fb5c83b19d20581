"""Each folder of `stored/` is what `make_runs` wrote in that format. Never write them again."""

import shutil
from pathlib import Path

import pytest
from langchain_core.prompts import ChatPromptTemplate

from langchain_icat import KNNExampleSelector, bootstrap_examples, create_icat_chain
from langchain_icat.evaluation import compare, evaluate
from tests.evaluation.support import POOL, TARGET, asked_number, named


def doubling(messages):
    return f"[Rationale]: Double it.\n[Final Answer]: {2 * asked_number(messages[-1].text)}"


def make_runs(folder, script, **resuming):
    def teacher():
        return create_icat_chain(named(script), KNNExampleSelector.from_examples(POOL[:1]))

    cases, bare = TARGET[:2], ChatPromptTemplate([("human", "{question}")]) | named(script)
    summaries = [
        compare({"bare": bare, "chain": teacher()}, cases, out=folder / "compare", **resuming),
        evaluate(cases, named(script), methods=["zero-shot-cot"], out=folder / "evaluate"),
    ]
    examples = bootstrap_examples(cases, teacher(), out=folder / "bootstrap")
    return [m["correct"] for each in summaries for m in each["methods"].values()], len(examples)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_stored_run_resumes_without_a_request(name, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("stored") / name, tmp_path / name)
    ([_, *correct], kept) = make_runs(folder, lambda _: AssertionError("asked"), resume=True)
    assert (correct, kept) == ([2, 2], 2)
