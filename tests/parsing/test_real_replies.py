"""The parser on replies that real models wrote."""

from collections import Counter

from benchmarks.parser_accuracy import score
from tests.shared_files import shared_path


def test_99_in_100_stated_answers_are_read_right():
    counts = sum(map(score, shared_path("replies").glob("*.jsonl")), Counter())
    assert counts["right"] / (counts["counted"] + counts["unstated"]) >= 0.99
