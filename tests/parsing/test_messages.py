"""Content blocks, thoughts, special tokens, finish reasons and refusals."""

from functools import reduce
from operator import add

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk

from langchain_icat.parsing import (
    DecompositionOutputParser,
    MissingAnswerError,
    RefusalError,
    TruncatedReplyError,
)
from langchain_icat.parsing.messages import reply_text, visible_text
from langchain_icat.parsing.output_parser import parse_reply
from langchain_icat.records import Decomposition

THOUGHT = "Q1. Is it 7?\nYes.\n[Final Answer]: 7\n"
CUT = {"finish_reason": "length"}
OPEN_LINE = "24 * 50 = 1200\n[Final Answer]: 12"


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def test_only_the_final_text_blocks_are_read():
    blocks = [
        {"type": "thinking", "thinking": "[Final Answer]: 7\n"},
        text("[Final Answer]: 7", phase="commentary"),
        text("[Final Answer]: 7", extras={"phase": "commentary"}),
        text("[Final Answer]: 4", phase="final_answer"),
    ]
    assert parse_reply(AIMessage(blocks)) == Decomposition(answer="4")


@pytest.mark.parametrize("final", ["4", "**4**."])
def test_a_final_item_that_only_repeats_the_answer_leaves_the_commentary_to_be_read(final):
    def reply(stated):
        commentary = text(f"Adding.\n[Final Answer]: {stated}", phase="commentary")
        return AIMessage([commentary, text(final, phase="final_answer")])

    assert parse_reply(reply(4)) == Decomposition(rationale="Adding.", answer="4")
    with pytest.raises(MissingAnswerError):
        parse_reply(reply(14))


def test_streamed_commentary_is_left_out_though_only_its_first_chunk_says_so():
    blocks = [
        *(text("", phase="commentary", index=0), text("Adding.\n[Final Answer]: 4", index=0)),
        *(text("", phase="final_answer", index=1), text("[Final Answer]: 1", index=1)),
        text("2", index=1),
    ]
    chunks = [AIMessageChunk([block]) for block in blocks]
    assert list(DecompositionOutputParser().transform(iter(chunks))) == [Decomposition(answer="12")]
    assert reply_text(reduce(add, chunks)) == "[Final Answer]: 12"


@pytest.mark.parametrize(
    ("blocks", "joined"),
    [
        ([text("[Final Answer]: 4"), text("4")], "[Final Answer]: 4\n\n4"),
        ([text("New "), text("York")], "New York"),
        ([text("It is ("), text("Paris", citations=[{"page": 1}]), text(").")], "It is (Paris)."),
    ],
)
def test_text_blocks_are_kept_apart_unless_they_share_a_sentence(blocks, joined):
    assert reply_text(AIMessage(blocks)) == joined


@pytest.mark.parametrize(
    "written",
    [
        *("<|begin_of_box|>42<|end_of_box|>", "42<|eom_id|>", "42<eos>", "42</s><pad><pad>"),
        *(
            "42[|endofturn|]",
            "42<SPECIAL_12>",
            "42<extra_id_1>User",
            "42[e~[",
            "42<｜end▁of▁sentence｜>",
            "42<end_of_turn>\n",
            "42<|some_new_token|>",
        ),
        "42<|im_end|>\n<|im_start|>user\nAdd 3 and 4.\n[Final Answer]: 7",
    ],
)
def test_special_tokens_are_no_part_of_the_answer(written):
    assert parse_reply(f"<bos>[Final Answer]: {written}").answer == "42"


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
        f"<seed:think>{THOUGHT}</seed:think>",
        f"<|START_THINKING|>{THOUGHT}<|END_THINKING|>",
        f"<|channel>thought\n{THOUGHT}<channel|>",
        f"<reasoning>{THOUGHT}</reasoning>",
        f"analysis{THOUGHT.strip()}assistantfinal",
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


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"finish_reason": None},
        {"finish_reason": "stop"},
        {"finish_reason": "STOP", "prompt_feedback": {"block_reason": 0}},
        {"finish_reason": "eos_token"},
        {"finish_reason": "stopstop"},
        {"finish_reason": "stop", "stop_reason": 128009},
        {"status": "completed", "incomplete_details": None},
        {"stop_reason": "end_turn"},
        {"stop_reason": "stop_sequence"},
        {"done_reason": "stop"},
        {"finish_reason": "eos", "normalized_finish_reason": "other"},
        {"finish_reason": "eoseos", "normalized_finish_reason": "otherother"},
        {"finish_reason": "end_of_turn", "normalized_finish_reason": "other"},
        {"finish_reason": "a new word", "normalized_finish_reason": "stop"},
        {"stop_reason": None, "outputs": [{"stop_reason": "stop"}]},
    ],
)
def test_normal_end(metadata):
    assert parse_reply(AIMessage(OPEN_LINE, response_metadata=metadata)).answer == "12"


