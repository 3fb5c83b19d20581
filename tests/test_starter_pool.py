"""The starter pool is what a model imitates by default, so its sums and its format must hold."""

import ast
import operator
import re
from fractions import Fraction

import pytest

from langchain_icat.datasets import load_examples
from langchain_icat.examples.reply_format import render_reasoning, render_reply
from langchain_icat.parsing import DecompositionOutputParser

KINDS = {"multi-hop", "comparison", "yes-no", "arithmetic", "table"}
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
EQUATION = re.compile(r"(-?[\d(][\d.()+*/ -]*) = (-?\d+(?:\.\d+)?)")


@pytest.fixture(scope="module")
def pool():
    return load_examples("starter")


def evaluate(node):
    match node:
        case ast.Constant(value=number):
            return Fraction(str(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right):
            return OPERATORS[type(op)](evaluate(left), evaluate(right))
    raise ValueError(f"not arithmetic: {ast.unparse(node)}")


def checked_results(reasoning):
    """Return each equation's result, having checked that every "=" is in a true equation."""
    equations = EQUATION.findall(reasoning)
    assert len(equations) == reasoning.count("="), f"unchecked equals sign in {reasoning!r}"
    for expression, result in equations:
        value = evaluate(ast.parse(expression, mode="eval").body)
        assert value == Fraction(result), f"wrong equation: {expression} is {value}, not {result}"
    return [Fraction(result) for _, result in equations]


def test_checker_reads_equations_inside_sentences():
    reasoning = "It is (150 - 120) / 120 = 0.25.\nThen 0.1 + 0.2 = 0.3 kg, and -28 / 4 = -7."
    assert checked_results(reasoning) == [Fraction(1, 4), Fraction(3, 10), -7]


@pytest.mark.parametrize(
    ("reasoning", "complaint"),
    [
        ("That is 4 * 6 = 25.", "wrong equation"),
        ("1 + 1 = 2, so 1 / 3 = 0.333.", "wrong equation"),
        ("So x = 8.", "unchecked equals sign"),
        ("It costs 4 * 6 = $24.", "unchecked equals sign"),
    ],
)
def test_checker_rejects(reasoning, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checked_results(reasoning)


def test_every_equation_is_exact_and_a_numeric_answer_is_the_last_result(pool):
    for example in pool:
        results = checked_results(example["reasoning"])
        if example["kind"] == "arithmetic":
            assert results, example["question"]
        if results and example["kind"] not in {"comparison", "yes-no"}:
            assert Fraction(example["answer"].removesuffix("%")) == results[-1], example["question"]


def test_every_example_round_trips_through_the_parser(pool):
    parser = DecompositionOutputParser()
    for example in pool:
        parsed = parser.parse(render_reply(example["reasoning"], example["answer"]))
        assert parsed.answer == example["answer"]
        assert render_reasoning(parsed.steps, parsed.rationale) == example["reasoning"]


def test_examples_are_flat_strings_and_only_tables_have_context(pool):
    for example in pool:
        keys = {"question", "reasoning", "answer", "source", "kind"}
        if example["kind"] == "table":
            keys.add("context")
        assert set(example) == keys
        assert all(isinstance(value, str) and value for value in example.values())
        assert example["source"] == "starter"


def test_questions_are_unique(pool):
    assert len({example["question"].casefold() for example in pool}) == len(pool)


def test_every_kind_is_present(pool):
    assert {example["kind"] for example in pool} == KINDS


def test_yes_no_answers_are_balanced(pool):
    answers = [example["answer"] for example in pool if example["kind"] == "yes-no"]
    assert answers.count("yes") == answers.count("no") == len(answers) / 2
