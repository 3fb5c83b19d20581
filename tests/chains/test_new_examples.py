"""A result as an example, and the warning that examples lack reasoning."""

import warnings

import pytest
from langchain_core.documents import Document
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda

from langchain_icat import FTDExampleSelector, create_icat_chain
from tests.stand_ins.scripted import QUESTION, REPLY, scripted

REASONING = REPLY.rpartition("\n")[0]
BARE = [{"question": "Who wrote Emma?", "answer": "Austen"}]


def shown_again(example, given, **options):
    """Return the turns that a chain shows once the example is in its pool."""
    model, pool = scripted(), FTDExampleSelector.from_examples([], **options)
    pool.add_example(example)
    create_icat_chain(model, pool).invoke(given)
    return [message.text for message in model.prompts[0][1:3]]


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        "[Rationale]: 4 * 6 = 24\n24 - 5 = 19\n[Final Answer]: 19",
        "Four sixes are 24.\n[Question 1]: Less 5?\n[Answer 1]: 19\n[Final Answer]: 19",
        "[Rationale]: Both.\n[Final Answer]: SELECT 19\n  FROM t",
        "[Final Answer]: 19",
    ],
)
def test_a_result_is_shown_as_the_reply_was_written(selector, reply):
    given = {
        "question": QUESTION,
        "context": [Document("{a} | b")],
        "choices": ("19", "South Shields"),
    }
    model = scripted(f"<think>Hm.</think>{reply}")
    example = create_icat_chain(model, selector).invoke(given).to_example()
    assert list(example) == ["question", "context", "choices", "reasoning", "answer"]
    assert shown_again(example, given) == [model.prompts[0][-1].text, reply]


@pytest.mark.parametrize(
    ("replies", "options"),
    [
        ([REASONING, "[Final Answer]: South Shields"], {}),
        ([REPLY], {"samples": 2}),
        ([REPLY], {"retriever": RunnableLambda(lambda _: ["Scott"])}),
    ],
)
def test_several_requests_make_one_example(selector, replies, options):
    example = (
        create_icat_chain(scripted(*replies), selector, **options).invoke(QUESTION).to_example()
    )
    assert example["reasoning"].startswith(REASONING)
    assert example["reasoning"].count("[Question 1]") == 1
    assert (example["question"], example["answer"]) == (QUESTION, "South Shields")


def test_the_example_has_the_keys_that_the_pool_compares():
    options = {"input_keys": ["topic", "ticket"]}
    given = {"question": QUESTION, "topic": "films"}
    chain = create_icat_chain(scripted(), FTDExampleSelector.from_examples([], **options))
    example = chain.invoke(given).to_example()
    assert (example["topic"], example["ticket"]) == ("films", QUESTION)
    assert shown_again(example, given, **options)[1] == REPLY


def test_a_question_with_an_image_is_no_example(selector):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    result = create_icat_chain(scripted(), selector).invoke({"question": "Who?", "photo": image})
    with pytest.raises(ValueError, match="image"):
        result.to_example()


def test_a_partial_result_is_no_example(selector):
    with pytest.raises(ValueError, match="last chunk"):
        next(create_icat_chain(scripted(), selector).stream(QUESTION)).to_example()


@pytest.mark.parametrize(
    ("pool", "template", "count"),
    [
        (BARE, None, 1),
        (BARE, "{format_instructions}\n{question}", 1),
        (BARE, "{question}", 0),
        ([*BARE, {"question": "Why?", "reasoning": "So.", "answer": "a"}], None, 0),
        ([], None, 0),
    ],
)
def test_bare_examples_under_a_request_for_reasoning_warn_once(pool, template, count):
    prompt = template and PromptTemplate.from_template(template)
    chain = create_icat_chain(scripted(), FTDExampleSelector.from_examples(pool), prompt=prompt)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chain.batch([QUESTION] * 3)
    assert sum("bootstrap_examples" in str(each.message) for each in caught) == count
