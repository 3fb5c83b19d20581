import json
import zipfile

import pytest

from langchain_icat.datasets import Passage, load_examples, load_questions
from langchain_icat.datasets.catalog import CATALOG
from tests.datasets import layouts
from tests.datasets.support import refusal, reparsed

EXPECTED = {
    "aqua": (layouts.AQUA, "[Rationale]: Speed = 90/2 = 45 km/h", "45 km/h"),
    "strategyqa": (
        layouts.STRATEGYQA,
        "[Question 1]: How heavy is a lynx?\n[Question 2]: How heavy is a moose?\n"
        "[Question 3]: Is the answer to question 1 more than the answer to question 2?\n"
        "[Rationale]: A lynx weighs about 20 kg. A moose weighs about 500 kg.",
        "no",
    ),
    "tabmwp": (layouts.TABMWP, "[Rationale]: There are 4 pens.\nThe share is 1/4.", "1/4"),
    "gsm8k": (layouts.GSM8K, "[Rationale]: They hold 600*2 = 1,200 figs.", "1200"),
    "morehopqa": (
        layouts.MOREHOPQA,
        "[Question 1]: Where is Cusco?\n[Answer 1]: Peru\n"
        "[Question 2]: How many letters has Peru's capital?\n[Answer 2]: 4",
        "4",
    ),
    "musique": (
        layouts.MUSIQUE,
        "[Question 1]: Who wrote Emma?\n[Answer 1]: Jane Austen\n"
        "[Question 2]: Where was Jane Austen born?\n[Answer 2]: Steventon",
        "Steventon",
    ),
    "2wikimultihopqa": (
        layouts.TWO_WIKI,
        "[Question 1]: When was Alien released?\n[Answer 1]: 1979\n"
        "[Question 2]: When was Heat released?\n[Answer 2]: 1995",
        "Alien",
    ),
    "svamp": (layouts.SVAMP, "", "7"),
    "multiarith": (layouts.MULTIARITH, "", "30"),
    "finqa": (layouts.FINQA, "", "33%"),
}


def example(record, **changes):
    return load_examples([record | changes])[0]


def question(record, **changes):
    return load_questions([record | changes])[0]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_is_recognised_by_its_fields(name, file):
    record, reasoning, answer = EXPECTED[name]
    path = file("anything.json", json.dumps([record]))
    [loaded], [gold] = load_examples(path), load_questions(path)
    assert (loaded["source"], loaded["reasoning"], loaded["answer"]) == (name, reasoning, answer)
    assert (gold.source, gold.question, gold.answer) == (name, loaded["question"], answer)
    assert set(loaded) - {"context"} == {"question", "reasoning", "answer", "source", "kind"}
    assert reparsed(loaded) == (reasoning, answer)
    assert CATALOG[name].role == ("transfer" if reasoning else "target")


@pytest.mark.parametrize(
    "verdict",
    [
        "Answer: B",
        "ANSWER IS B.",
        "Hence the correct option is (B)",
        "Ans - B",
        "B",
        "So B is correct",
    ],
)
def test_aqua_rationales_do_not_end_in_the_letter(verdict):
    loaded = example(layouts.AQUA, rationale=f"90/2 = 45\n{verdict}")
    assert loaded["reasoning"] == "[Rationale]: 90/2 = 45"


@pytest.mark.parametrize(
    ("rationale", "cleaned"),
    [
        ("The answer is B because 90/2 = 45", "The answer is 45 km/h because 90/2 = 45"),
        ("Answer A) 90/2 = 45", "90/2 = 45"),
        ("45 Ã— 2 = 90\nHope this helps!", "45 × 2 = 90"),
        ("It is faster than van B", "It is faster than van B"),
        ("Answer: B", "This gives 45 km/h."),
    ],
)
def test_aqua_rationales_keep_the_work(rationale, cleaned):
    assert example(layouts.AQUA, rationale=rationale)["reasoning"] == f"[Rationale]: {cleaned}"


def test_aqua_shows_choices_only_where_the_example_needs_them():
    assert "context" not in example(layouts.AQUA)
    listed = example(layouts.AQUA, question="Which of the following is 90 km in 2 hours?")
    assert listed["context"].startswith("Choices: 40 km/h; 45 km/h;")
    lettered = example(layouts.AQUA, rationale="Option A is too slow, as 90/2 = 45.")
    assert lettered["context"].startswith("Choices: (A) 40 km/h; (B) 45 km/h;")
    assert question(layouts.AQUA).choices[:2] == ("40 km/h", "45 km/h")


def test_tabmwp_shows_its_table_and_choices():
    loaded = example(layouts.TABMWP, choices=["1/4", "3/4"])
    assert loaded["context"] == "Pens\nColour | Count\nred | 1\ngreen | 3\nChoices: 1/4; 3/4"
    assert question(layouts.TABMWP, table_title=None).context.startswith("Colour | Count\n")


