import json
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.exceptions import OutputParserException
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, Field

from langchain_icat import RandomExampleSelector, create_icat_chain
from langchain_icat.parsing import TruncatedReplyError
from tests.chains.answer_types import Team, Ticket
from tests.stand_ins.calls import TWO_CALLS, invoke
from tests.stand_ins.scripted import QUESTION, ending, prompt_text, scripted

WHY = "[Rationale]: It is about a charge."
JSON = '{"team": "billing", "urgent": true}'
TICKET = Ticket(team=Team.BILLING, urgent=True)


class Priority(IntEnum):
    LOW = 1
    HIGH = 2


class Line(TypedDict, total=False):
    count: Annotated[int, Field(gt=0)]


class Order(TypedDict):
    lines: list[Line] | None
    note: NotRequired[str]


class Verdict(BaseModel):
    answer: str
    reasoning: str


@dataclass
class Day:
    day: date


@pytest.fixture(scope="module")
def ask(starter):
    """Returns the result and the model that gave these final answers."""
    selector = RandomExampleSelector.from_examples(starter[:2])

    def ask(kind, *answers, question=QUESTION, call=invoke, whole=False, **options):
        model = scripted(*(a if whole else f"{WHY}\n[Final Answer]: {a}" for a in answers))
        chain = create_icat_chain(model, selector, response_format=kind, **options)
        return call(chain, question, {"max_concurrency": 1}), model

    return ask


@pytest.mark.parametrize(
    ("kind", "answer", "value"),
    [
        (Ticket, JSON, TICKET),
        (Ticket, json.dumps(json.loads(JSON), indent=2), TICKET),
        (Ticket, f"```json\n{JSON}\n```", TICKET),
        (Verdict, '{"answer": "a", "reasoning": "b"}', Verdict(answer="a", reasoning="b")),
        (Order, '{"lines": [{"count": 2}, {}]}', {"lines": [{"count": 2}, {}]}),
        (Day, '{"day": "2001-02-03"}', Day(date(2001, 2, 3))),
        (Team, "tech_support", Team.TECH),
        (Team, "Tech support.", Team.TECH),
        (Team, '"TECH"', Team.TECH),
        (Priority, "high", Priority.HIGH),
        (Priority, "1", Priority.LOW),
        (Literal["C", "C++", "c"], "c", "c"),
        (Literal["C", "C++"], "c++", "C++"),
        (Literal[1, -1], "-1.", -1),
        (Literal["1", "2"], "2", "2"),
        (Literal["reverted?", "other"], "reverted?", "reverted?"),
        (list[int], "[1, 2]", [1, 2]),
        (list[int], "[1]", [1]),
        (bool, "no", False),
        (date, "2001-02-03", date(2001, 2, 3)),
    ],
)
def test_the_answer_becomes_a_value_in_one_request(ask, kind, answer, value):
    result, model = ask(kind, answer)
    assert (result.structured_response, type(result.structured_response)) == (value, type(value))
    assert (len(model.prompts), model.options) == (1, [{}])


@settings(max_examples=20)
@given(st.text(), st.text(), st.sampled_from([None, 2]), st.booleans())
def test_any_text_survives_in_a_field(ask, answer, reasoning, indent, ascii_only):
    fields = {"answer": answer, "reasoning": reasoning}
    written = json.dumps(fields, indent=indent, ensure_ascii=ascii_only)
    assert ask(Verdict, written)[0].structured_response == Verdict(**fields)


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (Ticket, JSON, TICKET),
        (Ticket, f"<think>Hm.</think>\n```json\n{JSON}\n```", TICKET),
        (Verdict, '{"reasoning": "b", "answer": "a"}', Verdict(answer="a", reasoning="b")),
        (Team, "billing", Team.BILLING),
    ],
)
def test_a_reply_that_is_only_the_value_needs_no_marker(ask, kind, reply, value):
    result, model = ask(kind, reply, whole=True)
    assert (result.structured_response, len(model.prompts)) == (value, 1)


@pytest.mark.parametrize("prompt", [None, PromptTemplate.from_template("{examples}\n{question}")])
def test_the_model_is_told_the_form(ask, prompt):
    assert "Whether it cannot wait" in ask(Ticket, JSON, prompt=prompt)[1].prompts[0][0].text
    assert ask(Priority, "1", prompt=prompt)[1].prompts[0][0].text.endswith("these:\nLOW\nHIGH")


