import asyncio
import json
import shutil
import sqlite3
import traceback
from contextlib import closing
from dataclasses import dataclass

import httpx
import numpy as np
import pytest
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from langchain_icat import KNNExampleSelector, create_icat_chain
from langchain_icat.datasets import load_questions
from langchain_icat.evaluation import compare, evaluate
from langchain_icat.records import ICATResult
from tests.evaluation.support import POOL, TARGET
from tests.stand_ins.scripted import scripted

CASES = [{"question": f"Give {n}", "n": n, "sql": f"SELECT {n}"} for n in range(12)]
PROMPT = ChatPromptTemplate([("human", "{question}")])


class Query(BaseModel):
    sql: str


@dataclass
class Rows:
    rows: set


def right(case):
    return f"SELECT {case['n']}"


def half_right(case):
    return right(case) if case["n"] % 2 else "SELECT -1"


def recording(app):
    def recorded(case):
        recorded.calls.append(case)
        return app(case)

    recorded.calls = []
    return recorded


@pytest.fixture
def run(tmp_path):
    def run(apps, cases=CASES, **options):
        return compare(apps, cases, **{"output_keys": ["sql"], "out": tmp_path, **options})

    return run


def accuracies(summary):
    return [figures["accuracy"] for figures in summary["methods"].values()]


def test_a_function_and_a_runnable_get_a_paired_verdict(run, tmp_path):
    summary = run({"old": half_right, "new": RunnableLambda(right)})
    assert accuracies(summary) == [0.5, 1]
    [pair] = summary["comparisons"]
    assert (pair["winner"], pair["only_b"], pair["p_value"]) == ("new", 6, 2 / 2**6)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary


def test_an_app_sees_no_gold_and_cannot_change_a_case():
    cases = [{"question": "Q", "answer": "A", "reasoning": "R", "tags": []}]
    first, second = recording(lambda case: case["tags"].append(1)), recording(str)
    compare({"first": first, "second": second}, cases, concurrency=1)
    assert second.calls == [{"question": "Q", "tags": []}]


def test_a_metric_may_use_the_callers_database(run):
    with closing(sqlite3.connect(":memory:")) as database:

        def same_rows(case, sql):
            return database.execute(sql).fetchall() == database.execute(case["sql"]).fetchall()

        apps = {"sum": lambda case: f"SELECT {case['n']} + 0", "bad": lambda case: "SELEC"}
        with pytest.warns(UserWarning, match="bad has no score for 12 of 12.*metric raised"):
            summary = run(apps, metric=same_rows)
    assert accuracies(summary) == [1, 0]
    assert summary["comparisons"][0]["winner"] is None


def test_scores_are_averaged_and_tested(run):
    apps = {"low": lambda case: case["n"], "high": lambda case: 2 * case["n"] + 1}
    summary = run(apps, metric=lambda case, output: np.float32(output))
    assert accuracies(summary) == [5.5, 12]
    verdict = summary["comparisons"][0]["verdict"]
    assert (
        verdict == "high leads low by 6.5 on average, which is unlikely to be chance (p = 0.00049)."
    )


def test_errors_give_no_verdict_and_only_they_are_retried(run):
    def limited(case):
        if case["n"] > 1:
            raise RuntimeError("429")
        return right(case)

    with pytest.warns(UserWarning, match="10 of 12 cases.*RuntimeError: 429"):
        [pair] = run({"a": right, "b": limited})["comparisons"]
    assert (
        pair["verdict"] == "No verdict on a and b: errors (10 in b) could explain any difference."
    )
    mended = recording(right)
    assert accuracies(run({"a": right, "b": mended}, resume=True)) == [1, 1]
    assert len(mended.calls) == 10


def test_a_folder_with_results_is_refused_before_any_call_and_loses_nothing(run, tmp_path):
    run({"a": half_right})
    before = {file.name: file.read_bytes() for file in tmp_path.glob("*.*l")}
    app = recording(right)
    for apps in ({"a": app}, {"b": app}):
        with pytest.raises(ValueError, match=r"resume=True.*another folder, or empty it"):
            run(apps)
    assert (app.calls, before) == ([], {f.name: f.read_bytes() for f in tmp_path.glob("*.*l")})
    shutil.rmtree(tmp_path)
    assert accuracies(run({"a": app})) == [1]