@pytest.mark.parametrize(
    ("solution", "cleaned"),
    [
        ("Add 1\\frac{1}{2}.", "Add 1 1/2."),
        ("\\frac{4 - 1}{2}", "(4 - 1) / 2"),
        ("It has exactly3 pens at 2 P. M.", "It has exactly 3 pens at 2 P.M."),
        ("Count 2 leaves, which are blue in the stem-and-leaf plot above.", "Count 2 leaves."),
        ("2/8 → 1/4\n1/4 of Find how many are red.", "2/8 → 1/4"),
    ],
)
def test_tabmwp_solutions_read_as_plain_text(solution, cleaned):
    assert example(layouts.TABMWP, solution=solution)["reasoning"] == f"[Rationale]: {cleaned}"


@pytest.mark.parametrize(
    ("hop", "asked"),
    [
        ("Emma >> publisher", "Who is the publisher of Emma?"),
        ("Emma >> distributed by", "Who was Emma distributed by?"),
        ("Emma >> genre", "What is the genre of Emma?"),
        ("#9 Dream >> performer", "Who performed #9 Dream?"),
    ],
)
def test_musique_relations_become_questions(hop, asked):
    loaded = example(layouts.MUSIQUE, question_decomposition=[{"question": hop, "answer": "x"}])
    assert loaded["reasoning"] == f"[Question 1]: {asked}\n[Answer 1]: x"


@pytest.mark.parametrize(
    ("raw", "answer"),
    [
        ("``Help ''", "Help"),
        ("1884.", "1884"),
        ("17 min.", "17 min"),
        ("U.S.", "U.S."),
        ("Al Reed Jr.", "Al Reed Jr."),
    ],
)
def test_answers_lose_what_was_cut_out_with_them(raw, answer):
    assert example(layouts.MUSIQUE, answer=raw)["answer"] == answer


@pytest.mark.parametrize("record", [layouts.MUSIQUE, layouts.TWO_WIKI, layouts.MOREHOPQA])
def test_paragraphs_are_passages_and_never_context(record):
    supporting, other = question(record).passages
    assert supporting.supporting
    assert other == Passage("Oslo", "Oslo is cold.", supporting=False)
    assert "context" not in example(record)


def test_musique_has_aliases():
    assert question(layouts.MUSIQUE).aliases == ("Steventon, Hampshire",)


@pytest.mark.parametrize(
    ("body", "whole"),
    [
        ("Ida has 9.", "Ida has 9. How many are left?"),
        ("Ida has 9", "Ida has 9. How many are left?"),
        (
            "Ida ate 2. If she had 9.5 at first",
            "Ida ate 2. If she had 9.5 at first, how many are left?",
        ),
    ],
)
def test_svamp_joins_body_and_question(body, whole):
    assert question(layouts.SVAMP, Body=body).question == whole


def test_finqa_keeps_the_page_in_order():
    gold = question(layouts.FINQA)
    assert gold.question == "how much did sales grow?"
    assert gold.context == (
        "sales were as follows .\n\nyear | sales\n2020 | 300\n2021 | 400\n\nsales are in millions ."
    )


@pytest.mark.parametrize(
    ("shown", "executed", "answer", "value"),
    [("33%", 0.33333, "33%", 0.33333), ("", 100.0, "100", 100.0), ("", "yes", "yes", None)],
)
def test_finqa_has_the_executed_value(shown, executed, answer, value):
    gold = question(layouts.FINQA, qa={"question": "q?", "answer": shown, "exe_ans": executed})
    assert (gold.answer, gold.value) == (answer, value)


def test_subqa_joins_three_files_from_a_folder_or_a_zip(file, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name, records in layouts.SUBQA_FILES.items():
            archive.write(file(name, json.dumps(records)), f"data/{name}")
    [loaded] = load_examples(tmp_path / "data.zip")
    assert loaded["reasoning"] == (
        "[Question 1]: Who wrote Emma?\n[Answer 1]: Austen\n"
        "[Question 2]: Where was Austen born?\n[Answer 2]: Hants"
    )
    assert load_examples(tmp_path) == [loaded]


@pytest.mark.parametrize("second", [[{"_id": "a_sub2"}] * 2, [{"_id": "b_sub2"}]])
def test_subqa_files_must_line_up(second, file, tmp_path):
    for name, records in (layouts.SUBQA_FILES | {"dev_sub2.json": second}).items():
        file(name, json.dumps(records))
    assert "do not line up" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"correct": "F"}, "correct is 'F'"),
        ({"options": 3}, "options"),
        ({"question": ""}, "empty"),
    ],
)
def test_a_broken_record_is_named(change, cause, file):
    path = file("dev.json", f"{json.dumps(layouts.AQUA)}\n{json.dumps(layouts.AQUA | change)}\n")
    message = refusal(path)
    assert message.startswith(f"{path}, line 2:")
    assert cause in message


@pytest.mark.parametrize("first", [layouts.GSM8K, layouts.GSM8K | {"topic": "fruit"}])
def test_own_records_may_end_their_answers_as_gsm8k_does(first):
    records = [first, {"question": "How many?", "answer": "2 + 2\n#### 4", "context": "Two pairs"}]
    assert load_examples(records) == records
    gold = load_questions(records)[1]
    assert (gold.answer, gold.context, gold.source) == ("4", "Two pairs", "")


def test_columns_turn_recognition_off():
    assert load_examples([layouts.GSM8K], columns={"question": "question"}) == [layouts.GSM8K]