@pytest.mark.parametrize("call", TWO_CALLS)
def test_a_failed_type_gets_the_follow_up_with_the_reason(ask, call):
    result, model = ask(Ticket, '{"team": "sales", "urgent": true}', JSON, call=call)
    assert (result.structured_response, result.answer) == (TICKET, JSON)
    assert (result.used_follow_up, result.rationale) == (True, "It is about a charge.")
    assert "team: Input should be 'billing' or 'tech_support'" in model.prompts[1][-1].text


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        (Ticket, "billing"),
        (Team, "not billing"),
        (Team, "billing or tech_support"),
        (Literal["Ab", "aB"], "ab"),
        (Order, '{"lines": [{"count": 0}]}'),
        (Order, "{}"),
    ],
)
def test_a_type_that_still_fails_raises(ask, kind, answer):
    with pytest.raises(OutputParserException, match="does not fit") as raised:
        ask(kind, answer, sub_answer_fallback=True)
    assert raised.value.llm_output.count(f"[Final Answer]: {answer}") == 2


def test_there_is_one_follow_up_in_all(ask):
    replies = ("Hm.", "[Final Answer]: sales", "[Final Answer]: billing")
    with pytest.raises(OutputParserException, match="'sales' is not one of"):
        ask(Team, *replies, whole=True)
    with pytest.raises(OutputParserException, match="'sales' is not one of"):
        ask(Team, "sales", "billing", follow_up=False)


def test_a_cut_value_is_not_taken(ask):
    with pytest.raises(TruncatedReplyError):
        ask(int, ending("12", "length"), whole=True)


def test_the_last_sub_answer_must_fit_too(ask):
    steps = "[Question 1]: Which team?\n[Answer 1]: "
    options = {"whole": True, "sub_answer_fallback": True}
    assert ask(Team, f"{steps}billing", **options)[0].structured_response is Team.BILLING
    with pytest.raises(OutputParserException, match="does not fit"):
        ask(Team, f"{steps}sales", **options)


def test_samples_vote_on_values(ask):
    other, reordered = JSON.replace("true", "false"), '{"urgent":true,"team":"billing"}'
    result, _ = ask(Ticket, other, "{}", JSON, reordered, samples=4, follow_up=False)
    assert (result.structured_response, result.agreement) == (TICKET, 0.5)


def test_a_grounded_chain_types_only_its_final_answer(ask):
    replies = ("[Question 1]: Who bills?", "Ann", "[Final Answer]: Ann", f"[Final Answer]: {JSON}")
    result, model = ask(Ticket, *replies, whole=True, retriever=RunnableLambda(lambda _: ["Ann"]))
    assert (result.structured_response, result.steps[0].answer) == (TICKET, "Ann")
    assert ["schema" in prompt_text(p) for p in model.prompts] == [True, False, True, True]


@pytest.mark.parametrize(
    "kind", [TICKET, "json", {"type": "object"}, ["a", "b"], RunnableLambda.invoke, slice]
)
def test_what_is_no_type_is_named(ask, kind):
    with pytest.raises(TypeError, match=r"response_format=.*Pydantic model"):
        ask(kind, "a")


COLOURS = ["red", "blue", "green"]


@pytest.mark.parametrize(
    ("choices", "answer", "choice"),
    [
        (COLOURS, "blue", "blue"),
        (COLOURS, "(B)", "blue"),
        (COLOURS, "It is blue", "blue"),
        ({"x": "red", "y": "blue"}, "(y) blue", "blue"),
        ({"B": "red", "A": "blue"}, "A", "blue"),
        ([f"c{n}" for n in range(30)], "28", "c27"),
        ("red or blue", "pink", None),
    ],
)
def test_a_choice_is_picked_by_its_text_or_label(ask, choices, answer, choice):
    result, model = ask(None, answer, question={"question": "Which?", "choices": choices})
    assert (result.answer, result.choice, len(model.prompts)) == (answer, choice, 1)


@pytest.mark.parametrize(
    ("second", "answer", "choice"),
    [
        ("[Final Answer]: green", "green", "green"),
        ("[Final Answer]: mauve", "mauve", None),
        ("Hm.", "pink", None),
        (ending("[Final Answer]: gr", "length"), "pink", None),
    ],
)
def test_an_answer_outside_the_choices_gets_the_follow_up(ask, second, answer, choice):
    question = {"question": "Which?", "choices": COLOURS}
    result, model = ask(None, "[Final Answer]: pink", second, question=question, whole=True)
    assert (result.answer, result.choice, result.used_follow_up) == (answer, choice, True)
    [_, follow_up] = model.prompts
    assert "none of the choices" in follow_up[-1].text
    assert "(C) green" in follow_up[-1].text


def test_samples_vote_on_choices(ask):
    question = {"question": "Which?", "choices": COLOURS}
    result, _ = ask(None, "red", "B", "blue", question=question, samples=3)
    assert (result.choice, result.agreement) == ("blue", 2 / 3)
