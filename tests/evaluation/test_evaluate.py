import json
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import FakeListLLM

from langchain_icat.datasets import load_questions
from langchain_icat.datasets.loading import load_cases
from langchain_icat.evaluation import compare, estimate_cost, evaluate
from langchain_icat.evaluation.experiment import hold_out
from langchain_icat.evaluation.methods import METHODS
from langchain_icat.options import estimate_tokens
from tests.evaluation.support import POOL, TARGET, adder, adding_model, asked_number, named
from tests.stand_ins.scripted import CountingEncoder, ending, prompt_text, scripted

UNGROUNDED = [name for name in METHODS if name != "grounded"]
TICKETS = [{"Ticket": f"Order {n} is late", "Team": f"team_{n}"} for n in range(10)]
KEYS = {"input_keys": ["ticket"], "output_keys": ["team"]}


def router(messages):
    return f"team_{messages[-1].text.split()[1]}"


@pytest.fixture
def run(tmp_path):
    def run(model, target=TARGET, **options):
        defaults = {"pool": POOL, "methods": ["ftd", "zero-shot-cot"], "out": tmp_path, "k": 2}
        return evaluate(target, model, **{**defaults, **options})

    return run


@pytest.fixture
def knn(tmp_path):
    def knn(target, model, **options):
        summary = evaluate(target, model, **{"methods": ["knn"], "out": tmp_path, **options})
        return summary["methods"]["knn"]

    return knn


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
    assert ftd.keys() == compare({"a": str}, TARGET)["methods"]["a"].keys()


@pytest.mark.filterwarnings("ignore:Tuning needs", "ignore:4 of the pool's")
def test_every_method_gets_the_sample_with_no_question_among_its_examples_at_the_stated_cost(run):
    leaky = [{**q, "question": q["question"].upper(), "reasoning": "Add."} for q in TARGET]
    options = {"pool": leaky, "demonstrations": leaky, "limit": 4, "k": 12}
    for methods in ([name for name in UNGROUNDED if name != "tuned"], ["tuned"]):
        model, cost = adding_model(), estimate_cost(TARGET, methods=methods, **options)
        run(model, methods=methods, concurrency=1, **options)
        prompts = model.prompts[-4 * len(methods) :]
        numbers = [asked_number(messages[-1].text) for messages in prompts]
        assert numbers == [n for n in (7, 12, 1, 5) for _ in methods]
        for n, messages, method in zip(numbers, prompts, methods * 4, strict=True):
            assert prompt_text(messages).lower().count(f"what is {n} plus") == 1
            assert (len(messages) == 2) == (method == "zero-shot-cot")
        sent = sum(estimate_tokens(prompt_text(messages)) for messages in model.prompts)
        assert cost["requests"] == len(model.prompts)
        assert cost["prompt_tokens"] == pytest.approx(sent, rel=0.03)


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


def test_the_pools_owner_sees_every_tenants_examples(run):
    model, pool = adding_model(), [{**each, "tenant": each["answer"]} for each in POOL]
    run(model, pool=pool, methods=["knn", "random"], limit=1)
    assert [prompt_text(sent).count("times 3?") for sent in model.prompts] == [2, 2]


def test_a_method_may_have_its_own_encoder(run):
    encoder = CountingEncoder()
    run(adding_model(), methods=["ftd", "knn"], encoders={"knn": encoder}, limit=1)
    assert encoder.calls[0] == [example["question"] for example in POOL]


def test_grounded_reads_the_questions_own_passages(run):
    passages = [{"title": "Emma", "text": "Jane Austen wrote Emma.", "supporting": True}]
    target = [{"question": "Who wrote Emma?", "answer": "Austen", "passages": passages}]
    model = scripted("[Question 1]: Who is Emma by?", "[Answer]: Austen", "[Final Answer]: Austen")
    figures = run(model, target, methods=["grounded"])["methods"]["grounded"]
    assert figures["correct"] == 1
    assert ["Jane Austen wrote" in prompt_text(p) for p in model.prompts] == [False, True, False]


