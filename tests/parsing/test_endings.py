"""Finish reasons, refusals and content blocks."""

import pytest
from langchain_core.messages import AIMessage

from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.whole_reply import parse_reply

OPEN_LINE = "24 * 50 = 1200\n[Final Answer]: 12"


def cut_off(text):
    return AIMessage(text, response_metadata={"finish_reason": "length"})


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
        ({"finish_reason": "stopped_by_admin"}, "'stopped_by_admin', which is not known"),
        ({"stop_reason": "pause_turn"}, "'pause_turn', which is not known"),
        ({"finish_reason": "abort", "normalized_finish_reason": "other"}, "'abort', which is not"),
        ({"stop_reason": None, "outputs": [{"stop_reason": "length"}]}, "max_tokens"),
        ({"body": {"choices": [{"finish_reason": "length"}]}}, "max_tokens"),
        ({"results": [{"completionReason": "LENGTH"}]}, "max_tokens"),
        ({"status": "failed"}, "'failed', which is not known"),
    ],
)
def test_cut_raises_unless_the_final_line_is_complete(metadata, remedy):
    with pytest.raises(TruncatedReplyError, match=remedy) as caught:
        parse_reply(AIMessage(OPEN_LINE, response_metadata=metadata))
    assert caught.value.llm_output == OPEN_LINE
    assert parse_reply(AIMessage(f"{OPEN_LINE}\n", response_metadata=metadata)).answer == "12"


@pytest.mark.parametrize(
    "text",
    [
        "[Final Answer]: 12\n\nThis is beca",
        "[Final Answer]: 12 [Question 1]: Wh",
        "[Final Answer]: 12<|im_end|>Wh",
        "Final answer:\n12\nThis is beca",
        "The answer is 12.\n",
        "The answer is 12.\n\nQ: What is",
        "<answer>12</answer>",
        '{"answer": 12}',
    ],
)
def test_complete_answer_survives_a_cut(text):
    assert parse_reply(cut_off(text)).answer == "12"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<think>[Final Answer]: 12\n",
        "[Question 1]: How many?\n[Answer 1]: 12\n",
        "Question: How many?\nAnswer: 12\n",
        "Q1. How many?\n6\nQ2. And twice that?\nSo the answer is 12.\n\nQ3",
        "[Final Answer]:\n",
        "[Final Answer]:\n12",
        "[Final Answer]:\n1\n",
        "Final answer:\n- Paris\n",
        "Final Answer: How many are left?\n4 * 3 = 12\n",
        "The answer is 12.\nFrom that we take",
        "There are \\boxed{12} boxes.\nEach of them holds",
        "[Final Answer]: 12\nWait, that is wrong.\n[Final Answer]: 1",
        '{"answer": 12',
        "[Final Answer]: DELETE FROM users\n",
        "[Final Answer]: DELETE FROM users\nWHERE id = 7\n",
        "[Final Answer]:\n```sql\nDELETE FROM users\n",
        "So $\\boxed{3}$.\n\nWait, that seems low, because",
        "So $\\boxed{3}$.\nHmm, is that right?\n",
        "**Final Answer**\n\\boxed{3}\n\nBut the second box was never count",
        "The final answer is $\\boxed{3}$.\nThat doesn't seem to match the",
        "It is 2. Wait, no.\nSo it is \\boxed{3}.\n",
        "[Final Answer]: 3\n\nHmm, let me check the second",
    ],
)
def test_incomplete_answer_does_not(text):
    with pytest.raises(TruncatedReplyError):
        parse_reply(cut_off(text))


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


def test_only_text_blocks_are_read():
    blocks = [
        {"type": "thinking", "thinking": "[Final Answer]: 7\n"},
        {"type": "reasoning", "reasoning": "[Final Answer]: 7\n"},
        {"type": "text", "text": "[Final Answer]: 1"},
        "2",
    ]
    assert parse_reply(AIMessage(blocks)).answer == "12"
