"""One test for each scoring trap."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_icat.datasets import EvaluationQuestion, load_questions
from langchain_icat.scoring.metrics import score
from langchain_icat.scoring.normalisation import answer_keys
from tests.shared_files import shared_path

CITIES = ("Paris", "London", "Rome")


def scores(answer, gold, question="?", **fields):
    return score(answer, EvaluationQuestion(question, gold, **fields))


def check(gold, right=(), wrong=(), **fields):
    assert [a for a in (*right, *wrong) if scores(a, gold, **fields).correct] == list(right)


def pairs(table):
    return [line.strip().split("  ~  ") for line in table.strip().splitlines()]


EQUAL = r"""
    the  SAINT-EXUPERY.  ~  Saint-Exupéry
    Sao Paulo  ~  São Paulo
    The U.S.  ~  us
    McDonald’s  ~  McDonalds
    a red car  ~  red car
    **Paris**.  ~  "Paris"
    МОЙ  ~  мой
    true  ~  Yes.
    FALSE  ~  no
    $1,200.00  ~  1200
    1.2 × 10³  ~  1{,}200
    -$5.50  ~  −5.5
    5 €  ~  5
    2½  ~  2\frac{1}{2}
    .5  ~  1/2
    １２  ~  12
    12 percent  ~  12\%
    1990–95  ~  1990-95
    x != 1  ~  x≠1
    x²  ~  x^2
    {"a": 1, "b": [2.0, 3]}  ~  {"b":[2,3],"a":1}
    add({"a": 1, "b": 2})  ~  add({"b": 2, "a": 1})
    SELECT COUNT(*) FROM t WHERE a='x';  ~  ```select count( * ) from t where a = "x"```
"""
OTHER_LETTERS = """
    мои  ~  мой
    все  ~  всё
    іжа  ~  їжа
    かき  ~  かぎ
    ハン  ~  パン
    कि  ~  का
    कल  ~  काल
    ไม่  ~  ไม้
    ποτέ  ~  πότε
    má  ~  mà
    ma  ~  má
    ban  ~  bạn
    mua bán  ~  mua bàn
    schon  ~  schön
"""
DIFFERENT = """
    pêche  ~  péché
    Masse  ~  Maße
    hepatitis virus  ~  hepatitis A virus
    not spam  ~  spam
    不是  ~  是
    ok 👍  ~  ok 👎
    12%  ~  12
    -5  ~  5
    .5 km  ~  5 km
    1,5  ~  1 5
    10²  ~  102
    02134  ~  2134
    5!  ~  5
    $5  ~  €5
    $5  ~  5 cents
    C++  ~  C
    A-  ~  A
    A, B  ~  B
    x != 1  ~  x = 1
    a && b  ~  a || b
    (a + b) * c  ~  a + b * c
    [0, 1)  ~  (0, 1]
    !done  ~  done
    users.name  ~  users name
    SELECT a, b FROM t  ~  SELECT a b FROM t
    DROP TABLE a CASCADE  ~  DROP TABLE CASCADE
    name = 'Bob'  ~  name = 'bob'
    ls -R  ~  ls -r
    cp x .  ~  cp x ..
    echo $1  ~  echo 1
    {"a": 1}  ~  {"a": "1"}
