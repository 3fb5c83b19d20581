from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_icat.scoring.normalisation import (
    Number,
    answer_key,
    answer_keys,
    read_number,
    same_answer,
    split_at_numbers,
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,200", 1200),
        ("$5", 5),
        ("-$5.50", Fraction(-11, 2)),
        ("$-5", -5),
        ("−5", -5),
        ("–5", -5),
        ("+5", 5),
        (".5", Fraction(1, 2)),
        ("12.", 12),
        ("1/12", Fraction(1, 12)),
        ("2 1/2", Fraction(5, 2)),
        ("2½", Fraction(5, 2)),
        (r"-\frac{3}{4}", Fraction(-3, 4)),
        (r"2\frac{1}{2}", Fraction(5, 2)),
        ("1{,}200", 1200),
        ("1.2e3", 1200),
        ("1.2 × 10³", 1200),
        ("5e-2", Fraction(1, 20)),
        ("１２", 12),
    ],
)
def test_a_number_is_read_however_it_is_written(text, value):
    assert read_number(text).value == value


@pytest.mark.parametrize("text", ["", "1/0", "12,34", "3/4/2020", "B52", "5 or 6", "10²", "1.2.3"])
def test_other_text_is_not_a_number(text):
    assert read_number(text) is None


def test_a_number_keeps_its_decimals_and_its_percent_sign():
    assert read_number("34.50 percent") == Number(Fraction(69, 2), 2, True)


def test_a_text_splits_at_its_numbers():
    numbers, gaps = split_at_numbers("From Rs.500 to 1,200")
    assert [number.value for number in numbers] == [500, 1200]
    assert gaps == ["from rs.", " to ", ""]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("$1,200.00", "1200"),
        ("0.5", "1/2"),
        ("The U.S.", "us"),
        ("Saint-Exupéry", "saint exupery"),
        ("McDonald’s", "McDonalds"),
        ("1990–95", "1990-95"),
        ("x-1", "x - 1"),
        ("x != 1", "x ≠ 1"),
        ("x²", "x^2"),
        ("T-shirt", "t shirt"),
        ("**Paris**.", "Paris"),
        ("(B)", "B"),
        ("a red car", "red car"),
        (
            "SELECT COUNT(*) FROM t WHERE a='x';",
            '```sql\nselect count( * ) from t where a = "x"\n```',
        ),
    ],
)
def test_equal_answers_share_a_key(a, b):
    assert answer_key(a) == answer_key(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("5", "-5"),
        ("5", "5%"),
        ("1.5 km", "15 km"),
        (".5 km", "5 km"),
        ("10²", "102"),
        ("C++", "C"),
        ("vitamin A", "vitamin"),
        ("x < 5", "x > 5"),
        ("x = 5", "x ≠ 5"),
        ("कि", "का"),
        ("?", "!"),
        ("$5", "€5"),
        ("£5 million", "€5 million"),
        ("x != 1", "x = 1"),
        ("a + b", "a - b"),
        ("a * b", "a / b"),
        ("a && b", "a || b"),
        ("(a + b) * c", "a + b * c"),
        ("[0, 1)", "(0, 1]"),
        ("!done", "done"),
        ("5!", "5"),
        ("A-", "A"),
        ("A, B", "B"),
        ("SELECT a, b FROM t", "SELECT b FROM t"),
        ("SELECT * FROM t", "SELECT FROM t"),
        ("name = 'Bob'", "name = 'bob'"),
        ("ls -R", "ls -r"),
        ("ls -l", "ls l"),
        ("cp x .", "cp x .."),
        ("echo $1", "echo 1"),
    ],
)
def test_different_answers_do_not(a, b):
    assert answer_key(a) != answer_key(b)
    assert not same_answer(a, b)


def test_a_bare_number_is_in_the_only_currency_that_is_named():
    assert len(set(answer_keys(["€5", "5", "5 €", "€5.00"]))) == 1
    assert len(set(answer_keys(["€5", "£5", "5"]))) == 3


@given(st.decimals(-(10**12), 10**12, places=2))
def test_commas_and_a_currency_never_change_a_number(amount):
    assert read_number(f"${amount:,}").value == Fraction(amount)
