import json
import threading
import time

import pytest

from langchain_icat.evaluation import estimate_cost, evaluate
from langchain_icat.evaluation.methods import METHODS
from langchain_icat.options import estimate_tokens
from tests.evaluation.support import POOL, TARGET, adder, adding_model, asked_number
from tests.stand_ins.scripted import CountingEncoder, prompt_text, scripted

UNGROUNDED = [name for name in METHODS if name != "grounded"]


@pytest.fixture
def run(tmp_path):
    def run(model, target=TARGET, **options):
        defaults = {"pool": POOL, "methods": ["ftd", "zero-shot-cot"], "out": tmp_path, "k": 2}
        return evaluate(target, model, **{**defaults, **options})

    return run


def test_the_figures_of_a_known_run(run, tmp_path):
    summary = run(adding_model())
    ftd, zero_shot = summary["methods"].values()
    assert (ftd["accuracy"], zero_shot["accuracy"], ftd["n"]) == (1, 0.5, 12)
    assert zero_shot["accuracy_interval"] == pytest.approx([0.2538, 0.7462], abs=1e-4)
    assert (ftd["input_tokens_per_question"], ftd["output_tokens_per_question"]) == (10, 5)
    [pair] = summary["comparisons"]
    assert [pair[cell] for cell in ("both", "only_a", "only_b", "neither")] == [6, 6, 0, 0]
    assert (pair["p_value"], pair["could_be_chance"]) == (2 / 2**6, False)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary


@pytest.mark.parametrize("method", UNGROUNDED)
def test_each_method_gets_the_same_sample_and_never_the_question_as_an_example(run, method):
    leaky = [{**q, "question": q["question"].upper(), "reasoning": "Add."} for q in TARGET]
    model = adding_model()
    run(model, methods=[method], limit=4, pool=leaky, demonstrations=leaky, k=12, concurrency=1)
    assert [asked_number(messages[-1].text) for messages in model.prompts[-4:]] == [7, 12, 1, 5]
    for messages in model.prompts[-4:]:
        n = asked_number(messages[-1].text)
        assert prompt_text(messages).lower().count(f"what is {n} plus") == 1
        assert (len(messages) == 2) == (method == "zero-shot-cot")


@pytest.mark.parametrize(
    ("method", "shown", "hidden"),
    [
        ("few-shot", "[Final Answer]", "[Rationale]"),
        ("self-ask", "Follow up:", "[Question 1]"),
        ("few-shot-cot", "step by step", "[Question 1]"),
    ],
)
def test_a_baseline_demonstrates_in_its_own_style(run, method, shown, hidden):
    model = scripted()
    run(model, [{"question": "Who wrote Emma?", "answer": "Austen"}], methods=[method])
    assert shown in prompt_text(model.prompts[0])
    assert hidden not in prompt_text(model.prompts[0])


def test_a_method_may_have_its_own_encoder(run):
    encoder = CountingEncoder()
    run(adding_model(), methods=["ftd", "knn"], encoders={"knn": encoder}, limit=1)
    assert encoder.calls[0] == [example["question"] for example in POOL]


def test_grounded_reads_the_questions_own_passages(run):
    passages = [{"title": "Emma", "text": "Jane Austen wrote Emma.", "supporting": True}]
    target = [{"question": "Who wrote Emma?", "answer": "Austen", "passages": passages}]
    model = scripted("[Question 1]: Who is Emma by?", "[Answer]: Austen", "[Final Answer]: Austen")
    figures = run(model, target, methods=["grounded"])["methods"]["grounded"]
    assert figures["passages"] == {"supporting": 1, "found_by_steps": 1, "found_at_once": 1}
    assert ["Jane Austen wrote" in prompt_text(p) for p in model.prompts] == [False, True, False]


def test_failures_count_as_wrong_and_a_second_run_repeats_only_the_errors(run):
    def flaky(messages):
        n = asked_number(prompt_text(messages))
        return {1: RuntimeError("overloaded"), 2: "Hm."}.get(n) or adder(messages)

    def counts(model):
        figures = run(model, methods=["ftd"])["methods"]["ftd"]
        return [figures[name] for name in ("n", "correct", "unreadable", "errors")]

    assert counts(scripted(flaky)) == [12, 10, 1, 1]
    mended = adding_model()
    assert counts(mended) == [12, 11, 1, 0]
    assert len(mended.prompts) == 1


def test_an_interrupted_question_does_not_pay_for_its_first_request_again(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(scripted("Hm.", KeyboardInterrupt()), methods=["ftd"], limit=1)
    with (tmp_path / "requests.jsonl").open("a") as log:
        log.write('{"key": "cut sh')
    model = scripted("[Final Answer]: 14")
    assert run(model, methods=["ftd"], limit=1)["methods"]["ftd"]["follow_ups"] == 1
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    "change", [{"k": 3}, {"seed": 1}, {"limit": 3}, {"pool": POOL[1:]}, {"methods": ["knn"]}]
)
def test_changed_settings_are_refused_by_name(run, change):
    run(adding_model(), limit=2)
    with pytest.raises(ValueError, match=f"{next(iter(change))} was"):
        run(adding_model(), **{"limit": 2, **change})


def test_a_changed_model_is_refused_and_its_key_is_not_kept(run, provider, tmp_path):
    run(provider.chat_openai(default_headers={"x": "secret"}), limit=1)
    with pytest.raises(ValueError, match="temperature was None"):
        run(provider.chat_openai(temperature=1), limit=1)
    assert not any("secret" in file.read_text() for file in tmp_path.glob("*.*"))


def test_concurrency_is_reached_and_not_passed(run):
    together, under_way, peaks = threading.Barrier(3, timeout=30), [], []

    def reply(messages):
        under_way.append(None)
        together.wait()
        time.sleep(0.01)
        peaks.append(len(under_way))
        under_way.pop()
        return adder(messages)

    assert run(scripted(reply), concurrency=3)["methods"]["ftd"]["errors"] == 0
    assert max(peaks) == 3


def test_a_dry_run_counts_what_a_real_one_sends(run):
    options = {"pool": POOL, "methods": UNGROUNDED, "limit": 3, "k": 2}
    cost, model = estimate_cost(TARGET, **options), adding_model()
    run(model, **options)
    assert cost["requests"] == len(model.prompts)
    sent = sum(estimate_tokens(prompt_text(messages)) for messages in model.prompts)
    assert cost["prompt_tokens"] == pytest.approx(sent, rel=0.03)


@pytest.mark.parametrize(
    ("methods", "message"), [(["best"], "no method 'best'"), (["grounded"], "passages")]
)
def test_a_method_that_cannot_run_is_refused_before_any_request(run, methods, message):
    model = adding_model()
    with pytest.raises(ValueError, match=message):
        run(model, methods=["ftd", *methods])
    assert model.prompts == []
