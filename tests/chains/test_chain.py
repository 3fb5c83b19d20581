import pytest
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.example_selectors import LengthBasedExampleSelector
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListLLM
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from langchain_icat import FTDExampleSelector, create_few_shot_prompt, create_icat_chain
from tests.stand_ins.calls import CALLS, TWO_CALLS
from tests.stand_ins.scripted import QUESTION, REPLY, USAGE, CountingEncoder, prompt_text, scripted


@pytest.mark.parametrize("call", CALLS)
def test_one_request_with_the_nearest_example_last(call, selector):
    model = scripted()
    result = call(create_icat_chain(model, selector), {"question": QUESTION, "context": "{a} | b"})
    assert [step.answer for step in result.steps] == ["Ridley Scott", "South Shields"]
    assert (result.answer, result.text, result.usage) == ("South Shields", REPLY, USAGE)
    assert [e for e, _ in result.examples] == selector.select_examples({"question": QUESTION})
    [messages] = model.prompts
    assert [m.type for m in messages] == ["system", *["human", "ai"] * 3, "human"]
    for (example, _), asked, reply in zip(
        reversed(result.examples), messages[1::2], messages[2::2], strict=False
    ):
        assert example["question"] in asked.text
        assert reply.text == f"{example['reasoning']}\n[Final Answer]: {example['answer']}"
    assert messages[-1].text == f"Context:\n{{a}} | b\n\nQuestion: {QUESTION}"
    assert model.options == [{}]


def test_the_default_is_six_of_the_starter_pool(starter):
    examples = create_icat_chain(scripted()).invoke(QUESTION).examples
    assert len(examples) == 6
    assert all(example in starter for example, _ in examples)


def test_the_default_shows_examples_of_the_questions_kind():
    chain = create_icat_chain(scripted())
    for question, kind in {
        "Could a hedgehog outrun a pet tortoise?": "yes-no",
        "Who is the spouse of the performer of Jolene?": "multi-hop",
        "Ann has 12 pears and gives 5 away. How many has she left?": "arithmetic",
    }.items():
        assert chain.invoke(question).examples[0].example["kind"] == kind


def test_chunks_are_cumulative_and_the_last_is_the_result(selector):
    chain = create_icat_chain(scripted(), selector)
    *partial, last = chain.stream(QUESTION)
    assert [len(chunk.steps) for chunk in partial] == [1, 1, 2, 2]
    assert all(REPLY.startswith(chunk.text) and not chunk.answer for chunk in partial)
    assert last == chain.invoke(QUESTION)
    piped = RunnablePassthrough() | chain | RunnableLambda(lambda result: result.answer)
    assert list(piped.stream(QUESTION)) == ["South Shields"]


@pytest.mark.parametrize("call", TWO_CALLS)
def test_an_answer_of_several_lines_is_asked_for_and_comes_back_whole(call):
    query = "DELETE FROM users\n\n  WHERE id = ?"
    pool = FTDExampleSelector.from_examples(
        [{"question": "Drop one.", "reasoning": "By id.", "answer": query}]
    )
    model = scripted(lambda messages: messages[2].text)
    assert call(create_icat_chain(model, pool), "Drop a user.").answer == query
    assert "one line" not in model.prompts[0][0].text


def test_a_chain_prints_before_its_model_is_chosen(selector):
    assert "KNNExampleSelector" in repr(create_icat_chain(init_chat_model(), selector))


def test_any_selector_will_do(starter):
    selector = LengthBasedExampleSelector(
        examples=starter[:2], example_prompt=PromptTemplate.from_template("{question}")
    )
    result = create_icat_chain(scripted(), selector).invoke(QUESTION)
    assert result.examples == [(starter[0], None), (starter[1], None)]


