"""Ids, updates, a call's filter, the distance limit and traces."""

import pickle

import pytest
from langchain_core.example_selectors import LengthBasedExampleSelector
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    MMRExampleSelector,
    RandomExampleSelector,
    StaticExampleSelector,
    TunedExampleSelector,
    create_few_shot_prompt,
    create_icat_chain,
)
from tests.stand_ins.scripted import scripted
from tests.store.support import WordEncoder, requests

POOL = [
    {"question": e["question"], "answer": f"{e['answer']} of-{team}", "team": team}
    for e, team in zip(requests(120), "abc" * 40, strict=True)
]
ASKED = {"question": "waa wba count wca"}
MEASURING = [TunedExampleSelector, FTDExampleSelector, KNNExampleSelector, MMRExampleSelector]
KINDS = [*MEASURING, RandomExampleSelector, StaticExampleSelector]
LINE = PromptTemplate.from_template("{question} {answer}")


@pytest.fixture(scope="module")
def store():
    return TunedExampleSelector.from_examples(POOL, encoder=WordEncoder()).store


def for_team(condition):
    return {"configurable": {"filter": {"team": condition}}}


def plain_prompt(selector):
    return FewShotPromptTemplate(
        example_selector=selector, example_prompt=LINE, suffix="{question}"
    )


def chat_prompt(selector):
    turn = ChatPromptTemplate([("human", "{question}"), ("ai", "{answer}")])
    shots = FewShotChatMessagePromptTemplate(example_selector=selector, example_prompt=turn)
    return ChatPromptTemplate([shots, ("human", "{question}")])


def teams_in(value):
    return {team for team in "abc" if f"of-{team}" in value.to_string()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("make", [plain_prompt, chat_prompt, create_few_shot_prompt])
async def test_a_calls_filter_holds_and_can_only_narrow(kind, make, store):
    prompt = make(kind(store, filter={"team": {"$ne": "c"}}, example_keys=["question", "answer"]))
    configs = [for_team("a"), for_team("b"), for_team("c"), for_team({"$in": ["a", "c"]})]
    for values in (prompt.batch([ASKED] * 4, configs), await prompt.abatch([ASKED] * 4, configs)):
        assert [teams_in(value) for value in values] == [{"a"}, {"b"}, set(), {"a"}]


async def test_a_calls_filter_outlasts_an_inner_config(store):
    selector, model = FTDExampleSelector(store), scripted()
    prompt = create_few_shot_prompt(selector).with_config(configurable={"k": 9})
    assert teams_in(RunnableLambda(lambda x: prompt.invoke(x)).invoke(ASKED, for_team("a"))) == {
        "a"
    }
    chain = create_icat_chain(model, selector)

    async def ask(question):
        return await chain.abatch([question], for_team({"$in": ["a", "b"]}))

    [result] = await RunnableLambda(ask).ainvoke(ASKED, for_team({"$ne": "a"}))
    assert {each.example["team"] for each in result.examples} == {"b"}


def test_a_subclass_gets_a_batchs_questions_as_they_are(store):
    class Shouting(FTDExampleSelector):
        def select_with_scores(self, question, **options):
            return super().select_with_scores(question["question"].upper(), **options)

    chain = create_icat_chain(scripted(), Shouting(store))
    assert chain.batch([ASKED])[0].examples == chain.invoke(ASKED).examples


def test_a_negative_filter_of_the_wrong_type_warns():
    selector = FTDExampleSelector.from_examples([{**ASKED, "tags": ["pii"]}], encoder=WordEncoder())
    with pytest.warns(UserWarning, match="a list is compared whole"):
        selector.select_with_scores(ASKED, filter={"tags": {"$nin": ["pii"]}})


def test_a_calls_filter_holds_for_another_librarys_selector():
    selector = LengthBasedExampleSelector(examples=POOL[:9], example_prompt=LINE)
    assert teams_in(create_few_shot_prompt(selector).invoke(ASKED, for_team("b"))) == {"b"}


def test_a_filter_that_tests_nothing_is_refused(store):
    with pytest.raises(ValueError, match=r"'team' is \{\}"):
        plain_prompt(FTDExampleSelector(store)).invoke(ASKED, for_team({}))


@pytest.mark.parametrize("kind", MEASURING)
def test_examples_past_the_distance_limit_are_left_out(kind, store):
    everything = kind(store, k=len(POOL)).select_with_scores(ASKED)
    limit = sorted(each.distance for each in everything)[3]
    near = kind(store, k=len(POOL), max_distance=limit).select_with_scores(ASKED)
    assert {each.id for each in near} == {e.id for e in everything if e.distance <= limit}
    assert kind(store, max_distance=0).select_examples(ASKED) == []


def test_a_distance_limit_that_cannot_hold_is_refused():
    for bad in (-1, float("nan"), "1", True):
        with pytest.raises(ValueError, match=f"max_distance={bad!r}"):
            KNNExampleSelector(max_distance=bad)
    for kind in (RandomExampleSelector, StaticExampleSelector):
        with pytest.raises(ValueError, match="gives no distances"):
            kind(max_distance=1)


def test_a_result_keeps_its_id_in_the_chain_and_in_a_pickle(store):
    selector = FTDExampleSelector(store, k=2)
    chosen = selector.select_with_scores(ASKED)
    ids = store.add_examples(example for example, _ in chosen)
    result = create_icat_chain(scripted(), selector).invoke(ASKED)
    for same in (chosen, result.examples, pickle.loads(pickle.dumps(result)).examples):
        assert [each.id for each in same] == ids
    assert type(result).model_validate_json(result.model_dump_json()).examples == chosen


def selections(run):
    own = [run] if "icat:selection" in (run.tags or ()) else []
    return own + [found for child in run.child_runs for found in selections(child)]


@pytest.mark.parametrize(
    "make", [plain_prompt, chat_prompt, lambda selector: create_icat_chain(scripted(), selector)]
)
async def test_each_selection_shows_in_a_trace(make, store):
    selector, collector = TunedExampleSelector(store, k=2), RunCollectorCallbackHandler()
    make(selector).invoke(ASKED, {"callbacks": [collector]})
    await make(selector).ainvoke(ASKED, {"callbacks": [collector]})
    expected = [(each.id, each.distance) for each in selector.select_with_scores(ASKED)]
    assert len(collector.traced_runs) == 2
    for [run] in map(selections, collector.traced_runs):
        assert run.inputs["question"] == ASKED["question"]
        assert [(each["id"], each["distance"]) for each in run.outputs["examples"]] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_warming_up_leaves_only_the_question_to_encode(kind):
    class Counting(WordEncoder):
        texts = 0

        def encode(self, texts):
            self.texts += len(texts)
            return super().encode(texts)

    selector = kind(type(kind().store)(encoder=Counting()))
    selector.store.add_examples(POOL)
    if kind is TunedExampleSelector:
        selector.tune()
    selector.warm_up()
    before = selector.store.encoder.texts
    assert len(selector.select_examples(ASKED)) == 6
    assert selector.store.encoder.texts - before <= 1
