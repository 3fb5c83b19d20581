from datetime import date

import pytest

from langchain_icat.datasets import EvaluationQuestion, Passage, load_examples, load_questions
from langchain_icat.datasets.loading import load_rows
from tests.datasets.support import refusal


def test_any_iterable_of_dicts_is_copied():
    record = {"input": "List users", "tables": ["users"]}
    [example] = load_examples(iter([record]))
    assert example == record
    assert example["tables"] is not record["tables"]


def test_examples_may_name_their_text_differently():
    records = [{"input": "a", "output": "b"}, {"question": "c", "output": "d"}]
    assert load_examples(records) == records


def test_columns_are_mapped_in_any_case_and_the_rest_kept(file):
    path = file("pool.csv", "Liste\nDie Frage;Antwort;Thema\nWer?;Ich;wir\n")
    loaded = load_examples(path, columns={"question": "die frage", "answer": "ANTWORT"})
    assert loaded == [{"question": "Wer?", "answer": "Ich", "thema": "wir"}]


def test_a_mapped_column_replaces_its_namesake():
    record = {"question": "Who?", "answer": "draft", "final": "Me"}
    loaded = load_examples([record], columns={"answer": "final"})
    assert loaded == [{"question": "Who?", "answer": "Me"}]


def test_a_missing_column_lists_those_there_are():
    message = refusal([{"frage": "Wer?"}], columns={"question": "Fragen"})
    assert "no column 'Fragen' to use as question. The columns are: frage." in message


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"question": " "}, "the question is empty"),
        ({"other": "b"}, "there is no question, only other"),
        ({"question": "b", "day": date(2024, 1, 2)}, "day holds a value of type date"),
        ({"question": "b", 7: "c"}, "the field name 7 is not text"),
        ("b", "expected named fields"),
    ],
)
def test_a_bad_record_is_named(record, cause):
    assert refusal([{"question": "a"}, record]).startswith(f"Example 2: {cause}")


@pytest.mark.parametrize("source", [{"question": "a"}, b"pool.csv", None])
def test_what_is_not_a_source_is_a_type_error(source):
    with pytest.raises(TypeError, match="a name, a path or an iterable of dicts"):
        load_examples(source)


def test_a_wrong_path_or_option_says_what_is_wrong(tmp_path, file):
    assert "no such file" in refusal(tmp_path / "pool.csv")
    assert "this is a folder" in refusal(tmp_path)
    assert "Save the file as one of .csv" in refusal(file("pool.xls", "x"))
    assert "it has no splits" in refusal(file("pool.csv", "question\nWho?"), split="train")
    assert "columns is for your own files" in refusal("starter", columns={"question": "q"})


def test_a_question_takes_every_gold_field():
    passages = [{"title": "T", "text": "Yes.", "supporting": True}, "No."]
    record = {"question": "How much?", "answer": [0.25, "25%"], "aliases": ["1/4"], "value": "0.25"}
    assert load_questions([record | {"context": "c", "choices": [1, 2], "passages": passages}]) == [
        EvaluationQuestion(
            question="How much?",
            answer="0.25",
            aliases=("25%", "1/4"),
            context="c",
            choices=("1", "2"),
            value=0.25,
            passages=(Passage("T", "Yes.", supporting=True), Passage("", "No.")),
        )
    ]


@pytest.mark.parametrize(
    ("answer", "text"), [(0, "0"), (False, "no"), (8.0, "8"), (1e-12, "0.000000000001")]
)
def test_an_answer_becomes_text(answer, text):
    assert load_questions([{"question": "q", "answer": answer}])[0].answer == text


@pytest.mark.parametrize("cell", ["a | b", '"a\nb"', '"[""a"", ""b""]"', "\"['a', 'b']\""])
def test_a_cell_holds_a_list(cell, file):
    [gold] = load_questions(file("mine.csv", f"question,answer,choices\nWhich?,a,{cell}\n"))
    assert (gold.choices, gold.source) == (("a", "b"), "mine")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "there is no answer"),
        ({"answer": []}, "the list of answers"),
        ({"answer": "a", "value": "1,5"}, "value is '1,5'"),
        ({"answer": "a", "value": "nan"}, "value is 'nan'"),
        ({"answer": "a", "choices": '["a", '}, "choices is"),
        ({"answer": "a", "passages": [{"title": "T"}]}, "a passage has no text"),
    ],
)
def test_a_bad_question_is_named(fields, cause):
    message = refusal([{"question": "q", **fields}], load_questions)
    assert message.startswith(f"Example 1: {cause}")


def test_rows_load_whatever_their_columns_and_gaps(file):
    path = file("cases.csv", "Ticket Text,Answer,Team\nNo login,,IT\n")
    loaded = load_rows(path, columns={"label": "team"})
    assert loaded == [{"ticket_text": "No login", "answer": "", "label": "IT"}]