@pytest.mark.parametrize(
    ("metadata", "remedy"),
    [
        ({"finish_reason": "length"}, "max_tokens"),
        ({"finish_reason": "lengthlength"}, "max_tokens"),
        ({"finish_reason": "MAX_TOKENS"}, "max_output_tokens"),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "limit"),
        ({"stop_reason": "max_tokens"}, "max_tokens"),
        ({"stopReason": "max_tokens"}, "max_tokens"),
        ({"done_reason": "length"}, "num_predict"),
        ({"normalized_finish_reason": "length"}, "max_tokens"),
        ({"stop_reason": "model_context_window_exceeded"}, "fewer examples"),
        ({"finish_reason": "stopped_by_admin"}, "not known.*'stopped_by_admin'"),
        ({"stop_reason": "pause_turn"}, "not known.*'pause_turn'"),
        ({"finish_reason": "abort", "normalized_finish_reason": "other"}, "not known.*'abort'"),
        ({"stop_reason": None, "outputs": [{"stop_reason": "length"}]}, "max_tokens"),
        ({"body": {"choices": [{"finish_reason": "length"}]}}, "max_tokens"),
        ({"results": [{"completionReason": "LENGTH"}]}, "max_tokens"),
        ({"status": "failed"}, "not known.*'failed'"),
    ],
)
def test_cut_raises_unless_the_final_line_is_complete(metadata, remedy):
    with pytest.raises(TruncatedReplyError, match=remedy) as caught:
        parse_reply(AIMessage(OPEN_LINE, response_metadata=metadata))
    assert caught.value.llm_output == OPEN_LINE
    assert parse_reply(AIMessage(f"{OPEN_LINE}\n", response_metadata=metadata)).answer == "12"


@pytest.mark.parametrize("after", ["<|im_end|>Wh", "\n\nQuestion: What is"])
def test_an_answer_survives_a_cut_after_the_end_of_the_turn(after):
    message = AIMessage(f"[Final Answer]: Paris{after}", response_metadata=CUT)
    assert parse_reply(message).answer == "Paris"


@pytest.mark.parametrize(
    "written",
    [
        *("", "[Final Answer]:\n1\n", "[Final Answer]: DELETE FROM users\n", "The answer is 12.\n"),
        *("[Final Answer]: 12\n\nBut this is wro", "[Final Answer]:\n```sql\nDELETE FROM users\n"),
    ],
)
def test_an_answer_that_might_have_gone_on_does_not(written):
    with pytest.raises(TruncatedReplyError):
        parse_reply(AIMessage(written, response_metadata=CUT))


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("", additional_kwargs={"refusal": "No."}),
        AIMessage([{"type": "refusal", "refusal": "No."}]),
        AIMessage([{"type": "non_standard", "value": {"type": "refusal", "refusal": "No."}}]),
        AIMessage(OPEN_LINE, response_metadata={"finish_reason": "content_filter"}),
        AIMessage("", response_metadata={"incomplete_details": {"reason": "content_filter"}}),
        AIMessage("", response_metadata={"stop_reason": "refusal"}),
        AIMessage("", response_metadata={"finish_reason": "SAFETY"}),
        AIMessage("", response_metadata={"prompt_feedback": {"block_reason": "OTHER"}}),
        AIMessage("I'm sorry, but I can't help with that."),
        AIMessage("I apologize, but I cannot assist with this request."),
    ],
)
def test_refusal(message):
    with pytest.raises(RefusalError, match="Rephrase") as caught:
        parse_reply(message)
    assert caught.value.llm_output == message.text


@pytest.mark.parametrize("reply", ["", " \n", AIMessage(""), AIMessage([])])
def test_empty_reply(reply):
    with pytest.raises(MissingAnswerError, match="empty"):
        parse_reply(reply)
