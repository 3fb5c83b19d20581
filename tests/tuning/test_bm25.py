"""BM25 against its formula."""

from math import log

import pytest

from langchain_icat.tuning.bm25 import BM25


def test_a_score_worked_by_hand():
    # "cat" is twice in the first of three texts, which has 3 words against a mean of 2.
    expected = log(1 + 2.5 / 1.5) * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 3 / 2))
    scores = BM25(["Cat, cat, dog!", "dog bird", "fish"]).scores("CAT?")
    assert scores == pytest.approx([expected, 0, 0])


def test_a_word_that_most_texts_have_still_counts_for_them():
    assert BM25(["a b", "a c", "d e"]).scores("a").argmin() == 2


def test_scripts_without_spaces_are_read_by_character():
    assert BM25(["如何退款", "密码错误"]).scores("我的密码").argmax() == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("texts", [[], [""], ["?", "!"]])
def test_texts_without_words_score_nothing(texts):
    assert BM25(texts).scores("a ?").tolist() == [0] * len(texts)
