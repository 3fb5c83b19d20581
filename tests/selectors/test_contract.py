"""What every selector promises."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

import langchain_icat
from langchain_icat import ChromaExampleStore, RandomExampleSelector, TunedExampleSelector
from tests.stand_ins.scripted import QUESTION

NAMES = ["FTD", "KNN", "MMR", "Random", "Static", "Tuned"]
ASKED = {"question": QUESTION}
pytestmark = pytest.mark.filterwarnings("ignore:.*KNN selects")


@pytest.fixture(params=NAMES)
def kind(request):
    return getattr(langchain_icat, f"{request.param}ExampleSelector")


@pytest.fixture
def store(kind, selector, tuned_store):
    return tuned_store if kind is TunedExampleSelector else selector.store


@pytest.fixture(scope="module")
def tuned_store(starter):
    return TunedExampleSelector.from_examples(starter).store


async def test_selects_k_distinct_examples_the_same_each_time(kind, store, starter):
    chosen = kind(store, k=5).select_examples(ASKED)
    assert len({example["question"] for example in chosen}) == 5
    assert all(example in starter for example in chosen)
    assert await kind(store, k=5).aselect_examples(ASKED) == chosen
    assert [example for example, _ in kind(store, k=5).select_with_scores(QUESTION)] == chosen


def test_the_order_of_adding_does_not_matter(kind):
    tied = [
        {"question": f"Why {word}?", "answer": str(n % 2)}
        for n, word in enumerate(QUESTION.split())
    ]
    forward, backward = (kind.from_examples(pool, k=4) for pool in (tied, tied[::-1]))
    assert forward.select_examples(ASKED) == backward.select_examples(ASKED)


async def test_an_empty_pool_grows_and_k_may_pass_its_size(kind):
    selector, other = kind(), kind()
    assert selector
    assert selector.select_examples(ASKED) == []
    first = selector.add_example({"question": "Why?"})
    assert await selector.aadd_example({"question": "Why?"}) == first
    assert selector.select_examples(ASKED) == [{"question": "Why?"}]
    assert other.select_examples(ASKED) == []
    selector.store.delete([first])
    assert selector.select_examples(ASKED) == []


def test_examples_are_copies(kind):
    example = {"question": "Why?", "tags": ["a"]}
    selector = kind.from_examples([example])
    example["tags"].append("b")
    selector.select_examples(ASKED)[0]["tags"].append("c")
    assert selector.select_examples(ASKED) == [{"question": "Why?", "tags": ["a"]}]


async def test_building_async(kind):
    assert (await kind.afrom_examples([ASKED], k=1)).select_examples(ASKED) == [ASKED]


def test_a_filter_holds_before_k_are_taken(kind, store):
    chosen = kind(store, k=4, filter={"kind": "table"}).select_examples(ASKED)
    assert [example["kind"] for example in chosen] == ["table"] * 4
    assert kind(store, filter={"kind": "table"}).select_with_scores("a", filter={"kind": "x"}) == []


def test_a_budget_skips_what_does_not_fit_and_goes_on(kind):
    pool = [{"question": QUESTION, "answer": "long " * 100}]
    pool += [{"question": f"Why {n}?", "answer": "short"} for n in range(5)]
    selector = kind.from_examples(pool, max_tokens=10, count_tokens=lambda text: len(text.split()))
    assert [example["answer"] for example in selector.select_examples(ASKED)] == ["short"] * 3


def test_the_question_itself_can_be_left_out(kind):
    pool = [{"question": f" {QUESTION.upper()}"}, {"question": "Why?"}]
    assert kind.from_examples(pool, exclude_question=True).select_examples(ASKED) == pool[1:]


async def test_k_comes_from_a_calls_config(kind, store):
    selector, config = kind(store), {"configurable": {"k": 2}}
    select = RunnableLambda(selector.select_examples, selector.aselect_examples)
    assert len(select.invoke(ASKED, config)) == len(await select.ainvoke(ASKED, config)) == 2
    assert len(select.invoke(ASKED)) == 6


def test_example_keys_limit_what_is_returned(kind, store):
    assert set(kind(store, example_keys=["answer"]).select_examples(ASKED)[0]) == {"answer"}


def test_threads_get_what_one_would(kind, store, starter):
    selector, asked = kind(store), [{"question": e["question"][5:]} for e in starter[::10]]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(selector.select_examples, asked)) == [
            selector.select_examples(variables) for variables in asked
        ]


def test_it_can_be_printed_copied_and_pickled(kind, store):
    selector = kind(store)
    assert len(repr(selector)) < 400
    for twin in (copy.deepcopy(selector), pickle.loads(pickle.dumps(selector))):
        assert twin.select_examples(ASKED) == selector.select_examples(ASKED)
        twin.add_example({"question": "New?"})
        assert selector.store.count() == twin.store.count() - 1


def test_a_chroma_store_selects_as_memory_does(kind, starter, tmp_path):
    store = ChromaExampleStore(tmp_path / "pool")
    store.add_examples(starter[::8])
    expected = kind.from_examples(starter[::8]).select_examples(ASKED)
    assert kind(store=store).select_examples(ASKED) == expected


@pytest.mark.parametrize("k", [-1, 2.5, "6", True])
def test_a_bad_k_is_named(kind, k):
    with pytest.raises(ValueError, match=f"k={k!r}"):
        kind(k=k)


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(), json_values, max_size=4))
def test_any_json_comes_back_exactly(selector, fields):
    example = {**fields, "question": "Why?"}
    assert repr(RandomExampleSelector.from_examples([example]).select_examples(ASKED)) == repr(
        [example]
    )


@pytest.mark.parametrize(
    "variables",
    [
        {"input": QUESTION, "tone": "brief"},
        {"query": QUESTION, "history": [HumanMessage("Add 2 and 2")]},
        {"text": QUESTION, "limit": 3},
        {"question": QUESTION, "input": "Add 2 and 2"},
        {"input": [HumanMessage("Add 2 and 2"), AIMessage("4"), HumanMessage(QUESTION)]},
        {"messages": [HumanMessage("Add 2 and 2"), AIMessage("4"), HumanMessage(QUESTION)]},
    ],
)
def test_the_question_is_found_among_other_variables(selector, variables):
    assert selector.select_examples(variables) == selector.select_examples(ASKED)


def test_unclear_keys_are_listed(selector):
    with pytest.raises(ValueError, match=r"\['topic', 'tone'\]"):
        selector.select_examples({"topic": "a", "tone": "b"})
    with pytest.raises(ValueError, match=r"examples\[0\].*\['word', 'antonym'\]"):
        type(selector).from_examples([{"word": "a", "antonym": "b"}])
