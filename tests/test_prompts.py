import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    MessagesPlaceholder,
    PromptTemplate,
)

from langchain_icat import (
    DecompositionOutputParser,
    ExamplePromptTemplate,
    FTDExampleSelector,
    create_few_shot_prompt,
)
from tests.stand_ins.scripted import QUESTION, scripted

BRACES = [r"\frac{3}{4}", '{"a": {"b": 1}}', "{question}", "{{x}}", "{2, 4}", "}{", "{% if %}"]
EXAMPLES = [{"question": f"What is {text}?", "answer": text} for text in BRACES]


def few_shot(example_prompt, **options):
    selector = FTDExampleSelector.from_examples(EXAMPLES, k=len(EXAMPLES), **options)
    return FewShotPromptTemplate(
        example_selector=selector, example_prompt=example_prompt, suffix="{tone}: {question}"
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: few_shot(ExamplePromptTemplate.from_template("{question} {answer}")),
        lambda: few_shot(PromptTemplate.from_template("{question} {answer}"), escape_braces=True),
    ],
)
async def test_braces_reach_a_text_prompt_unchanged(make):
    prompt, variables = make(), {"question": "Is {this} so?", "tone": "Briefly"}
    text = prompt.invoke(variables).to_string()
    assert sorted(text.split("\n\n")) == sorted(
        ["Briefly: Is {this} so?", *(f"What is {b}? {b}" for b in BRACES)]
    )
    assert (await prompt.ainvoke(variables)).to_string() == text


@given(st.text(alphabet="{}%#'\\ a\r", min_size=1))
def test_any_text_survives_either_template_format(text):
    for form, field in [("f-string", "{a}"), ("jinja2", "{{ a }}")]:
        prompt = FewShotPromptTemplate(
            examples=[{"a": text}],
            example_prompt=ExamplePromptTemplate.from_template(field, template_format=form),
            suffix="end",
            input_variables=[],
            template_format=form,
        )
        assert prompt.format() == f"{text}\n\nend"


def test_a_chat_prompt_with_a_history():
    shots = FewShotChatMessagePromptTemplate(
        example_selector=FTDExampleSelector.from_examples(EXAMPLES, k=1),
        example_prompt=ChatPromptTemplate([("human", "{question}"), ("ai", "{answer}")]),
    )
    prompt = ChatPromptTemplate([shots, MessagesPlaceholder("history"), ("human", "{input}")])
    history = [HumanMessage("Hello"), AIMessage("Hi")]
    messages = prompt.invoke({"input": r"What is \frac{1}{4}?", "history": history}).to_messages()
    assert [m.content for m in messages[:3]] == [r"What is \frac{3}{4}?", r"\frac{3}{4}", "Hello"]


@pytest.mark.parametrize("escape", [False, True])
def test_the_ready_prompt_keeps_braces(escape):
    selector = FTDExampleSelector.from_examples(EXAMPLES, k=10, escape_braces=escape)
    text = create_few_shot_prompt(selector).format(question="{q}", context="{c}")
    assert all(f"Question: What is {b}?\n[Final Answer]: {b}\n" in text for b in BRACES)
    assert text.endswith("Context:\n{c}\n\nQuestion: {q}\n")


async def test_the_ready_prompt_puts_the_nearest_last_and_feeds_a_chain(selector):
    prompt = create_few_shot_prompt(selector)
    assert isinstance(prompt, FewShotPromptTemplate)
    assert prompt.input_variables == ["question"]
    text = (await prompt.ainvoke({"question": QUESTION})).to_string()
    places = [text.index(e["question"]) for e in selector.select_examples({"question": QUESTION})]
    assert places == sorted(places, reverse=True)
    chain = prompt | scripted() | DecompositionOutputParser()
    assert chain.invoke(QUESTION).answer == "South Shields"


def test_the_ready_prompt_takes_partial_variables(selector):
    prompt = create_few_shot_prompt(selector).partial(context="a | b")
    assert prompt.invoke({"question": "Which?"}).to_string().endswith("a | b\n\nQuestion: Which?\n")


@pytest.mark.parametrize("choices", [["a", "b"], {"A": "a", "B": "b"}, "(A) a\n(B) b"])
def test_a_served_prompt_takes_what_invoke_takes(selector, choices):
    prompt = create_few_shot_prompt(selector)
    served = prompt.get_input_schema().model_validate({"question": "q", "choices": choices})
    assert prompt.invoke(dict(served)).to_string().endswith("q\nChoices:\n(A) a\n(B) b\n")
    assert {"type": "array", "items": {}} in (
        prompt.get_input_jsonschema()["properties"]["choices"]["anyOf"]
    )


def test_the_ready_prompt_shows_other_variables_and_refuses_an_image(selector):
    prompt = create_few_shot_prompt(selector)
    text = prompt.format(question="Which?", table="a | 3", history=[("system", "Be brief.")])
    assert text.endswith("Be brief.\n\nContext:\ntable: a | 3\n\nQuestion: Which?\n")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    with pytest.raises(ValueError, match="text prompt cannot hold"):
        prompt.format(question=[HumanMessage([image, "Which?"])])


@pytest.mark.parametrize(
    "example_prompt",
    [
        ExamplePromptTemplate.from_template("{q} ") + "{a}",
        ExamplePromptTemplate.from_template("{q} ") + PromptTemplate.from_template("{a}"),
        ExamplePromptTemplate.from_template("{q} ") + ExamplePromptTemplate.from_template("{a}"),
        PromptTemplate.from_template("{q} ") + ExamplePromptTemplate.from_template("{a}"),
        "{q} " + ExamplePromptTemplate.from_template("{a}"),
        (ExamplePromptTemplate.from_template("{q}{gap}").partial(gap=" ") + "{a}"),
        ExamplePromptTemplate.from_template("{{q}} {{{a}}}", template_format="mustache"),
    ],
)
def test_an_example_prompt_that_is_a_sum_or_mustache_keeps_text(example_prompt):
    examples = [{"q": "age < 5", "a": '{"a": "&"}'}]
    prompt = FewShotPromptTemplate(examples=examples, example_prompt=example_prompt, suffix="end")
    assert prompt.format() == 'age < 5 {"a": "&"}\n\nend'