@pytest.mark.parametrize(
    "change",
    [
        {"cases": CASES[1:]},
        {"cases": CASES[::-1]},
        {"cases": [{**case, "sql": "SELECT 0"} for case in CASES]},
        {"output_keys": ["sql", "n"]},
    ],
)
def test_results_are_never_matched_to_other_cases(run, change):
    run({"a": right})
    with pytest.raises(ValueError, match="other cases"):
        run({"a": right}, resume=True, **change)


def test_cases_that_differ_only_inside_an_object_are_other_cases(run):
    def cases(pixel):
        image = np.zeros(5000)
        image[2500] = pixel
        return [{**CASES[0], "image": image, "history": [AIMessage("Hello.")]}]

    for _ in range(2):
        run({"a": right}, cases(0), resume=True)
    with pytest.raises(ValueError, match="other cases"):
        run({"a": right}, cases(1), resume=True)


def test_a_folder_with_other_files_or_another_kind_of_run_is_left_alone(run, tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(ValueError, match="would replace"):
        run({"a": right})
    run({"a": right}, out=tmp_path / "run")
    with pytest.raises(ValueError, match="holds a run of compare"):
        evaluate(TARGET, scripted(), methods=["few-shot"], out=tmp_path / "run")


def test_an_interrupted_run_resumes_and_can_grow(run):
    model = scripted("SELECT 0", "SELECT 1", KeyboardInterrupt(), "SELECT 2")
    with pytest.raises(KeyboardInterrupt):
        run({"a": PROMPT | model}, concurrency=1, limit=5)
    figures = run({"a": PROMPT | model, "b": right}, resume=True)["methods"]["a"]
    assert len(model.prompts) == 13
    assert (figures["input_tokens_per_question"], figures["requests_per_question"]) == (10, 1)


@pytest.mark.parametrize(
    ("wrap", "unwrap", "calls"),
    [
        (AIMessage, lambda output: output.text, 12),
        (lambda sql: {"query": Query(sql=sql)}, lambda output: output["query"].sql, 12),
        (lambda sql: ICATResult(answer=sql), lambda output: output.answer, 12),
        (lambda sql: Rows({(sql,)}), lambda output: min(output.rows - {()})[0], 12),
        (str.encode, bytes.decode, 24),
    ],
)
def test_a_resumed_run_scores_saved_outputs_anew_or_makes_them_again(run, wrap, unwrap, calls):
    app, limits = recording(lambda case: wrap(half_right(case))), [2]

    def metric(case, output):
        return (unwrap(output) == case["sql"]) >= limits[0]

    assert accuracies(run({"a": app}, metric=metric)) == [0]
    limits[0] = 1
    assert accuracies(run({"a": app}, metric=metric, resume=True)) == [0.5]
    assert len(app.calls) == calls


def test_a_resumed_run_gives_up_on_a_refused_key_as_a_fresh_one_does(run, provider):
    cases = [{"question": f"Give {n}", "sql": "SELECT 1"} for n in range(40)]
    apps = {"a": PROMPT | provider.chat_openai()}
    run(apps, cases, limit=3)
    provider.replies = [401]
    with pytest.raises(Exception, match="401"):
        run(apps, cases, resume=True, concurrency=1)
    assert len(provider.requests) == 3 + 10


def test_no_secret_in_an_error_is_shown_or_saved(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hush-variable")
    url = "http://me:hush-password@127.0.0.1/?api_key=hush-query"

    def refused(case):
        error = ConnectionRefusedError(f"{url} refuses hush-header and hush-variable")
        error.request = httpx.Request("POST", url, headers={"x-api-key": "hush-header"})
        raise error

    with pytest.warns(UserWarning, match="127.0.0.1.* refuses") as warned:
        run({"a": refused}, limit=2)
    with pytest.raises(RuntimeError, match="ConnectionRefusedError") as raised:
        run({"a": refused})
    saved = [file.read_text("utf-8") for file in tmp_path.glob("*.*")]
    assert "hush" not in str([warned[0].message, traceback.format_exception(raised.value), saved])


def test_a_chains_typed_answers_are_scored_and_saved(run, selector):
    model = scripted('[Final Answer]: {"sql": "SELECT 1"}')
    apps = {"a": create_icat_chain(model, selector, response_format=Query)}
    for metric in ("exact_match", lambda case, out: out.structured_response.sql == case["sql"]):
        assert accuracies(run(apps, CASES[:2], metric=metric, resume=True)) == [0.5]
    assert len(model.prompts) == 2


@pytest.mark.parametrize(
    "wrap",
    [str, AIMessage, lambda text: {"answer": text}, lambda text: {"messages": [AIMessage(text)]}],
)
def test_thoughts_never_count(wrap):
    replies = {"5": "<think>it is 5</think>I cannot tell.", "Paris": "<think>hm</think>Paris"}
    cases = [{"question": reply, "answer": answer} for answer, reply in replies.items()]
    for metric in ("accuracy", "cover_em"):
        apps = {"a": lambda case: wrap(case["question"])}
        assert [accuracies(compare(apps, [c], metric=metric)) for c in cases] == [[0], [1]]


def test_cases_need_no_output_if_the_metric_needs_none():
    summary = compare(
        {"a": len}, [{"question": "Q", "n": 1}], metric=lambda _, n: n, output_keys=[]
    )
    assert accuracies(summary) == [2]


def test_a_pool_that_holds_the_cases_is_pointed_out(run, tmp_path):
    chain = create_icat_chain(scripted(), KNNExampleSelector.from_examples(POOL, k=1))
    with pytest.warns(UserWarning, match="For 2 of 3 cases, a selected an example"):
        run({"a": chain}, [*POOL[:2], TARGET[0]], output_keys=None)
    assert "which flatters it" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_async_apps_share_one_loop_and_have_their_tokens_counted(run):
    loops, chain = set(), PROMPT | scripted("SELECT 0")

    async def app(case):
        loops.add(asyncio.get_running_loop())
        return await chain.ainvoke(case)

    apps = {"a": app, "b": lambda case: app(case), "c": RunnableLambda(app) | StrOutputParser()}
    methods = run({**apps, "d": chain.ainvoke})["methods"].values()
    assert [(m["correct"], m["output_tokens_per_question"]) for m in methods] == [(1, 5)] * 4
    assert len(loops) == 1


@pytest.mark.parametrize(
    "output",
    [
        "```sql\nselect 3;\n```",
        AIMessage("<think>SELECT 4</think>SELECT 3"),
        Query(sql="SELECT 3"),
        {"question": "Give 3", "sql": "SELECT 3"},
        {"messages": [AIMessage("Hm."), AIMessage("SELECT 3")]},
        {"messages": [AIMessage("Done.")], "structured_response": Query(sql="SELECT 3")},
        ICATResult(answer="SELECT 3", text="Hm."),
        {"messages": [AIMessage("Done.")], "sql": "SELECT 3"},
        [AIMessage("Hm."), AIMessage("SELECT 3")],
        {"question": "Give 3", "text": "SELECT 3"},
        {"messages": [{"role": "assistant", "content": "SELECT 3"}]},
    ],
)
def test_a_built_in_metric_finds_the_answer_in_any_output(run, output):
    summary = run({"a": lambda case: output}, CASES[3:5], metric="exact_match", out=None)
    assert accuracies(summary) == [0.5]


@pytest.mark.parametrize("output", [{"best": "SELECT 3", "odds": 0.9}, iter(["SELECT 3"])])
def test_an_output_with_no_evident_answer_gives_no_verdict(run, output):
    with pytest.warns(UserWarning, match="Cannot find the answer.*the key 'sql'"):
        [pair] = run({"a": right, "b": lambda case: output})["comparisons"]
    assert pair["verdict"].startswith("No verdict")


def call(**args):
    return AIMessage("", tool_calls=[{"name": "fly", "args": args, "id": "1"}])


@pytest.mark.parametrize(
    ("case", "good", "bad"),
    [
        ({"inputs": {"question": "Q"}, "outputs": {"answer": "blue"}}, "blue", "red"),
        ({"inputs": {"question": "Q"}, "reference_outputs": {"a": "blue"}}, {"a": "Blue"}, "red"),
        ({"messages": [("user", "Q"), call(a="blue", b=2)]}, call(b=2, a="blue"), call(a="blue")),
        ({"input": "Q", "output": {"name": "fly", "args": {"a": "blue"}}}, call(a="blue"), call()),
        ({"instruction": "Q", "completion": "blue"}, "blue", "red"),
        ({"question": "Q", "steps": ["It is blue."], "answer": "blue"}, "blue", "red"),
        ({"question": "Q", "answer": ["navy", "blue"]}, ["navy", "blue"], ["navy", "red"]),
        ({"question": "Q", "answer": '{"a": "blue", "b": 2}'}, {"b": 2, "a": "blue"}, {"a": 1}),
        ({"question": "Q", "answer": [1, 2]}, "[1,2]", 1),
        ({"question": "Q", "answer": True}, True, False),
        ({"messages": [("user", "Q"), ("assistant", "blue")]}, "Blue!", "red"),
    ],
)
def test_a_case_of_any_layout_is_scored_and_its_gold_is_hidden(case, good, bad):
    app = recording(lambda case: good)
    summary = compare({"good": app, "bad": lambda case: bad}, [case], metric="exact_match")
    assert accuracies(summary) == [1, 0]
    assert "'Q'" in str(app.calls)
    assert "blue" not in str(app.calls)


def test_a_file_of_a_public_set_keeps_its_working_from_the_app(tmp_path):
    row = {"ID": "1", "Body": "Al has 2.", "Question": "Twice that?", "Type": "Multiplication"}
    (tmp_path / "a.json").write_text(json.dumps([{**row, "Equation": "2 * 2", "Answer": 4.0}]))
    app = recording(lambda case: 4)
    assert accuracies(compare({"a": app}, tmp_path / "a.json")) == [1]
    assert app.calls == [{"question": "Al has 2. Twice that?", "source": "svamp"}]


def test_a_choice_is_right_by_its_text_or_its_position():
    cases = [{"question": f"Q{n}", "choices": ("red", "blue"), "answer": n} for n in (0, 1, 1, 1)]
    apps = {"text": lambda case: "blue", "position": lambda case: 0}
    assert accuracies(compare(apps, cases)) == [0.75, 0.25]


def test_cases_may_be_a_file_pairs_or_questions(tmp_path):
    (tmp_path / "cases.csv").write_text("Ticket;Right Label\nhi;greeting\n")
    app = recording(lambda case: "greeting")
    assert accuracies(compare({"a": app}, tmp_path / "cases.csv", output_keys="Right Label")) == [1]
    assert accuracies(compare({"a": app}, [("hi", "greeting")])) == [1]
    questions = load_questions([{"question": "hi", "answer": ["hello", "greeting"]}])
    assert accuracies(compare({"a": app}, questions)) == [1]
    assert app.calls == [{"ticket": "hi"}, {"question": "hi"}, {"question": "hi"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"apps": [right]}, "must have names"),
        ({"apps": {"a": "gpt"}}, "a Runnable or a function"),
        ({"cases": []}, "no cases"),
        ({"cases": ["Give 1"]}, "Example 1"),
        ({"output_keys": ["query"]}, "'query'"),
        ({"cases": [{"question": "Q", "a": 1, "b": 2}], "output_keys": None}, "output_keys"),
        ({"output_keys": []}, "cannot tell the question and the answer"),
        ({"metric": "bleu"}, "no metric 'bleu'"),
        ({"metric": lambda case, output: None}, "returned None"),
        ({"metric": lambda output: True}, "takes 1 positional argument"),
        ({"limit": 0}, "limit=0"),
        ({"out": None, "resume": True}, "needs out="),
    ],
)
def test_bad_input_is_named(run, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"apps": {"a": right}, **options})