def test_failures_count_as_wrong_and_a_second_run_repeats_only_the_errors(run):
    def flaky(messages):
        n = asked_number(prompt_text(messages))
        return {1: RuntimeError("overloaded"), 2: "Hm."}.get(n) or adder(messages)

    def counts(model):
        figures = run(model, methods=["few-shot"])["methods"]["few-shot"]
        return [figures[name] for name in ("n", "correct", "unreadable", "errors")]

    with pytest.warns(UserWarning, match="1 of 12 cases.*overloaded"):
        assert counts(named(flaky)) == [12, 10, 1, 1]
    mended = named()
    assert counts(mended) == [12, 11, 1, 0]
    assert len(mended.prompts) == 1


def test_concurrency_is_reached_and_not_passed(run):
    together, under_way, peaks = threading.Barrier(3, timeout=30), [], []

    def reply(messages):
        under_way.append(None)
        together.wait()
        time.sleep(0.01)
        peaks.append(len(under_way))
        under_way.pop()
        return adder(messages)

    assert run(scripted(reply), methods=["few-shot"], concurrency=3)["methods"]["few-shot"][
        "correct"
    ]
    assert max(peaks) == 3


def test_an_interrupted_question_does_not_pay_for_its_first_request_again(run, tmp_path):
    replies, options = iter(["Hm.", KeyboardInterrupt(), "[Final Answer]: 14"]), {"limit": 1}
    model = named(lambda _: next(replies))
    with pytest.raises(KeyboardInterrupt):
        run(model, methods=["few-shot"], **options)
    with (tmp_path / "requests.jsonl").open("a") as log:
        log.write('{"key": "cut sh')
    figures = run(model, methods=["few-shot"], **options)["methods"]["few-shot"]
    assert (figures["correct"], figures["requests_per_question"], len(model.prompts)) == (1, 2, 3)


@pytest.mark.filterwarnings("ignore:The replies in")
def test_only_the_requests_that_a_change_alters_are_paid_for(run):
    def paid(target=TARGET[:3], **change):
        run(model := named(**change.pop("settings", {})), target, **change)
        return len(model.prompts)

    assert [paid(), paid(), paid(seed=1), paid(metric="f1"), paid(TARGET[:4])] == [6, 0, 0, 0, 2]
    other_pool = [{**example, "answer": "0"} for example in POOL]
    assert [paid(k=3), paid(pool=other_pool), paid(prompt="plain")] == [3, 3, 3]
    assert [paid(instruction="Add."), paid(paper_sampling=True)] == [6, 6]
    assert [paid(settings={"temperature": 1}), paid()] == [6, 0]


def test_a_resumed_run_gives_up_on_a_refused_key_and_no_key_is_saved(run, provider, tmp_path):
    model = provider.chat_openai(default_headers={"x-token": "hush"})
    target = [{"question": f"What is {n}?", "answer": "1"} for n in range(30)]
    run(model, target, methods=["few-shot"])
    provider.replies = [401]
    with pytest.raises(Exception, match="401"):
        run(model, target, methods=["few-shot", "self-ask"], concurrency=1)
    assert len(provider.requests) == 30 + 10
    assert not any("hush" in file.read_text("utf-8") for file in tmp_path.glob("*.*"))


def test_a_pool_may_be_several_files(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"question,answer\nWhich {name}?,the {name}\n")
    model, pool = scripted("x"), [tmp_path / "a.csv", str(tmp_path / "b.csv")]
    evaluate(TARGET[:1], model, pool=pool, methods=["knn"], prompt="plain", out=tmp_path / "run")
    assert {turn.text for turn in model.prompts[0][2::2]} == {"the a", "the b"}


@pytest.mark.parametrize(("target", "pool"), [(None, TICKETS), (TICKETS, None)])
def test_one_file_is_split_and_prompted_plainly(knn, target, pool):
    model = scripted(router)
    figures = knn(target, model, pool=pool, k=10, instruction="Route it.", **KEYS)
    assert (figures["n"], figures["accuracy"]) == (2, 1)
    for system, *shown, _ in model.prompts:
        assert system.text.endswith("Route it.")
        assert "Final Answer" not in prompt_text([system, *shown])
        assert len(shown) == 2 * 8
        assert not {router(each) for each in model.prompts} & {turn.text for turn in shown}


