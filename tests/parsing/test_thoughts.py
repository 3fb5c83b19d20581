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
        f"<seed:think>{THOUGHT}</seed:think>",
        f"<|START_THINKING|>{THOUGHT}<|END_THINKING|>",
        f"<|channel>thought\n{THOUGHT}<channel|>",
        f"<reasoning>{THOUGHT}</reasoning>",
        f"analysis{THOUGHT.strip()}assistantfinal",
        f"analysiswe need {THOUGHT}assistantfinal",
    ],
)
def test_thoughts_are_dropped(opening):
    assert visible_text(f"{opening}Answer: 19") == "Answer: 19"
    assert parse_reply(f"{opening}Answer: 19") == Decomposition(answer="19")


@pytest.mark.parametrize(
    "form",
    ["<think>{}", "<think>{}</think>", "{}</think>", "<|channel>thought\n{}", "analysis{}"],
)
def test_answer_inside_a_thought_is_no_answer(form):
    reply = form.format(THOUGHT)
    with pytest.raises(MissingAnswerError, match="only thoughts"):
        parse_reply(reply)


def test_text_without_thoughts_is_unchanged():
    assert visible_text("  I think a < b.\n") == "  I think a < b.\n"
