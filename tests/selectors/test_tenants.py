"""An example that belongs to a tenant is selected only by a call that names it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.example_selectors import (
    LengthBasedExampleSelector,
    SemanticSimilarityExampleSelector,
)
from langchain_core.prompts import PromptTemplate
from langchain_core.vectorstores import InMemoryVectorStore

import langchain_icat
from langchain_icat import KNNExampleSelector, TunedExampleSelector, create_few_shot_prompt
from tests.selectors.support import labelled, tuned
from tests.store.support import WordEncoder

pytestmark = pytest.mark.filterwarnings("ignore:.*(KNN selects|The filter)")
OWNED = [
    {"question": "where is it", "answer": "of-a", "tenant": "a"},
    {"question": "where is that", "answer": "of-b", "metadata": {"tenant": "b"}},
    {"question": "where is this", "answer": "of-0", "tenant": 0},
]
SHARED = [
    {"question": "who is it", "answer": "shared"},
    {"question": "who is that", "answer": "shared", "tenant": ""},
]


@pytest.fixture(params=["FTD", "KNN", "MMR", "Random", "Static", "Tuned"])
def build(request):
    kind = getattr(langchain_icat, f"{request.param}ExampleSelector")
    return lambda pool, **options: kind.from_examples(pool, encoder=WordEncoder(), **options)


def seen(selector, condition=None):
    return {e["answer"] for e, _ in selector.select_with_scores("where is it", filter=condition)}


def test_a_call_sees_the_tenants_that_it_names_and_no_other(build):
    selector = build(OWNED + SHARED)
    for condition, expected in [
        (None, {"shared"}),
        ({}, {"shared"}),
        ({"tenant": None}, {"shared"}),
        ({"tenant": {"$ne": "a"}}, {"shared"}),
        ({"answer": "of-a"}, set()),
        ({"tenant": "b"}, {"of-b"}),
        ({"metadata.tenant": "a"}, {"of-a"}),
        ({"tenant": 0}, {"of-0"}),
        ({"tenant": {"$in": ["b", None]}}, {"of-b", "shared"}),
        ({"$or": [{"tenant": "a"}, {"answer": "of-b"}]}, {"of-a"}),
    ]:
        assert seen(selector, condition) == expected, condition


def test_a_lost_filter_raises_where_nothing_is_shared(build):
    selector = build(OWNED)
    selector.warm_up()
    with pytest.raises(ValueError, match=r"names none.*'filter': \{'tenant'.*tenant_key=None"):
        create_few_shot_prompt(selector).format(question="where is it")
    assert seen(selector, {"tenant": "new"}) == set()


def test_the_field_can_be_another_or_none(build):
    assert seen(build(OWNED, tenant_key=None)) == {"of-a", "of-b", "of-0"}
    pool = [{**SHARED[0], "answer": org, "org": org} for org in "xy"]
    assert seen(build(pool, tenant_key="org"), {"org": "y"}) == {"y"}


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ({"Tenant": "a"}, {}),
        ({"metadata": '{"tenant": "a"}'}, {}),
        ({"Metadata": {"TENANT": "a"}}, {}),
        ({"metadata": "{'tenant': 'a', 'seen': True}"}, {}),
        ({"metadata": ' \n{"tenant": "a"}'}, {}),
        ({"metadata": "{'at': Timestamp('2020-01-01'), 'tenant': 'a', 'x': nan}"}, {}),
        ({"tenant": "", "\ufeffTenant ": "a"}, {}),
        ({"metadata": {}, "Metadata.Tenant": "a"}, {}),
        ({"inputs": {"tenant": "a"}}, {}),
        ({"org": "a"}, {"tenant_key": "Org"}),
        ({"metadata": {"org": "a"}}, {"tenant_key": "org"}),
    ],
)
def test_another_spelling_of_the_field_names_the_same_tenant(build, field, options):
    selector = build([{**SHARED[0], "answer": "of-a", **field}, *SHARED], **options)
    assert seen(selector) == {"shared"}
    assert seen(selector, {selector.tenant_key: "a"}) == {"of-a"}
    assert selector.store.delete(filter={selector.tenant_key: {"$nin": ["a", None, ""]}}) == 0
    assert selector.store.delete(filter={selector.tenant_key: "a"}) == 1
    assert selector.store.get_examples() == SHARED


def test_a_tenant_among_langsmiths_inputs_is_one_too(build):
    pool = [
        {"inputs": {"question": "where is it", "tenant": name}, "outputs": {"answer": f"of-{name}"}}
        for name in "ab"
    ]
    selector = build(pool)
    with pytest.raises(ValueError, match="names none"):
        selector.select_examples({"question": "where is it"})
    assert [e for e, _ in selector.select_with_scores("where", filter={"tenant": "b"})] == pool[1:]


def test_keys_that_hide_the_tenant_leak_nothing():
    selector = SemanticSimilarityExampleSelector.from_examples(
        OWNED + SHARED,
        DeterministicFakeEmbedding(size=8),
        InMemoryVectorStore,
        k=5,
        input_keys=["question"],
        example_keys=["question", "answer"],
    )
    text = create_few_shot_prompt(selector).format(question="where")
    assert "shared" in text and "of-" not in text


def test_a_small_tenant_keeps_its_own_meaning_of_a_label():
    swapped = labelled(5, seed=1, labels="ab", noise=2, spell={"a": "b", "b": "a"}.get)
    pool = [{**e, "tenant": "big"} for e in labelled(40, noise=2)]
    selector = tuned(pool + [{**e, "tenant": "small"} for e in swapped])
    assert selector.report.winner == "tuned"
    for tenant, expected in {"big": "a", "small": "b"}.items():
        [(first, _)] = selector.select_with_scores("keya keya", k=1, filter={"tenant": tenant})
        assert first["answer"] == expected


def test_another_librarys_selector_is_held_to_it_too():
    line = PromptTemplate.from_template("{question} {answer}")
    prompt = create_few_shot_prompt(
        LengthBasedExampleSelector(examples=OWNED + SHARED, example_prompt=line)
    )
    assert "of-" not in prompt.format(question="where")
    text = prompt.invoke({"question": "where"}, {"configurable": {"filter": {"tenant": "b"}}}).text
    assert "of-b" in text and "of-a" not in text


def test_predict_answers_from_the_tenants_own_examples():
    words = ["red", "green", "blue", "grey", "pink", "black"]
    pool = [
        {"question": f"{verb} the {word} one", "answer": label, "tenant": tenant}
        for tenant, labels in {"a": ("x", "y"), "b": ("y", "x"), "c": ("p", "q")}.items()
        for verb, label in zip(("buy buy", "sell sell"), labels, strict=True)
        for word in words
    ]
    selector = TunedExampleSelector.from_examples(pool, encoder=WordEncoder())
    for tenant, expected in {"a": "x", "b": "y", "c": "p"}.items():
        guess = selector.predict("buy buy the white one", filter={"tenant": tenant})
        assert guess.output == expected
        assert {output for output, _ in guess.alternatives} <= (
            {"p", "q"} if tenant == "c" else {"x", "y"}
        )
    with pytest.raises(ValueError, match="names none"):
        selector.predict("buy buy the red one")
    assert not {finding.kind for finding in selector.audit()} & {"conflict", "duplicate"}


fields = st.sampled_from(["tenant", "metadata.tenant", "inputs.tenant", "answer"])
values = st.sampled_from(["a", None, "", "of-b", 1])
tests = st.dictionaries(st.sampled_from(["$eq", "$ne"]), values, min_size=1) | st.dictionaries(
    st.sampled_from(["$in", "$nin"]), st.lists(values, max_size=3), min_size=1
)
filters = st.recursive(
    st.dictionaries(fields, values | tests, max_size=2),
    lambda inner: st.dictionaries(
        st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=3), min_size=1
    ),
    max_leaves=5,
)


@given(filters)
def test_no_filter_reaches_a_tenant_that_it_does_not_name(condition):
    selector = KNNExampleSelector.from_examples(OWNED + SHARED, encoder=WordEncoder())
    assert seen(selector, condition) <= {"of-a", "shared"}
