"""The real files of the public sets."""

import re
from functools import cache

import pytest

from langchain_icat.datasets import load_examples, load_questions, rank_transfer_sets
from langchain_icat.datasets.catalog import CATALOG
from tests.datasets.support import reparsed
from tests.shared_files import shared_path

RECORDS = {
    "2wikimultihopqa/dev_200_with_context.json": 200,
    "aqua/dev.json": 254,
    "aqua/test.json": 254,
    "aqua/train_subset.json": 2176,
    "finqa/dev_200.json": 200,
    "gsm8k/test.jsonl": 1319,
    "morehopqa/morehopqa_final_150samples.json": 150,
    "multiarith/MultiArith.json": 600,
    "musique/dev_200_with_paragraphs.json": 200,
    "musique/dev_no_paragraphs.json": 2417,
    "strategyqa/dev.json": 229,
    "svamp/SVAMP.json": 1000,
    "tabmwp/problems_dev1k.json": 1000,
}
LEFTOVER = re.compile(r">>|<<|####|\\frac|Ã—|â€|^(?i:answer|ans|option)\W*[A-E]\W*$", re.MULTILINE)


@cache
def examples(name):
    return load_examples(shared_path(f"data/{name}"))


def questions(name):
    return load_questions(shared_path(f"data/{name}"))


@pytest.mark.parametrize("name", RECORDS)
def test_every_record_is_a_clean_example_that_the_parser_reads_back(name):
    data_set = CATALOG[name.partition("/")[0]]
    assert len(examples(name)) == RECORDS[name]
    for example in examples(name):
        assert example["question"] and example["answer"]
        assert example["source"] == data_set.name
        assert bool(example["reasoning"]) == (data_set.role == "transfer")
        assert not LEFTOVER.search(example["reasoning"])
    for example in examples(name)[::20]:
        if example["reasoning"]:
            assert reparsed(example) == (example["reasoning"], example["answer"])


@pytest.mark.parametrize("name", ["strategyqa/dev.json", "musique/dev_no_paragraphs.json"])
def test_no_sub_question_has_a_placeholder(name):
    lines = [line for example in examples(name) for line in example["reasoning"].splitlines()]
    assert [line for line in lines if line.startswith("[Question") and "#" in line] == []


@pytest.mark.parametrize("name", ["aqua/test.json", "tabmwp/problems_test1k.json"])
def test_the_answer_is_one_of_the_choices(name):
    offered = [gold for gold in questions(name) if gold.choices]
    assert len(offered) > 240
    assert all(gold.answer in gold.choices for gold in offered)


def test_finqa_has_a_value_unless_it_asks_for_yes_or_no():
    for gold in questions("finqa/dev_200.json"):
        assert (gold.value is None) == (gold.answer in ("yes", "no"))
        assert " | " in gold.context


@pytest.mark.parametrize(
    ("name", "with_passages"),
    [
        ("musique/dev_200_with_paragraphs.json", 200),
        ("2wikimultihopqa/dev_200_with_context.json", 164),
        ("morehopqa/morehopqa_final_150samples.json", 150),
    ],
)
def test_two_to_four_passages_support_an_answer(name, with_passages):
    flags = [[item.supporting for item in gold.passages] for gold in questions(name)]
    assert sum(2 <= sum(own) <= 4 for own in flags) == with_passages


@pytest.mark.parametrize(
    ("pool", "target", "divergence"),
    [
        ("aqua/train_subset.json", "svamp/SVAMP.json", 0.30),
        ("aqua/train_subset.json", "finqa/dev_200.json", 0.36),
        ("tabmwp/problems_dev1k.json", "finqa/dev_200.json", 0.39),
    ],
)
def test_divergences_match_an_independent_prototype(pool, target, divergence):
    [(_, measured)] = rank_transfer_sets(examples(target), {"pool": examples(pool)})
    assert measured == pytest.approx(divergence, abs=0.012)
