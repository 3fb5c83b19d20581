import pytest
from langchain_core.exceptions import OutputParserException
from llama_index.core.prompts import ChatPromptTemplate, PromptTemplate, RichPromptTemplate

from langchain_icat import Decomposition, FTDExampleSelector
from langchain_icat.llamaindex import ICATOutputParser, create_examples_mapping
from tests.agents.support import RecordingSelector
from tests.stand_ins.scripted import QUESTION, REPLY

TEMPLATE = "{examples}\n\n{context_str}\n\nQuestion: {query_str}"
PROMPTS = {
    "text": lambda **options: PromptTemplate(TEMPLATE, **options),
    "chat": lambda **options: ChatPromptTemplate.from_messages([("user", TEMPLATE)], **options),
    "rich": lambda **options: RichPromptTemplate(
        TEMPLATE.replace("{", "{{ ").replace("}", " }}"), **options
    ),
    "renamed": lambda **options: PromptTemplate(
        TEMPLATE.replace("query_str", "q"), template_var_mappings={"query_str": "q"}, **options
    ),
}


# LlamaIndex imports langchain-community if it is installed.
@pytest.mark.filterwarnings("ignore:`langchain-community` is being sunset")
@pytest.mark.parametrize("kind", PROMPTS)
def test_a_synthesis_gets_the_examples_as_they_are(llm, provider, index, kind):
    examples = [
        {"question": "Where was the director of Jaws born?", "answer": "{query_str} {{x}}"},
        {"question": "What is 3 times 4?", "answer": "12"},
    ]
    selector = RecordingSelector(FTDExampleSelector.from_examples(examples))
    prompt = PROMPTS[kind](function_mappings={"examples": create_examples_mapping(selector)})
    index.as_query_engine(llm=llm, text_qa_template=prompt).query(QUESTION)
    [request] = provider.requests
    assert request["messages"][-1]["content"].startswith(
        "question: What is 3 times 4?\nanswer: 12\n\n"
        "question: Where was the director of Jaws born?\nanswer: {query_str} {{x}}\n\n"
    )
    # The selector itself was asked, not a copy, and never with an empty question.
    assert set(selector.asked) == {QUESTION}


def test_the_questions_variable_and_the_layout_can_be_chosen(selector):
    mapping = create_examples_mapping(selector, variable="q", render=lambda e: e["answer"])
    prompt = PromptTemplate("{examples}", function_mappings={"examples": mapping})
    answers = [example["answer"] for example, _ in selector.select_with_scores(QUESTION)]
    assert prompt.format(q=QUESTION).split("\n\n") == answers[::-1]
    with pytest.raises(ValueError, match="variable="):
        prompt.format(query_str=QUESTION)


def test_the_parser_returns_the_parts_or_raises():
    parsed = ICATOutputParser().parse(REPLY)
    assert isinstance(parsed, Decomposition)
    assert (parsed.steps[0].answer, parsed.answer) == ("Ridley Scott", "South Shields")
    with pytest.raises(OutputParserException):
        ICATOutputParser().parse("No idea.")


def test_an_llm_with_the_parser_asks_for_the_format_and_gives_the_bare_answer(llm, provider, index):
    llm.output_parser = ICATOutputParser()
    assert str(index.as_query_engine(llm=llm).query(QUESTION)) == "South Shields"
    assert "[Final Answer]" in str(provider.requests[0]["messages"])