@pytest.mark.parametrize(
    "layout",
    [
        lambda text, label: {"text": text, "category": label},
        lambda text, label: {"messages": [("user", text), ("assistant", label)]},
        lambda text, label: {"instruction": text, "input": "", "output": label},
    ],
)
def test_a_known_layout_needs_no_keys(knn, layout):
    rows = [layout(*ticket.values()) for ticket in TICKETS]
    assert knn(iter(rows[:3]), scripted(router), pool=rows[3:])["correct"] == 3


def test_several_inputs_are_shown_by_name_and_other_columns_not_at_all(knn):
    model, rows = (
        scripted("x"),
        [{**t, "plan": "gold", "question": "secret", "note": "secret"} for t in TICKETS],
    )
    knn(rows[:1], model, pool=rows[1:], input_keys=["ticket", "plan"], output_keys=["team"])
    assert model.prompts[0][-1].text == "Ticket: Order 0 is late\nplan: gold"
    assert "secret" not in prompt_text(model.prompts[0])


def test_a_plain_reply_that_was_cut_off_is_unreadable(knn):
    figures = knn(TICKETS[:1], scripted(ending("team_0", "length")), pool=TICKETS, **KEYS)
    assert (figures["correct"], figures["unreadable"]) == (0, 1)


def test_a_completion_models_invented_examples_are_cut_off(knn):
    model = FakeListLLM(responses=["team_0\n\nOrder 77 is late\nteam_77"])
    assert knn(TICKETS[:1], model, pool=TICKETS, **KEYS)["correct"] == 1


@pytest.mark.filterwarnings("ignore:Tuning needs")
def test_tuning_never_sees_a_case(knn):
    model = scripted(router)
    with pytest.warns(UserWarning, match="3 of the pool's 10 examples"):
        knn(TICKETS[:3], model, pool=TICKETS, methods=["knn", "tuned"], k=10, **KEYS)
    assert [len(prompt) for prompt in model.prompts] == [2 + 2 * 7] * 6
    assert estimate_cost(TICKETS, pool=TICKETS, **KEYS)["n"] == 2


def test_held_out_examples_show_the_choice_and_not_its_position(knn):
    choices = ["red", "blue", "green"]
    rows = [{"question": f"Colour {n}?", "choices": choices, "answer": n % 3} for n in range(5)]
    model = scripted("blue")
    knn(None, model, pool=rows)
    assert {turn.text for turn in model.prompts[0][2::2]} <= set(choices)


def test_loaded_questions_can_be_split(knn):
    assert knn(load_questions(TARGET), scripted("0"), prompt="plain")["n"] == 2


def test_a_metric_gets_every_column(knn):
    target = [{**TARGET[0], "weight": 3}]
    figures = knn(target, adding_model(), pool=POOL, metric=lambda case, _: case["weight"])
    assert figures["accuracy"] == 3


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "Give a target"),
        (TICKETS, {}, "input_keys"),
        (TICKETS, {**KEYS, "output_keys": ["label"]}, "'label'"),
        (TICKETS, {**KEYS, "output_keys": ["ticket"]}, "as an input and as an output"),
        (TICKETS[:1] * 9, KEYS, "too few that differ"),
        ([*TICKETS, {"Ticket": "Hi", "Team": ""}], KEYS, "Example 11.*empty"),
        (TARGET, {"prompt": "short"}, "icat, plain"),
        (TARGET, {"methods": ["ftd", "best"]}, "no method 'best'"),
        (TARGET, {"methods": ["grounded"]}, "passages"),
    ],
)
def test_bad_input_is_named(target, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_cost(target, **options)


COPIES = [str, str.upper, "{}?!".format, "please {}".format, lambda q: " ".join(q.split()[::-1])]


@given(st.lists(st.tuples(st.integers(4, 20), st.sampled_from(COPIES))), st.integers(0, 99))
def test_no_copy_of_a_held_out_case_stays_in_the_pool(drawn, seed):
    rows = [
        {"question": copy(f"where is parcel {n} now"), "answer": f"depot {n}"}
        for n, copy in [*((n, str) for n in range(4)), *drawn]
    ]
    parts = hold_out(load_cases(rows), None, seed)
    cases, rest = ([case.row for case in part] for part in parts)
    assert cases
    assert not {row["answer"] for row in cases} & {row["answer"] for row in rest}
    assert {row["answer"] for row in cases + rest} == {row["answer"] for row in rows}
