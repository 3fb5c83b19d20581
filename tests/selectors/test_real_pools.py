"""Copies, corrections, follow-ups and long inputs, for every selector that ranks."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

import langchain_icat
from langchain_icat import KNNExampleSelector

PAIRS = {
    "Total value of orders per month?": "monthly",
    "Total value of payments per month?": "monthly",
    "Total value of refunds per month?": "monthly",
    "List all bookings": "list",
    "Show the bookings of Ada": "list",
    "Which bookings were cancelled?": "list",
    "How do I reset my password?": "password",
    "Where is my parcel?": "parcel",
}
POOL = [{"question": question, "answer": answer} for question, answer in PAIRS.items()]
PAGE = "The committee met on the hill and discussed the harvest at some length. " * 60


@pytest.fixture(params=["FTD", "KNN", "MMR", "Tuned"])
def kind(request):
    return getattr(langchain_icat, f"{request.param}ExampleSelector")


@pytest.fixture(scope="module")
def store():
    return langchain_icat.TunedExampleSelector.from_examples(POOL).store


def answers(selector, variables):
    return [example["answer"] for example in selector.select_examples(variables)]


def test_copies_of_a_pair_count_once(kind):
    copies = [{**POOL[-1], "id": n} for n in range(3)] + [
        {**POOL[-1], "question": "where is  my parcel?"}
    ]
    chosen = kind.from_examples(copies + POOL, k=4).select_examples({"question": "My parcel?"})
    assert len(chosen) == 4
    assert [example["answer"] for example in chosen].count("parcel") == 1


def test_one_question_about_two_tables_is_no_copy():
    pool = [{"question": "How many?", "context": f"a | {n}", "answer": "3"} for n in "34"]
    assert (
        KNNExampleSelector.from_examples(pool).select_examples({"question": "How?"}) == pool[::-1]
    )


@pytest.mark.parametrize("asked", ["Where is my parcel?", "Has my parcel come?"])
def test_a_correction_comes_first(kind, asked):
    selector = kind.from_examples(POOL)
    for answer in ("lost", "delivery", "a"):
        selector.add_example({"question": "where is my parcel", "answer": answer})
        assert answers(selector, {"question": asked})[0] == answer


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (["And for bookings?"], "monthly"),
        (["And for sales?", "What about bookings?"], "monthly"),
        (["Do that for bookings"], "monthly"),
        (["Which bookings are open?"], "list"),
        (["And how do I change my password?"], "password"),
    ],
)
def test_a_follow_up_is_read_with_its_turn_and_a_new_subject_is_not(kind, store, later, expected):
    turns = ["Total value of rentals per month?", *later]
    *history, _ = [m for text in turns for m in (HumanMessage(text), AIMessage("Here it is."))]
    for variables in ({"messages": history}, {"input": later[-1], "chat_history": history[:-1]}):
        assert answers(kind(store, k=1), variables) == [expected]


@pytest.mark.filterwarnings("ignore:.*window")
@pytest.mark.parametrize(
    "place",
    [
        "{page}\n{question}",
        "{question}\n\n{page}",
        "{page}{question}",
        "{page}\n{question}\nRegards,\nAda",
    ],
)
def test_a_question_beside_a_pasted_page_counts(kind, store, place):
    for question, expected in [("Has my parcel come?", "parcel"), ("New password?", "password")]:
        text = place.format(page=PAGE, question=question)
        assert answers(kind(store, k=1), {"question": text}) == [expected]
