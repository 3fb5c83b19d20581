"""What holds for any reply, and that a copy of an example's turn gives its answer."""

from itertools import pairwise
from random import Random

import pytest
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.exceptions import OutputParserException

from langchain_icat import create_icat_chain
from langchain_icat.examples.reply_format import (
    render_reasoning,
    render_reply,
    without_final_answer,
)
from langchain_icat.parsing.output_parser import ReplyStream, parse_reply
from langchain_icat.records import Decomposition, Step
from tests.stand_ins.scripted import scripted

VALUES = ["3.5", "-4", "1,200", "1/12", "U.S.", "$5", "12%", "{x}", "\\frac{1}{2}", "東京", "Paris"]
MARKERS = ["the answer is", "Answer:", "Q1.", "Step 1.", "####", "\\boxed{7}", "Step 2:", "Why?"]
PIECES = [
    *VALUES,
    *MARKERS,
    *("[Question 1]:", "[Answer 1]:", "[Rationale]:", "[Final Answer]:", "A:", "Final answer:"),
    *("<think>", "</think>", "<answer>", "</answer>", "\\boxed{", "```", "**", "- ", "</s>"),
    *('{"answer":', '"7"', "{", "}", "]", "So", "=", ":", ".", "\\n", "It is", "yes", "..."),
    *(" ", " ", " ", "\n", "\n", "\n", "\n\n", "\r\n", "\n    ", "\t", "\r", "\u2028", "*", "_"),
    *("?", "`", "$", ";", "````", "```sql\n", "\n```", "\n---", "\n#", "SELECT *", "It is late."),
    *("\nNote: ", "\n\nQuestion: ", "\nUser: ", "<|im_end|>", "<eos>", "<|begin_of_box|>"),
    *("assistantfinal", "analysisWe", "the answer", "Hope this helps", "\n[Final Answer]: "),
    *("\n**[Final Answer]:** ", "[Rationale]:\n```\n", "\nWait, that is wrong"),
]


@pytest.fixture
def random():
    return Random(0)


def any_text(random):
    return "".join(random.choices(PIECES, k=random.randint(0, 8)))


def any_result(random):
    def line(words=VALUES + MARKERS):
        return " ".join(random.choices(words, k=random.randint(1, 4)))

    steps = [Step(question=line(), answer=random.choice([None, line()])) for _ in range(3)]
    rationale = "\n".join(line() for _ in range(random.randint(0, 4)))
    return Decomposition(
        steps=steps[random.randint(0, 3) :], rationale=rationale, answer=line(VALUES)
    )


def render(result):
    return render_reply(render_reasoning(result.steps, result.rationale), result.answer)


class OneExample(BaseExampleSelector):
    def __init__(self, example):
        self.example = example

    def add_example(self, example):
        self.example = example

    def select_examples(self, input_variables):
        return [self.example]


def test_any_answer_reads_back_character_for_character(random):
    for _ in range(2_000):
        answer = any_text(random)
        reply = render_reply(any_text(random), answer)
        assert parse_reply(reply).answer == answer, reply


@pytest.mark.parametrize(
    "answer", ["  Paris.\n", "```sql\nSELECT *\n\n  FROM t\n```", "Yes\n\nBut </think> only<eos>"]
)
def test_a_model_that_copies_an_example_gives_its_answer_through_the_chain(answer):
    def copy(messages):
        return next(message.text for message in messages if message.type == "ai")

    selector = OneExample({"question": "Why?", "reasoning": "Easy.", "answer": answer})
    chain = create_icat_chain(scripted(copy, copy), selector)
    for result in (chain.invoke("How?"), list(chain.stream("How?"))[-1]):
        assert (result.answer, result.used_follow_up) == (answer, False)


def test_steps_and_rationale_read_back_even_if_the_model_runs_on(random):
    for _ in range(200):
        result, invented = any_result(random), any_result(random)
        assert parse_reply(render(result)) == result
        assert parse_reply(f"{render(result)}\n\nQuestion: Why?\n{render(invented)}") == result


def test_any_split_into_chunks_ends_as_the_whole_reply_does(random):
    def outcome(read, *arguments):
        try:
            return read(*arguments)
        except OutputParserException as error:
            return type(error), error.llm_output

    for _ in range(300):
        text, stream = any_text(random) + any_text(random), ReplyStream()
        for start, end in pairwise([0, *sorted(random.choices(range(60), k=5)), None]):
            stream.feed(text[start:end])
        assert outcome(parse_reply, stream.message()) == outcome(parse_reply, text)


@pytest.mark.parametrize(
    "answer", ["19", "U.S.", "It is late.", "SELECT *\nFROM t\nWHERE id = ?", '{\n "a": 1\n}']
)
def test_an_ordinary_answer_is_shown_without_a_fence(answer):
    assert render_reply("Easy.", answer) == f"Easy.\n[Final Answer]: {answer}"


@pytest.mark.parametrize(
    "ending", ["", "\n[Final Answer]: 4", "\n**Final answer:** 4", "\n\n### Final Answer\n4\n"]
)
def test_reasoning_loses_only_a_final_line(ending):
    reasoning = "Final answer: add them.\n2 + 2 = 4, so the answer is 4."
    assert without_final_answer(reasoning + ending) == reasoning


def test_reasoning_loses_the_thoughts_before_it():
    assert (
        without_final_answer("<think>[Final Answer]: 7</think>Easy.\n[Final Answer]: 4") == "Easy."
    )