@pytest.mark.parametrize(
    "prompt",
    [
        PromptTemplate.from_template("Be {tone}.\n{examples}\n{question}"),
        ChatPromptTemplate([("system", "Be {tone}."), ("human", "{question}")]),
        ChatPromptTemplate(["Be {tone}.", MessagesPlaceholder("examples"), "{input}"]),
    ],
)
def test_a_users_prompt_gets_the_examples_and_the_context(selector, prompt):
    model = scripted()
    chain = create_icat_chain(model, selector, prompt=prompt)
    result = chain.invoke({"question": QUESTION, "tone": "brief", "context": "Scott is English."})
    text = prompt_text(model.prompts[0])
    assert text.startswith("Be brief.")
    assert text.endswith(f"Scott is English.\n\nQuestion: {QUESTION}")
    assert [text.count(example["reasoning"]) for example, _ in result.examples] == [1, 1, 1]
    with pytest.raises(ValueError, match="tone"):
        chain.invoke(QUESTION)


def test_a_prompt_that_selects_its_own_examples_gets_no_more(selector):
    model, prompt = scripted(), create_few_shot_prompt(selector)
    create_icat_chain(model, prompt=prompt).invoke(QUESTION)
    assert prompt_text(model.prompts[0]) == prompt.format(question=QUESTION)


def test_a_token_limit_drops_the_farthest_examples_and_never_the_question(selector):
    def ask(limit):
        model = scripted()
        chain = create_icat_chain(model, selector, max_prompt_tokens=limit, count_tokens=len)
        return chain.invoke(QUESTION).examples, prompt_text(model.prompts[0])

    examples, whole = ask(None)
    fewer, text = ask(len(whole) - 1)
    assert fewer == examples[:2]
    assert text.endswith(QUESTION)
    assert examples[2].example["question"] not in text
    with pytest.raises(ValueError, match="max_prompt_tokens=20"):
        ask(20)


@pytest.mark.parametrize("call", CALLS)
def test_callbacks_tags_and_k_pass_through(call, selector):
    seen = []

    class Recorder(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, parent_run_id, **_):
            seen.append((tags, parent_run_id is not None))

    config = {"callbacks": [Recorder()], "tags": ["mine"], "configurable": {"k": 1}}
    assert len(call(create_icat_chain(scripted(), selector), QUESTION, config).examples) == 1
    assert seen == [(["mine"], True)]


async def test_a_batch_encodes_its_questions_together_and_keeps_the_good_results(starter):
    encoder = CountingEncoder()
    model = scripted(lambda messages: "Hm." if "Bad" in prompt_text(messages) else REPLY)
    chain = create_icat_chain(model, FTDExampleSelector.from_examples(starter[:9], encoder=encoder))
    questions = ["One?", "Bad?", "", "Two?"]
    for results in (
        chain.batch(questions, return_exceptions=True),
        await chain.abatch(questions, return_exceptions=True),
    ):
        assert results[0].answer == results[3].answer == "South Shields"
        assert isinstance(results[1], OutputParserException)
        assert isinstance(results[2], ValueError)
    assert encoder.calls[1:] == [["One?", "Bad?", "Two?"]] * 2


def test_a_model_that_repeats_the_prompt_does_not_answer_with_an_example(selector):
    echo = RunnableLambda(lambda prompt: prompt.to_string() + REPLY)
    assert create_icat_chain(echo, selector).invoke(QUESTION).text.strip() == REPLY


def test_a_model_without_usage_reports_none(selector):
    result = create_icat_chain(FakeListLLM(responses=[REPLY]), selector).invoke(QUESTION)
    assert (result.answer, result.usage) == ("South Shields", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": {"api_key": "secret"}}, "init_chat_model"),
        ({"selector": [{"question": "Why?"}]}, "from_examples"),
        ({"retriever": "postgresql://ann:secret@db"}, "RunnableLambda"),
        ({"prompt": "{question}"}, "from_template"),
        ({"prompt": PromptTemplate.from_template("{topic}")}, "Add {question}"),
        ({"samples": 0}, "samples=0"),
    ],
)
def test_a_bad_argument_names_its_remedy_and_no_secret(selector, options, message):
    with pytest.raises((TypeError, ValueError), match=message) as raised:
        create_icat_chain(**{"model": scripted(), "selector": selector, **options})
    assert "secret" not in str(raised.value)
