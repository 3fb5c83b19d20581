"""A reasoning model's thoughts are no part of its reply."""

import pytest

from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.parsing.whole_reply import parse_reply
from langchain_icat.records import Decomposition

THOUGHT = "Q1. Is it 7?\nYes.\n[Final Answer]: 7\n"


@pytest.mark.parametrize(
    "opening",
    [
        f"<think>{THOUGHT}</think>",
        f"<think>\n{THOUGHT}</think>\n\n",
        f"{THOUGHT}</think>\n",
        f"{THOUGHT}</think>\n{THOUGHT}</think>\n",
        f"<thinking>{THOUGHT}</thinking>\n",
        f"[THINK]{THOUGHT}[/THINK]",
        f"◁think▷{THOUGHT}◁/think▷",
        f"<|begin_of_thought|>{THOUGHT}<|end_of_thought|>",
        f"<|channel|>analysis<|message|>{THOUGHT}<|end|>"
        "<|start|>assistant<|channel|>final<|message|>",
        f"<think>{THOUGHT}</think><think>{THOUGHT}</think>",
        "<think></think>",
    ],
)
def test_thoughts_are_dropped(opening):
    assert visible_text(f"{opening}Answer: 19") == "Answer: 19"
    assert parse_reply(f"{opening}Answer: 19") == Decomposition(answer="19")


@pytest.mark.parametrize("reply", [f"<think>{THOUGHT}", f"<think>{THOUGHT}</think>", "7</think>"])
def test_answer_inside_a_thought_is_no_answer(reply):
    with pytest.raises(MissingAnswerError, match="only thoughts"):
        parse_reply(reply)


def test_text_without_thoughts_is_unchanged():
    assert visible_text("  I think a < b.\n") == "  I think a < b.\n"
