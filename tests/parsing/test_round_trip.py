"""What the chain shows, it can read back: a copy of an example's turn gives its answer."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.example_selectors import BaseExampleSelector

from langchain_icat import create_icat_chain
from langchain_icat.examples.reply_format import render_reply, without_final_answer
from langchain_icat.parsing import DecompositionOutputParser
from tests.parsing.test_properties import PIECES, results
from tests.parsing.test_properties import render as render_result
from tests.stand_ins.scripted import scripted

AWKWARD = [
    *("\n    ", "\t", "\r", "*", "_", "?", "`", "$", ";", "````", "```sql\n", "\n```", "\n---"),
    *("SELECT *", "Paris", "yes", "It is late.", "\nNote: ", "\n\nQuestion: ", "\nUser: ", "..."),
    *("<|im_end|>", "<channel|>", "assistantfinal", "analysisWe", "the answer", "Hope this helps"),
    *(
        "\n[Final Answer]: ",
        "\n**[Final Answer]:** ",
        "[Rationale]:\n```\n",
        "\nWait, that is wrong",
    ),
]
texts = st.lists(st.sampled_from(PIECES + AWKWARD) | st.text(max_size=2), max_size=10).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None)


class OneExample(BaseExampleSelector):
    def __init__(self, example):
        self.example = example

    def add_example(self, example):
        self.example = example

    def select_examples(self, input_variables):
        return [self.example]


@settings(seeded, max_examples=400)
@example("Done.</s>\r", "", 1)
@given(texts, texts, st.integers(1, 9))
def test_through_the_parser(reasoning, answer, size):
    reply, parser = render_reply(reasoning, answer), DecompositionOutputParser()
    chunks = (reply[start : start + size] for start in range(0, len(reply), size))
    assert parser.invoke(reply).answer == answer
    assert list(parser.transform(chunks))[-1].answer == answer


@settings(seeded, max_examples=40)
@given(texts, texts.filter(str.strip))
@example("", "  Paris.\n")
@example("", "```sql\nSELECT *\n\n  FROM t_1 WHERE id = ?\n```")
def test_through_the_chain(reasoning, answer):
    def copy(messages):
        return next(message.text for message in messages if message.type == "ai")

    selector = OneExample({"question": "Why?", "reasoning": reasoning, "answer": answer})
    chain = create_icat_chain(scripted(copy, copy), selector)
    for result in (chain.invoke("How?"), list(chain.stream("How?"))[-1]):
        assert (result.answer, result.used_follow_up) == (answer, False)


@pytest.mark.parametrize(
    "answer", ["19", "U.S.", "It is late.", "SELECT *\nFROM t\nWHERE id = ?", '{\n "a": 1\n}']
)
def test_an_ordinary_answer_is_shown_without_a_fence(answer):
    assert render_reply("Easy.", answer) == f"Easy.\n[Final Answer]: {answer}"


@settings(seeded, max_examples=50)
@given(results, st.sampled_from(["", "<think>[Final Answer]: 7</think>\n"]))
def test_a_reply_used_as_reasoning_renders_as_it_was(result, thought):
    reply = render_result(result)
    assert render_reply(without_final_answer(thought + reply), result.answer) == reply


@pytest.mark.parametrize("ending", ["", "\n**Final answer:** 4", "\n\n### Final Answer\n4\n"])
def test_reasoning_loses_only_a_final_line(ending):
    reasoning = "Final answer: add them.\n2 + 2 = 4, so the answer is 4."
    assert without_final_answer(reasoning + ending) == reasoning
