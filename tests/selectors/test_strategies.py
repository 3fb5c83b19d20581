import numpy as np
import pytest
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    MMRExampleSelector,
    RandomExampleSelector,
    StaticExampleSelector,
    frechet_term_distance,
)
from tests.stand_ins.scripted import QUESTION


@pytest.fixture(scope="module")
def tokens(encoder, starter):
    return encoder.encode([QUESTION, *(example["question"] for example in starter)])


@pytest.mark.parametrize("squared", [False, True])
def test_ftd_gives_the_formulas_nearest(selector, starter, tokens, squared):
    truth = [frechet_term_distance(tokens[0], t, squared_mean=squared) for t in tokens[1:]]
    found = FTDExampleSelector(selector.store, squared_mean=squared).select_with_scores(QUESTION)
    assert found == [(starter[i], pytest.approx(truth[i], rel=1e-4)) for i in np.argsort(truth)[:6]]


def test_only_the_question_is_compared():
    pool = [
        {"question": "What is 2 + 2?", "answer": QUESTION, "context": QUESTION},
        {"question": QUESTION},
    ]
    [(example, distance), _] = FTDExampleSelector.from_examples(pool).select_with_scores(QUESTION)
    assert (example, distance) == (pool[1], pytest.approx(0, abs=1e-3))


def test_input_keys_name_what_is_compared():
    pool = [{"word": "hot", "antonym": "cold"}, {"word": "cold", "antonym": "hot"}]
    selector = FTDExampleSelector.from_examples(pool, k=1, input_keys=["antonym"])
    assert selector.select_examples({"antonym": "cold", "input": "hot"}) == pool[:1]


def test_diversity_keeps_near_duplicates_out(starter):
    twins = [
        {"question": f"Where was the director of Jaws born{end}"} for end in ("?", ",", ";", ":")
    ]
    plain, varied = (
        FTDExampleSelector.from_examples(twins + starter[:30], k=4, diversity=share)
        for share in (0, 0.3)
    )
    assert sum(example in twins for example, _ in plain.select_with_scores(QUESTION)) == 4
    chosen = varied.select_with_scores(QUESTION)
    assert (len(chosen), sum(example in twins for example, _ in chosen)) == (4, 1)


def test_knn_and_mmr_agree_with_langchains_maths(selector, starter, tokens):
    question, *means = [vectors.mean(axis=0) for vectors in tokens]
    for ours, weight in [(KNNExampleSelector, 1), (MMRExampleSelector, 0.7)]:
        order = maximal_marginal_relevance(question, means, lambda_mult=weight, k=6)
        assert ours(selector.store).select_examples({"input": QUESTION}) == [
            starter[i] for i in order
        ]


def test_random_draws_once_or_for_each_question(selector):
    def draw(question, **options):
        return RandomExampleSelector(selector.store, **options).select_with_scores(question)

    assert draw("a") != draw("b")
    assert draw("a") != draw("a", seed=1)
    assert draw("a", per_question=False) == draw("b", per_question=False)


def test_static_covers_every_kind_whatever_the_question(selector, starter):
    static = StaticExampleSelector(selector.store)
    chosen = static.select_examples({"question": "a"})
    assert {example["kind"] for example in chosen} == {example["kind"] for example in starter}
    assert static.select_examples({}) == chosen


def test_static_follows_the_tasks_questions(selector):
    task = ["Tom has 3 apples and buys 4. How many has he?", "How many legs do 5 dogs have?"]
    for questions, opening in [(task, "how many"), (["Where was Mozart born?"], "where")]:
        [first] = StaticExampleSelector(selector.store, k=1, questions=questions).select_examples(
            {}
        )
        assert opening in first["question"].lower()


@pytest.mark.parametrize(
    ("condition", "years"),
    [
        ({"year": {"$gte": 2021}}, {2021, 2022}),
        ({"year": {"$gt": 2020, "$lt": 2022}}, {2021}),
        ({"year": {"$nin": [2020, 2021]}}, {2022, None}),
        ({"$or": [{"year": 2020}, {"year": None}]}, {2020, None}),
        ({"year": 2020, "question": "When 2021?"}, set()),
        ({}, {2020, 2021, 2022, None}),
    ],
)
def test_filters(condition, years):
    pool = [{"question": f"When {year}?", "year": year} for year in (2020, 2021, 2022, None)]
    chosen = KNNExampleSelector.from_examples(pool).select_with_scores("When?", filter=condition)
    assert {example["year"] for example, _ in chosen} == years


@pytest.mark.parametrize(
    ("condition", "message"),
    [({"Year": "2020"}, "has the field 'Year'"), ({"year": {"$gt": 2000}}, "such as '2020'")],
)
def test_a_filter_that_cannot_pass_warns(condition, message):
    selector = KNNExampleSelector.from_examples([{"question": "When?", "year": "2020"}])
    with pytest.warns(UserWarning, match=message):
        assert selector.select_with_scores("When?", filter=condition) == []


def test_an_unknown_operator_is_named():
    with pytest.raises(ValueError, match=r"\$like"):
        KNNExampleSelector(filter={"kind": {"$like": "t%"}})


def test_a_target_set_as_a_pool_warns():
    with pytest.warns(UserWarning, match="svamp have no reasoning"):
        KNNExampleSelector.from_examples([{"question": "Q?", "reasoning": "", "source": "svamp"}])
