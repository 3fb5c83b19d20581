"""One test for each scoring trap."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_icat.datasets import EvaluationQuestion, load_questions
from langchain_icat.scoring.verdicts import score
from tests.shared_files import shared_path

CITIES = ("Paris", "London", "Rome")


def scores(answer, gold, question="?", **fields):
    return score(answer, EvaluationQuestion(question, gold, **fields))


def accepted(gold, *answers, **fields):
    """Return those of the answers that count as right."""
    return [answer for answer in answers if scores(answer, gold, **fields).correct]


def check(gold, right=(), wrong=(), **fields):
    assert accepted(gold, *right, *wrong, **fields) == list(right)


def test_exact_match_ignores_case_articles_accents_and_punctuation():
    assert scores("the  SAINT-EXUPERY.", "Saint-Exupéry") == (True, True, True, 1.0)


def test_a_longer_answer_covers_but_is_not_exact():
    # Two of its five words are the reference's two: 2 · 2 / (5 + 2).
    assert scores("It was in South Shields", "South Shields") == (False, False, True, 4 / 7)


def test_f1_counts_a_repeated_word_once():
    assert scores("new new new", "New York").f1 == 2 / 5


def test_each_score_takes_the_best_alias():
    assert scores("UK", "United Kingdom", aliases=("Britain", "U.K.")) == (True, True, True, 1.0)
    assert scores("Great Britain", "United Kingdom", aliases=("Britain",)).f1 == 2 / 3


def test_an_empty_answer_scores_nothing():
    assert scores("", "The") == (False, False, False, 0.0)


def test_no_is_not_covered_by_not_known():
    assert scores("not known", "no") == (False, False, False, 0.0)


def test_no_is_not_covered_by_no_idea():
    for answer in ("No idea", "There is no way to tell", "No one knows", "No. 5"):
        assert scores(answer, "no", source="2wikimultihopqa")[:3] == (False, False, False)


def test_1_is_not_covered_by_10():
    for answer in ("10", "21", "1.5", "1,000", "1/2", "-1", "0.1", ".1"):
        assert scores(answer, "1")[:3] == (False, False, False)


def test_a_name_is_not_covered_by_part_of_a_word():
    check("Iran", wrong=["Tirana", "Iranian"], source="musique")


def test_covering_words_must_stand_together_in_order():
    check("New York", wrong=["York, New", "new to York"], source="musique")


def test_a_possessive_covers_the_name():
    check("Ridley Scott", right=["Ridley Scott's"], source="musique")


def test_vitamin_a_is_not_covered_by_vitamin_c():
    check("Vitamin A", right=["vitamin A"], wrong=["vitamin C"], source="musique")


def test_cover_works_without_spaces_between_words():
    check("北京", right=["是北京市"], wrong=["南京"], source="musique")


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("spam", "not spam"),
        ("是", "不是"),
        ("SELECT name FROM users", "SELECT name FROM users LIMIT 0"),
        ("x = 1", "x != 1"),
        ("x = 1", "x >= 1"),
        ("card_arrival", "card_arrival or lost_card"),
        ("$5", "€5"),
        ("$5", "5 cents"),
        ("5", "x >= 5"),
        ("02134", "2134"),
        ("ok 👍", "ok 👎"),
        ("SELECT a, b FROM t", "SELECT a b FROM t"),
        ('{"a": 1}', '{"a": "1"}'),
        ("€5", "5 dollars"),
        ("5", "5k"),
        ("users.name", "users name"),
        ("DROP TABLE a CASCADE", "DROP TABLE CASCADE"),
    ],
)
def test_holding_the_gold_answer_is_not_giving_it(gold, answer):
    check(gold, right=[gold], wrong=[answer])


def test_json_is_compared_as_data():
    check('{"a": 1, "b": [2.0, 3]}', right=['{"b":[2,3],"a":1}'], wrong=['{"a": 1, "b": [3, 2]}'])


def test_a_denied_choice_is_not_picked():
    check(
        "spam", right=["It is spam"], wrong=["It isn't spam", "non-spam"], choices=("spam", "ham")
    )
    check("是", wrong=["不是"], choices=("是", "否"))


def test_thousands_commas():
    check("1200", right=["1,200", "1,200.00"], wrong=["1,2000", "1.200", "200"])
    check("1,200", right=["1200"])


def test_a_currency_sign():
    check("5", right=["$5", "$ 5.00", "5 dollars", "Rs.5"], wrong=["$50", "$0.5"])


def test_a_fraction():
    right = ["2/24", "0.0833", "0.083", r"\frac{1}{12}", "8.33%"]
    check("1/12", right=right, wrong=["1", "12", "1/13", "0.084", "0.1"])


def test_34_percent_is_0_34461():
    check("0.34461", right=["34%", "34.5%", "34.46 percent"], wrong=["35%", "34.4%", "3.4%"])
    check("34%", right=["0.34461", "0.34", "34"], wrong=["0.35", "3.4"])


def test_0_34_percent_is_not_0_34461():
    check("0.34461", wrong=["0.34%", "0.34461%"])
    check("34%", wrong=["0.34%"], value=0.34461)


def test_a_percentage_may_lack_its_sign_in_the_gold_answer():
    check("25", right=["25%"])
    check("0.5", right=["0.5%"], question="By what percentage did it grow?")


def test_the_executed_value_decides_what_rounds_to_the_answer():
    right = ["34%", "34.5%", "34.46", "0.345", "0.3446078"]
    check("34%", right=right, wrong=["33.6%", "34.4%", "0.338"], value=0.34461)
    check("2.5", wrong=["2.54"], value=2.5)


def test_the_executed_value_may_be_in_percent():
    check("56.75%", right=["56.76%", "56.75%", "0.5676"], wrong=["5676%"], value=56.75676)


def test_rounding():
    check("3.14159", right=["3.14", "3.1", "3.1416"], wrong=["3.15", "3.141", "3"])
    check("3.33", right=["3.3333", "10/3"], wrong=["3.34"])


def test_a_whole_number_is_exact():
    check("150", right=["150.0"], wrong=["150.3", "149.99", "151"])
    check("1000000", wrong=["1000001"])


def test_one_digit_is_too_coarse_for_a_share():
    check("1/3", right=["0.33"], wrong=["0.3", "0"])


def test_the_sign_counts():
    check("5", wrong=["-5", "–5", "minus 5"])
    check("-5", right=["−5", "-$5", "negative 5"], wrong=["5"])


def test_a_decrease_is_negative():
    check("-3.2%", right=["a decrease of 3.2%"], wrong=["an increase of 3.2%"])


def test_millions():
    check("1200000", right=["$1.2 million"], wrong=["1.2 billion", "1.2"])
    check("$1.2 million", right=["1,200,000", "1.2"], wrong=["1.2 billion", "1,300,000"])
    check("5", wrong=["5 million"])


def test_a_question_in_millions_takes_an_answer_in_millions():
    check("13.4", right=["$13.4 million"], question="What was the gain, in millions?")


def test_a_gold_answer_with_a_unit():
    check("12 km", right=["12", "12.0 km", "about 12 km"], wrong=["12 miles", "120 km"])
    check("4 July", wrong=["4", "4 June"])


def test_numbers_in_words():
    check("21", right=["twenty-one"], wrong=["twenty", "one"])
    check("105", right=["one hundred and five apples"])
    check("1", right=["one"], wrong=["no one", "one third", "one hundred", "one thousand"])
    check("three", right=["3"], wrong=["4"])


def test_a_calculation_counts_by_its_result():
    check("12", right=["3 * 4 = 12", "12 = 3 × 4", "12 (3 boxes of 4)"], wrong=["12 - 5 = 7"])


def test_an_unfinished_calculation_is_no_answer():
    check("2", wrong=["2 + 3", "√2", "2π", "2^3", "2e3"], question="What is 3 more?")


def test_several_numbers_are_no_answer():
    hedges = ["5 or 6", "5, 6", "5 to 6", "5-6", "5 (or 6)", "x = 6 or x = 5", "5 cats or 6 cats"]
    check("5", wrong=hedges, question="There were 6 cats. How many are there now?")


def test_one_number_in_two_forms_is_one_answer():
    check("1/4", right=["0.25, or 25%", "25% (1/4)"])


def test_a_sentence_may_repeat_numbers_of_the_question():
    question = "She had 43 files and deleted 10. How many were left?"
    answer = "After deleting 10 files, she had 33 files"
    assert [gold for gold in ("33", "10") if accepted(gold, answer, question=question)] == ["33"]
    check("33", wrong=["After deleting 11 files, she had 33 files"], question=question)


def test_a_denied_number_is_no_answer():
    check("12", right=["12, not 10"], wrong=["not 12", "more than 12", "10, not 12"])


def test_a_date_gives_its_year():
    check("1990", right=["March 5, 1990", "5 March 1990"], wrong=["March 5, 1991"])


def test_multi_hop_sets_are_scored_by_cover_em_as_in_the_paper():
    check("1990", right=["1990 to 1995"], source="musique")
    check("three", wrong=["3"], source="musique")


def test_a_choice_by_letter():
    right = ["B", "b", "(B)", "B.", "Option B", "B) London", "The answer is (b)", "B is correct"]
    check("London", right=right, wrong=["A", "(C)", "D"], choices=CITIES)


def test_a_choice_by_text():
    right = ["london", "It is London", "London (B)", "London, not Paris"]
    check("London", right=right, wrong=["Paris", "not London", "Berlin"], choices=CITIES)


def test_the_gold_answer_may_be_a_letter():
    check("B", right=["London", "(B)"], wrong=["Paris", "A"], choices=CITIES)


def test_choices_may_carry_their_own_letters():
    check("B", right=["London", "B"], wrong=["Paris"], choices=("A) Paris", "B) London"))


def test_choices_may_be_in_the_question_alone():
    check("A", right=["(A) 21", "a"], wrong=["(B) a half", "A or B"])


def test_the_article_a_is_not_the_first_choice():
    check("Paris", wrong=["A city in Italy"], choices=CITIES)


def test_an_initial_is_not_a_letter():
    check("A. Smith", right=["A. Smith", "B"], wrong=["A"], choices=("B. Jones", "A. Smith"))


def test_naming_two_choices_picks_none():
    hedges = ["Paris or London", "A or B", "(A) or (B)", "A, B", "(A) London"]
    check("Paris", wrong=hedges, choices=CITIES)


def test_a_choice_inside_a_longer_one_is_not_picked():
    choices = ("enough money", "not enough money")
    check("enough money", wrong=["She has not enough money"], choices=choices)
    check("not enough money", right=["She has not enough money"], choices=choices)


def test_choices_that_differ_only_by_signs():
    check("4^5", right=["4^5", "A"], wrong=["4!*5!", "B"], choices=("4^5", "4!*5!"))
    check("5!", right=["5!"], wrong=["5"], choices=("5", "5!"))


def test_a_numeric_choice():
    check("22 cm", right=["22", "22.0"], wrong=["2"], choices=("2 cm", "22 cm"))
    check("1200", right=["$1,200 in all"], wrong=["1200 or 120"], choices=("120", "1200"))


def test_yes():
    right = ["Yes.", "True", "Yes, both are", "Both are French, so yes"]
    check("yes", right=right, wrong=["no", "yesterday", "No, but yes for one"])


def test_no():
    right = ["No.", "False", "No, he is not", "No they are not", "They differ, so no"]
    check("no", right=right, wrong=["yes", "Norway", "Yes, no doubt"])


def test_yes_and_no_is_neither():
    for gold in ("yes", "no"):
        check(gold, wrong=["yes and no", "yes/no", "no or yes", "Yes, no"])


def test_yes_or_no_among_choices():
    check("no", right=["(B) no", "No, she has not"], wrong=["A", "no idea"], choices=("yes", "no"))


@given(st.text(min_size=1), st.text())
def test_the_gold_answer_is_right_and_the_scores_are_consistent(gold, answer):
    assert scores(gold, gold) == (True, True, True, 1.0)
    other = scores(answer, gold)
    assert 0 <= other.f1 <= 1
    assert other.exact_match <= other.cover_em


@given(st.integers(-(10**9), 10**9), st.integers(1, 20))
def test_a_whole_number_matches_itself_in_any_dress_and_no_neighbour(number, step):
    forms = ["{}", "{:,}", "${:,}.00", "{} apples", "x = {}."]
    right, wrong = ([form.format(n) for form in forms] for n in (number, number + step))
    check(str(number), right=right, wrong=wrong)


@pytest.mark.parametrize("file", ["aqua/dev.json", "aqua/test.json", "tabmwp/problems_dev1k.json"])
def test_only_the_right_choice_of_a_public_question_is_accepted(file):
    for gold in load_questions(shared_path(f"data/{file}")):
        for letter, choice in zip("ABCDE", gold.choices, strict=False):
            for answer in (choice, f"({letter})", f"({letter}) {choice}"):
                assert score(answer, gold).correct == (choice == gold.answer), (answer, gold)


def test_finqa_accepts_both_its_displayed_and_its_executed_answers():
    for gold in load_questions(shared_path("data/finqa/dev_200.json")):
        assert score(gold.answer, gold).correct
        assert gold.value is None or score(str(gold.value), gold).correct, gold.value
