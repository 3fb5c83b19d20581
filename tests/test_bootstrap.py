import json

import pytest
from langchain_core.caches import InMemoryCache
from pydantic import BaseModel

from langchain_icat import (
    KNNExampleSelector,
    bootstrap_examples,
    create_icat_chain,
    estimate_bootstrap_cost,
    load_examples,
)
from langchain_icat.examples.layout import Layout
from langchain_icat.options import estimate_tokens
from tests.evaluation.support import SettableModel, asked_number, named
from tests.stand_ins.scripted import ScriptedModel, prompt_text, scripted

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")

PAIRS = [
    {"question": f"What is {n} plus {n}?", "answer": str(2 * n), "topic": "sums"}
    for n in range(40001, 40005)
]


def solver(messages):
    n = asked_number(prompt_text(messages))
    return f"[Rationale]: Double {n}.\n[Final Answer]: {2 * n}.0"


@pytest.fixture
def teach(selector):
    """Bootstrap with the session's selector, so that the starter pool is encoded only once."""
    return lambda pairs, model, **options: bootstrap_examples(
        pairs, create_icat_chain(model, selector), **options
    )


def worked(pair):
    return {**pair, "reasoning": f"[Rationale]: Double {asked_number(pair['question'])}."}


def test_pairs_keep_their_fields_and_gain_reasoning_without_being_shown():
    model = scripted(solver)
    examples = bootstrap_examples(PAIRS, model, instruction="Think in {doubles}.")
    assert examples == [worked(pair) for pair in PAIRS]
    assert examples.usage == {"requests": 4, "input_tokens": 40, "output_tokens": 20}
    assert not any(p["answer"] in prompt_text(sent) for p in PAIRS for sent in model.prompts)
    assert all("Think in {doubles}." in sent[0].text for sent in model.prompts)


