"""Evaluations of tasks that have other columns, no reasoning, or no separate target."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import FakeListLLM

from langchain_icat.datasets import load_questions
from langchain_icat.evaluation import estimate_cost, evaluate
from langchain_icat.evaluation.methods.held_out import hold_out
from langchain_icat.scoring.cases import example_cases
from tests.evaluation.support import POOL, TARGET, adding_model
from tests.stand_ins.scripted import ending, prompt_text, scripted

TICKETS = [{"Ticket": f"Order {n} is late", "Team": f"team_{n}"} for n in range(10)]
KEYS = {"input_keys": ["ticket"], "output_keys": ["team"]}


def router(messages):
    return f"team_{messages[-1].text.split()[1]}"


@pytest.fixture
def run(tmp_path):
    def run(target, model, **options):
        summary = evaluate(target, model, **{"methods": ["knn"], "out": tmp_path, **options})
        return next(iter(summary["methods"].values()))

    return run


@pytest.mark.parametrize(("target", "pool"), [(None, TICKETS), (TICKETS, None)])
def test_one_file_is_split_and_prompted_plainly(run, target, pool):
    model = scripted(router)
    figures = run(target, model, pool=pool, k=10, instruction="Route it.", **KEYS)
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
def test_a_known_layout_needs_no_keys(run, layout):
    rows = [layout(*ticket.values()) for ticket in TICKETS]
    assert run(iter(rows[:3]), scripted(router), pool=rows[3:])["correct"] == 3


def test_several_inputs_are_shown_by_name_and_other_columns_not_at_all(run):
    model, rows = scripted("x"), [{**t, "plan": "gold", "note": "secret"} for t in TICKETS]
    run(rows[:1], model, pool=rows[1:], input_keys=["ticket", "plan"], output_keys=["team"])
    assert model.prompts[0][-1].text == "Ticket: Order 0 is late\nplan: gold"
    assert "secret" not in prompt_text(model.prompts[0])


def test_a_plain_reply_that_was_cut_off_is_unreadable(run):
    figures = run(TICKETS[:1], scripted(ending("team_0", "length")), pool=TICKETS, **KEYS)
    assert (figures["correct"], figures["unreadable"]) == (0, 1)


def test_a_completion_models_invented_examples_are_cut_off(run):
    model = FakeListLLM(responses=["team_0\n\nOrder 77 is late\nteam_77"])
    assert run(TICKETS[:1], model, pool=TICKETS, **KEYS)["correct"] == 1


def test_another_metric_costs_no_request(run):
    model, options = scripted("[Final Answer]: about 2 or so"), {"pool": POOL}
    questions = load_questions(TARGET[:1])
    assert run(questions, model, metric="exact_match", **options)["accuracy"] == 0
    assert run(questions, model, metric="cover_em", **options)["accuracy"] == 1
    assert run(questions, model, metric=lambda _, text: len(text), **options)["accuracy"] == 13
    assert len(model.prompts) == 1


@pytest.mark.filterwarnings("ignore:Tuning needs")
def test_tuning_never_sees_a_case(run):
    model = scripted(router)
    with pytest.warns(UserWarning, match="3 of the pool's 10 examples"):
        run(TICKETS[:3], model, pool=TICKETS, methods=["knn", "tuned"], k=10, **KEYS)
    assert [len(prompt) for prompt in model.prompts] == [2 + 2 * 7] * 6
    assert estimate_cost(TICKETS, pool=TICKETS, **KEYS)["n"] == 2


def test_held_out_examples_show_the_choice_and_not_its_position(run):
    choices = ["red", "blue", "green"]
    rows = [{"question": f"Colour {n}?", "choices": choices, "answer": n % 3} for n in range(5)]
    model = scripted("blue")
    run(None, model, pool=rows)
    assert {turn.text for turn in model.prompts[0][2::2]} <= set(choices)


def test_loaded_questions_can_be_split(run):
    assert run(load_questions(TARGET), scripted("0"), prompt="plain")["n"] == 2


def test_a_metric_gets_every_column(run):
    target = [{**TARGET[0], "weight": 3}]
    figures = run(target, adding_model(), pool=POOL, metric=lambda case, _: case["weight"])
    assert figures["accuracy"] == 3


def test_another_prompt_or_instruction_is_refused(run):
    run(TARGET[:1], adding_model(), pool=POOL)
    for change in ({"prompt": "plain"}, {"instruction": "Add."}):
        with pytest.raises(ValueError, match=f"{next(iter(change))} was"):
            run(TARGET[:1], adding_model(), pool=POOL, **change)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "Give a target"),
        (TICKETS, {}, "--input-key"),
        (TICKETS, {**KEYS, "output_keys": ["label"]}, "has no 'label'"),
        (TICKETS, {**KEYS, "output_keys": ["ticket"]}, "as an input and as an output"),
        (TICKETS[:1] * 9, KEYS, "too few that differ"),
        ([*TICKETS, {"Ticket": "Hi", "Team": ""}], KEYS, "Example 11.*empty"),
        (TARGET, {"prompt": "short"}, "icat, plain"),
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
    parts = hold_out(example_cases(rows, (), (), "Row {}"), None, seed)
    cases, rest = ([case.row for case in part] for part in parts)
    assert cases
    assert not {row["answer"] for row in cases} & {row["answer"] for row in rest}
    assert {row["answer"] for row in cases + rest} == {row["answer"] for row in rows}