"""


@pytest.mark.parametrize(("a", "b"), pairs(EQUAL))
def test_how_an_answer_is_written_does_not_count(a, b):
    assert scores(a, b) == scores(b, a) == (True, True, True, 1.0)


@pytest.mark.parametrize(("a", "b"), pairs(OTHER_LETTERS))
def test_a_mark_that_makes_another_word_counts(a, b):
    assert not any(scores(a, b)[:3] + scores(b, a)[:3])


@pytest.mark.parametrize(("a", "b"), pairs(DIFFERENT))
def test_a_sign_or_a_word_that_changes_the_meaning_counts(a, b):
    assert not any(scores(a, b)[:2] + scores(b, a)[:2])


def test_among_votes_a_bare_number_is_in_the_only_currency_that_is_named():
    assert len(set(answer_keys(["€5", "5", "5 €", "€5.00"]))) == 1
    assert len(set(answer_keys(["€5", "£5", "5"]))) == 3


def test_a_longer_answer_covers_but_is_not_exact():
    # Two of its five words are the reference's two: 2 · 2 / (5 + 2).
    assert scores("It was in South Shields", "South Shields") == (False, False, True, 4 / 7)
    assert scores("new new new", "New York").f1 == 2 / 5
    assert scores("", "The") == (False, False, False, 0.0)


def test_each_score_takes_the_best_alias():
    assert scores("UK", "United Kingdom", aliases=("Britain", "U.K.")) == (True, True, True, 1.0)
    assert scores("Great Britain", "United Kingdom", aliases=("Britain",)).f1 == 2 / 3


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("New York", ["in New York's north"], ["York, New", "new to York", "New Yorker"]),
        ("Björk", ["It was Björk"], []),
        ("北京", ["是北京市"], ["南京"]),
        ("1", ["1 to 5"], ["10", "1.5", "1,000", "1/2", "-1", ".1", "1%", "1:30", "one"]),
        ("no", ["No, he is not"], ["No idea", "not known", "There is no way to tell", "No. 5"]),
    ],
)
def test_the_multi_hop_sets_accept_an_answer_that_holds_the_whole_words(gold, right, wrong):
    check(gold, right, wrong, source="musique")


def test_a_number_may_have_a_unit_or_stand_in_a_sentence():
    right = [
        "12 apples",
        "12kg",
        "Rs.12",
        "$12/hour",
        "It is **12**.",
        "12 cm²",
        "twelve",
        "x = 12",
    ]
    check("12", right=[*right, "about 12", "3 * 4 = 12", r"$\boxed{12}$", "12 tons of CO2"])
    check("121", right=["one hundred and twenty-one"], wrong=["one hundred"])
    check("-5", right=["negative 5", "-5 °C"], wrong=["5"])


def test_a_part_of_a_version_a_date_a_time_or_a_name_is_no_number():
    check("3.11", right=["Python 3.11"], wrong=["3.11.7", "2.3.11", "3.11.x", "3.11rc1", "3.11b"])
    check("10.0", wrong=["10.0.0.1", "10.0.0", "127.10.0"])
    dates = ["March 12", "12 March 2020", "2020-03-12", "12/03/2020", "12.03.2020", "Dec 12"]
    check("12", wrong=[*dates, "12:30", "12h30", "12 pm", "B12", "F-12", "12,5"])
    check("3.1", ["Python 3.1"], ["3.10", "3.11"], question="Which version added it?")
    check("1990", right=["March 5, 1990"], wrong=["1990s", "1990 BC"])
    check("4 July", wrong=["4", "4 June"])
    check("5 pm", wrong=["5", "5 am"])


def test_a_range_a_bound_or_a_list_is_no_number():
    ranges = ["12-15", "12 to 15", "between 12 and 15", "12, 15", "twelve to fifteen", "12 ± 15"]
    bounds = ["more than 12", "at least 12", "up to 12", "under 12", "12+", "12 or more", "x >= 12"]
    wrong = [*ranges, *bounds, "12 and above", "x = 15, y = 12"]
    check("12", wrong=wrong, question="There were 15 cats. How many are there now?")


def test_a_denied_or_doubted_number_is_no_answer():
    denied = [
        "not 12",
        "It isn't 12",
        "It cannot be 12",
        "anything but 12",
        "12 is wrong",
        "不是12",
    ]
    doubted = ["maybe 12", "12 or 13", "12 (or 13)", "12?? not sure", "I doubt the answer is 12"]
    check("12", wrong=[*denied, *doubted])
    question = "How many cakes were not sold?"
    check("12", ["12 cakes were not sold"], ["not 12", "It is not exactly 12"], question=question)


def test_an_unfinished_calculation_is_no_answer():
    wrong = ["2 + 3", "√2", "sqrt(2)", "2π", "2^3", "2e3", "2x", "x + 2", "2 squared", "2 thirds"]
    check("2", wrong=[*wrong, "2 - 5 = -3", "half of 2"], question="What is 3 more?")


def test_a_magnitude_counts_unless_the_question_names_it():
    sizes = ["million", "thousand", "hundred", "dozen", "lakh", "Millionen", "(in millions)", "M"]
    check("12", wrong=["12k", "12bn", "$12m", "$12 m", "12万", *(f"12 {s}" for s in sizes)])
    check("1200000", right=["$1.2 million", "1.2M", "1200k"], wrong=["1.2 billion", "1.2"])
    check("$1.2 million", right=["1,200,000"], wrong=["1.2", "1.2 billion"])
    check("13.4", ["$13.4 million"], ["13.4 billion"], question="What was the gain, in millions?")


def test_a_percent_sign_counts_unless_the_question_asks_for_a_percentage():
    check("12", wrong=["12%", "12 percent"], question="What is left of $15 after a 20% discount?")
    check("12", right=["12%"], question="What percentage is left?")
    check("0.34461", ["34%", "34.5%", "34.46 percent"], ["35%", "34.4%", "3.4%", "0.34%"])
    check("34%", right=["0.34461", "0.34"], wrong=["0.35", "34", "0.34%"])


def test_a_number_may_be_rounded_but_a_whole_one_is_exact():
    check("3.14159", right=["3.14", "3.1", "3.1416"], wrong=["3.15", "3.141", "3"])
    check("1/3", right=["0.33", "0.333, or 33.3%", "33% (1/3)"], wrong=["0.3", "1", "3"])
    check("150", right=["150.0"], wrong=["150.3", "149.99"])


def test_the_executed_value_decides_what_rounds_to_the_answer():
    right = ["34%", "34.5%", "34.46", "0.345", "0.3446078"]
    check("34%", right, wrong=["33.6%", "34.4%", "0.338", "0.34%"], value=0.34461)
    check("56.75%", right=["56.76%", "56.75%", "0.5676"], wrong=["5676%"], value=56.75676)


def test_a_decrease_is_negative():
    check("-3.2%", right=["a decrease of 3.2%"], wrong=["an increase of 3.2%"])
    check("3.2%", wrong=["a decrease of 3.2%"])
    check("3.2%", right=["It fell by 3.2%"], question="How far did it fall?")


def test_a_unit_may_be_left_out_but_not_changed():
    check("12 km", ["12", "about 12.0 km away"], ["12 miles", "12 km/h", "12 km²", "12 square km"])
    check("5 dollars", right=["$5"], wrong=["€5", "5 cents"])


def test_a_sentence_may_repeat_numbers_of_the_question():
    question = "She had 43 files and deleted 10. How many were left?"
    answer = "After deleting 10 files, she had 33 files"
    check("33", [answer], [answer.replace("10", "11")], question=question)
    check("10", wrong=[answer], question=question)


def test_a_choice_by_its_letter_or_its_text():
    letters = ["B", "b", "(B)", "**B.**", "Option B", "B) London", "B is correct", "London (B)"]
    right = [*letters, "london", "It is London", "London, not Paris"]
    for gold in ("London", "B"):
        check(gold, right, wrong=["A", "(C)", "D", "Paris", "Berlin"], choices=CITIES)
    check("B", right=["London", "B"], wrong=["Paris"], choices=("A) Paris", "B) London"))


@pytest.mark.parametrize("choices", [(), ("Norway", "Sweden"), ("is", "are"), CITIES])
@pytest.mark.parametrize(
    "answer",
    [
        "Oslo is in Norway.\nANSWER: B",
        "A capital is a city. The answer is (b).",
        "A: unlikely.\nB: likely.\n**Final answer:** B",
        "The answer is A. No, wait. The correct answer is B because of the map.",
        "It is not Paris, so the answer is option B",
        "Paris is in France.\n\nB",
    ],
)
def test_an_explicit_final_pick_decides(answer, choices):
    check("B", right=[answer], choices=choices)
    check("A", wrong=[answer], choices=choices)


def test_a_word_in_prose_is_not_a_pick():
    check("Paris", wrong=["A city in Italy", "The answer is a city"], choices=CITIES)
    check("is", right=["is"], wrong=["Oslo is in Norway"], choices=("is", "sv"))
    check("A. Smith", right=["A. Smith", "B"], wrong=["A"], choices=("B. Jones", "A. Smith"))


def test_a_denied_choice_or_two_choices_are_no_pick():
    two = ["Paris or London", "A or B", "(A) or (B)", "A, B", "(A) London", "A) Paris\nB) London"]
    denied = ["not Paris", "It cannot be Paris", "(A) is wrong", "Not option A", "A. Wait, no: B"]
    wrong = [*two, *denied, "Answer: A or B", "A. I pick (B)", "I don't think the answer is A"]
    check("Paris", wrong=wrong, choices=CITIES)
    check("spam", ["It is spam"], ["It isn't spam", "non-spam"], choices=("spam", "ham"))
    check("是", wrong=["不是"], choices=("是", "否"))


def test_choices_that_are_nearly_alike():
    money = ("enough money", "not enough money")
    check("not enough money", right=["She has not enough money"], choices=money)
    check("5!", right=["5!"], wrong=["5"], choices=("5", "5!"))
    check("22 cm", ["22", "22.0"], ["2", "over 22 cm"], choices=("2 cm", "22 cm"))


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("true", "false"), ("True", "No")])
@pytest.mark.parametrize("has_choices", [False, True])
def test_yes_or_no_opens_or_ends_a_sentence(yes, no, has_choices):
    ayes = ["Yes.", "True", "Yes, both are", "Yes, no doubt", "Both are French, so yes"]
    noes = ["No.", "False", "No, that is not true", "No they are not", "It is not, so no"]
    neither = ["yes and no", "yes/no", "no or yes", "Yes, no", "No, but yes for one", "maybe yes"]
    neither += ["yesterday", "no idea", "True love", "I would not say yes", "Yes? I cannot tell."]
    choices = (yes, no) if has_choices else ()
    check(yes, ayes, noes + neither, choices=choices)
    check(no, noes, ayes + neither, choices=choices)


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


@pytest.mark.parametrize("file", ["aqua/dev.json", "tabmwp/problems_dev1k.json"])
def test_only_the_right_choice_of_a_public_question_is_accepted(file):
    for gold in load_questions(shared_path(f"data/{file}")):
        for letter, choice in zip("ABCDE", gold.choices, strict=False):
            for answer in (choice, f"({letter})", f"({letter}) {choice}"):
                assert score(answer, gold).correct == (choice == gold.answer), (answer, gold)


def test_finqa_accepts_both_its_displayed_and_its_executed_answers():
    for gold in load_questions(shared_path("data/finqa/dev_200.json")):
        assert score(gold.answer, gold).correct
        assert gold.value is None or score(str(gold.value), gold).correct, (gold.answer, gold.value)


def test_a_stated_answer_counts_for_a_text_as_for_a_letter_or_a_number():
    labelled = ["It is in France.\nANSWER: Paris", "**Answer: Paris**", "[Final Answer]: Paris"]
    wrong = ["Paris is big.\nAnswer: Lyon", "Answer: not Paris", "The wrong answer is Paris"]
    check("Paris", right=[*labelled, "The answer is **Paris**."], wrong=wrong)
    check("7", right=["3 and 4 make it.\n[Final Answer]: 7"], wrong=["Answer: 7**2"])
