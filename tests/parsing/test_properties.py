"""What holds for any reply."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.exceptions import OutputParserException

from langchain_icat.examples.reply_format import render_reasoning, render_reply
from langchain_icat.parsing import DecompositionOutputParser
from langchain_icat.parsing.whole_reply import parse_reply, read_reply
from langchain_icat.records import Decomposition, Step

quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)

VALUES = ["3.5", "-4", "1,200", "1/12", "U.S.", "D.C.", "$5", "12%", "{x}", "\\frac{1}{2}", "東京"]
MARKERS = ["the answer is", "Answer:", "Q1.", "Question:", "####", "\\boxed{7}", "Step 2:", "Why?"]
PIECES = [
    *VALUES,
    *MARKERS,
    *("[Question 1]:", "[Answer 1]:", "[Question 2]:", "[Rationale]:", "[Final Answer]:", "A:"),
    *("<think>", "</think>", "<answer>", "</answer>", "\\boxed{", "```", "**", "- ", "</s>"),
    *('{"answer":', '[{"question":', '"7"', "{", "}", "]", "Wait.", "So", "=", ":", ".", "\\n"),
    *("Final answer:", "It is", " ", " ", " ", "\n", "\n", "\n", "\n\n", "\r\n"),
]

words = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=6)
values = st.lists(words | st.sampled_from(VALUES), min_size=1, max_size=4).map(" ".join)
lines = st.lists(words | st.sampled_from(VALUES + MARKERS), min_size=1, max_size=5).map(" ".join)
results = st.builds(
    Decomposition,
    steps=st.lists(st.builds(Step, question=lines, answer=st.none() | lines), max_size=3),
    rationale=st.lists(lines, max_size=4).map("\n".join),
    answer=values,
)
any_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


def render(result):
    return render_reply(render_reasoning(result.steps, result.rationale), result.answer)


def outcome(read):
    try:
        return read()
    except OutputParserException as error:
        return type(error), error.llm_output


@quick
@given(results)
def test_rendering_and_parsing_round_trip(result):
    assert parse_reply(render(result)) == result


@quick
@given(results, results)
def test_running_on_changes_nothing(result, invented):
    assert parse_reply(f"{render(result)}\n\nQuestion: Why?\n{render(invented)}") == result


@quick
@given(any_text | results.map(render), st.lists(st.integers(0, 200)))
def test_any_split_into_chunks_ends_in_the_same_result(text, cuts):
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    streamed = outcome(lambda: list(DecompositionOutputParser().transform(iter(chunks)))[-1])
    assert streamed == outcome(lambda: parse_reply(text))


@quick
@given(any_text | st.text())
def test_any_text_gives_an_answer_or_a_parser_error(text):
    lenient = read_reply(text)
    strict = outcome(lambda: parse_reply(text))
    if lenient.answer:
        assert strict == lenient
    else:
        assert strict[1] == text
