import pytest

from langchain_icat import create_icat_chain
from tests.stand_ins.scripted import QUESTION, scripted


@pytest.mark.parametrize("odd, usual", [("$5", "€5"), ("x != 1", "x = 1"), ("a - b", "a + b")])
def test_answers_that_differ_by_a_sign_are_different_votes(selector, odd, usual):
    model = scripted(*(f"[Final Answer]: {answer}" for answer in (odd, usual, usual)))
    result = create_icat_chain(model, selector, samples=3).invoke(QUESTION)
    assert (result.answer, result.agreement) == (usual, 2 / 3)