def test_what_is_dropped_is_reported_with_its_reason(teach, tmp_path):
    def reply(messages):
        faults = ["[Rationale]: Hm.\n[Final Answer]: 7", "[Final Answer]: 80004", "Hm."]
        return [*faults, RuntimeError("overloaded")][asked_number(prompt_text(messages)) - 40001]

    with pytest.warns(UserWarning, match=r"Dropped 4 of 4 pairs: wrong answer \(1\), no reasoning"):
        examples = teach(PAIRS, scripted(reply), out=tmp_path)
    reasons = [each["reason"] for each in examples.dropped]
    assert (examples, reasons) == ([], ["wrong answer", "no reasoning", "unreadable", "error"])
    assert examples.dropped[0] == {"pair": PAIRS[0], "reason": reasons[0], "attempts": ["7", "7"]}
    lines = (tmp_path / "dropped.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == examples.dropped


def test_each_retry_has_a_new_prompt_so_that_a_cache_cannot_answer_it(teach):
    wrong = "[Rationale]: Hm.\n[Final Answer]: 31337"
    model = ScriptedModel(replies=[*[wrong] * 7, solver], cache=InMemoryCache())
    assert teach(PAIRS[:1], model, attempts=8) == [worked(PAIRS[0])]
    sent = list(map(prompt_text, model.prompts))
    assert len(set(sent)) == 8
    assert not any("80002" in text or "31337" in text for text in sent)


def test_a_teachers_own_examples_are_any_tenants_but_never_the_pair():
    copies = [{**worked(p), "question": p["question"].upper().strip("?")} for p in PAIRS]
    model, copies = scripted(solver), [{**each, "tenant": each["answer"]} for each in copies]
    chain = create_icat_chain(model, KNNExampleSelector.from_examples(copies, k=4))
    assert len(bootstrap_examples(PAIRS[:1], chain)) == 1
    assert [p["answer"] in prompt_text(model.prompts[0]) for p in PAIRS] == [False, *[True] * 3]
    assert chain.selector.tenant_key == "tenant"


def test_a_run_resumes_and_pays_only_for_what_is_new(teach, tmp_path):
    out, wrong = tmp_path / "pool.csv", "[Final Answer]: 0"
    model = SettableModel(replies=[wrong, RuntimeError(), solver, KeyboardInterrupt(), solver])
    with pytest.raises(KeyboardInterrupt):
        teach(PAIRS[:3], model, out=out, concurrency=1)
    for _ in range(2):
        assert teach(PAIRS, model, out=out) == load_examples(out)
        assert (len(load_examples(out)), len(model.prompts)) == (4, 4 + 3)


@pytest.mark.filterwarnings("ignore:The replies in")
def test_no_reply_serves_another_model_prompt_or_sample(tmp_path, selector):
    def paid(samples=1, temperature=None, **options):
        model = named(solver, temperature=temperature)
        teacher = create_icat_chain(model, selector, samples=samples)
        bootstrap_examples(PAIRS[:2], teacher, out=tmp_path, **options)
        return len(model.prompts)

    assert [paid(), paid(), paid(samples=3), paid(samples=3)] == [2, 0, 4, 0]
    assert [paid(temperature=1), paid(instruction="Add.")] == [2, 2]


def test_the_cost_is_what_a_run_sends():
    pairs, model = [*PAIRS[:3], worked(PAIRS[3])], scripted(solver)
    cost = estimate_bootstrap_cost(pairs, model, attempts=3)
    assert bootstrap_examples(pairs, model) == [worked(pair) for pair in PAIRS]
    assert (cost["requests"], cost["most_requests"], len(model.prompts)) == (3, 9, 3)
    sent = sum(estimate_tokens(prompt_text(messages)) for messages in model.prompts)
    assert cost["prompt_tokens"] == pytest.approx(sent, rel=0.03)


@pytest.mark.parametrize(
    ("pair", "keys"),
    [
        (("What is 2 plus 2?", 4), {}),
        ({"question": "What is 2 plus 2?", "answer": ["four", "4"]}, {}),
        ({"text": "What is 2 plus 2?", "label": 4}, {}),
        ({"messages": [("user", "What is 2 plus 2?"), ("assistant", "4")]}, {}),
        ({"a": "What is 2 plus 2?", "b": 4, "answer": 5}, {"input_keys": "a", "output_keys": "B"}),
    ],
)
def test_pairs_of_any_layout(teach, pair, keys):
    [example] = teach([pair], scripted(solver), **keys)
    assert example["reasoning"] == "[Rationale]: Double 2."
    assert not isinstance(example.get("answer"), list)


def test_a_kept_pair_shows_its_reasoning_and_its_choice(teach):
    asking = {"question": "What is 2 plus 2?"}
    pairs = (
        [{"inputs": asking, "outputs": {"sum": 4}}],
        [{**asking, "choices": ["4", "five"], "answer": 0}],
    )
    for pair in pairs:
        [example] = map(Layout().read, teach(pair, scripted(solver)))
        assert (example.reasoning, example.output) == ("[Rationale]: Double 2.", "4")


def test_a_teacher_with_a_typed_answer(selector):
    class Sum(BaseModel):
        total: int

    model = scripted('[Rationale]: Double it.\n[Final Answer]: {"total": 4}')
    teacher = create_icat_chain(model, selector, response_format=Sum)
    [example] = bootstrap_examples([("What is 2 plus 2?", {"total": 4})], teacher)
    assert (example["reasoning"], example["answer"]) == ("[Rationale]: Double it.", {"total": 4})


def test_a_metric_of_ones_own_gets_the_pair_and_the_answer(teach):
    examples = teach(
        PAIRS, scripted(solver), metric=lambda pair, answer: pair == PAIRS[1] and "80004" in answer
    )
    assert examples == [worked(PAIRS[1])]


def test_pairs_that_the_provider_refuses_do_not_end_a_run_that_it_serves(teach):
    pairs = [{"question": f"What is {n} plus {n}?", "answer": 2 * n} for n in range(12)]
    assert len(teach(pairs, scripted(solver, ConnectionRefusedError()), concurrency=1)) == 1


def test_a_run_in_which_everything_fails_raises_the_cause(teach):
    with pytest.raises(PermissionError):
        teach(PAIRS, scripted(PermissionError()))
    with pytest.raises(KeyError):
        teach(PAIRS, scripted(solver), metric=lambda pair, answer: pair["sql"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": []}, "no examples in pairs"),
        ({"pairs": PAIRS[0]}, "not dict"),
        ({"pairs": [PAIRS[0], {"question": "Why?"}]}, "Example 2"),
        ({"pairs": [{"question": "Why?", "answer": " "}]}, "Example 1.*empty"),
        ({"attempts": 0}, "attempts=0"),
        ({"teacher": "gpt-5"}, "not a LangChain model"),
        ({"out": "pairs.json"}, "would be replaced"),
    ],
)
def test_bad_input_is_refused_before_any_request(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.json").write_text(json.dumps(PAIRS))
    model = scripted(solver)
    with pytest.raises((TypeError, ValueError), match=message):
        bootstrap_examples(**{"pairs": "pairs.json", "teacher": model, **options})
    assert model.prompts == []
