import resource

import numpy as np
import pytest

from langchain_icat import FTDExampleSelector
from tests.store.support import WordEncoder, in_child, numbered, word_store


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def exploding():
    value = ["x"]
    for _ in range(40):
        value = [value, value]
    return value


def circular():
    value = []
    value.append(value)
    return value


def refusals():
    """Return each message, in a process that may grow by no more than 1 GB."""
    selector = FTDExampleSelector.from_examples(numbered(0, 3), encoder=WordEncoder())
    huge = "word " * 20_000_000
    with open("/proc/self/statm") as sizes:  # noqa: PTH123
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**30
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    messages = []
    for value in (huge, nested(100_000), exploding(), circular()):
        with pytest.raises(ValueError) as caught:
            selector.add_example({"question": "Why?", "data": value})
        messages.append(str(caught.value))
    with pytest.raises(ValueError) as caught:
        selector.select_examples({"question": huge})
    return [*messages, str(caught.value)]


@pytest.mark.skipif("sys.platform != 'linux'", reason="only Linux enforces a memory cap")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    limits = ["1,000,000 char", "64 levels", "1,000,000 char", "64 levels", "limit is 100,000"]
    for message, limit in zip(in_child(refusals), limits, strict=True):
        assert limit in message


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"question": " "}, "is empty"),
        ({"question": "a", "v": object()}, "object"),
        ({"a": "x", "b": "y"}, r"\['a', 'b'\]"),
    ],
)
def test_one_bad_example_is_named_and_none_is_added(tmp_path, bad, message):
    store = word_store(tmp_path)
    with pytest.raises(ValueError, match=rf"examples\[2\].*{message}"):
        store.add_examples([*numbered(0, 2), bad])
    assert store.count() == 0


@pytest.mark.parametrize("question", ["", " ", "😀", "東京はどこですか", "\ud800", "\x00"])
def test_any_question_selects(selector, question):
    distances = [distance for _, distance in selector.select_with_scores(question)]
    assert len(distances) == 3
    assert np.isfinite(distances).all()
