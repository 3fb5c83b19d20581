"""An answer comes back whole, or the parser raises: it is never cut."""

import pytest

from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.whole_reply import parse_reply

SQL = "DELETE FROM users\nWHERE id = 7"
CODE = "import os\n\n\ndef f(*args, **kwargs):\n    # Question: why?\n    return __name__"
JSON = '{\n "answer": 1,\n "reasoning": "The answer is 2, because \\\\boxed{2}."\n}'
BLOCKS = [SQL, CODE, "Paris\nRome\nOslo", "Paris\n\nRome\n\nOslo", "1\n2\n3", '{\n "a": 1\n}']
LINES = [
    *("3. Oktober 1990", "2. Bundesliga", "1. FC Köln", "card_reverted?"),
    *("SELECT name FROM users WHERE id = ?", '{"reasoning": "Late, because of rain. It is."}'),
]
AS_WRITTEN = [
    *(JSON, "- Paris\n\n- Rome", "1. Boil the water.\n2. Add the tea.", "It is raining."),
    *("Where is the station?", "SELECT COUNT(*) FROM t WHERE a LIKE '_b*';", "__init__", "*.py"),
    *("Dear Ann,\n\nYour parcel is late.\n\nNote: it is insured.\n\nBest,\nBo", "2 ** 3 ** 2"),
    *("name: Ann\nnote: late", "| a | b |\n|---|---|\n| 1 | 2 |", "<s>old</s> new", "echo $A $B"),
]


@pytest.mark.parametrize("answer", BLOCKS + LINES + AS_WRITTEN)
@pytest.mark.parametrize(
    "marker", ["[Final Answer]: ", "[Final Answer]:\n", "**[Final Answer]:** "]
)
@pytest.mark.parametrize(
    "ending", ["", "\n", "<|im_end|>", "\n\nQuestion: Why?\n[Final Answer]: 7"]
)
def test_our_marker_takes_the_answer_as_written(marker, answer, ending):
    assert parse_reply(f"[Rationale]: Easy.\n{marker}{answer}{ending}").answer == answer


@pytest.mark.parametrize("answer", [SQL, *BLOCKS[2:], *LINES])
@pytest.mark.parametrize("marker", ["Final answer: ", "### Final Answer\n", "The answer is:\n"])
def test_other_markers_keep_code_and_data_whole(marker, answer):
    assert parse_reply(f"Easy.\n{marker}{answer}").answer == answer


@pytest.mark.parametrize("answer", [SQL, CODE, JSON, "Paris."])
@pytest.mark.parametrize(
    "opening", [" ```sql\n", "\n```\n", "\n\n```json\n", " Here is it:\n```\n"]
)
@pytest.mark.parametrize("ending", ["", "\n", "\n\nIt removes one row."])
def test_a_fence_gives_its_content(opening, answer, ending):
    assert parse_reply(f"[Final Answer]:{opening}{answer}\n```{ending}").answer == answer


@pytest.mark.parametrize("answer", ["Paris", "19", SQL, f"{SQL};", JSON])
@pytest.mark.parametrize(
    "afterword",
    ["I hope this helps!", "Explanation: it is so.", "**Note:** take care.", "This query is slow."],
)
def test_an_afterword_is_left_out(answer, afterword):
    assert parse_reply(f"[Final Answer]: {answer}\n\n{afterword}").answer == answer


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("Paris\n\nParis is the capital of France.", "Paris"),
        ("42. I hope this helps!", "42"),
        ("42\n\n```python\nprint(42)\n```", "42"),
        ("(B) 22 cm\n\nThe others are too long.", "(B) 22 cm"),
        (f"{SQL};\n\nOne row is removed.", f"{SQL};"),
        ("She has 5 pens.\n\nExplanation: 2 + 3 = 5", "She has 5 pens."),
        ('```json\n{"a": 1}```', '{"a": 1}'),
        ('```json {"a": 1}```', '{"a": 1}'),
        ("7\n\nHowever, that is wrong. The answer is 19.", "19"),
    ],
)
def test_a_clear_end_needs_no_afterword(written, answer):
    assert parse_reply(f"[Final Answer]: {written}").answer == answer


@pytest.mark.parametrize(
    "answer",
    [
        "Paris\nConfidence: high",
        "Paris\n\n## Sources\n- an atlas",
        "巴黎\n\n它是法国的首都。",
        "2 cups flour\nMix it well.",
        "Let me think.\n24 - 5 = 19\n[Final Answer]: 19",
        "```md\n```py\nx = 1\n```\n```",
        "Paris\nIt lies on the Seine.",
        f"{SQL}\n\nOne row is removed.",
        "SELECT 1;\nThen run the second one:\nSELECT 2;",
        "Label: spam\nExplanation: it sells pills",
        "Question: Who?\nAnswer: Ann\n\nQuestion: When?\nAnswer: May",
        "Your parcel is late.\n\nLet me know if it stays away.",
        f"```sql\n{SQL}",
        f"```sql\n{SQL}\n```\nand then\n```sql\nCOMMIT\n```",
    ],
)
def test_an_unclear_end_raises(answer):
    with pytest.raises(MissingAnswerError, match="not clear where the final answer ends"):
        parse_reply(f"[Final Answer]: {answer}")


@pytest.mark.parametrize("marker", ["### Final Answer\n", "Final answer: ", "[Final Answer]: "])
@pytest.mark.parametrize("lead", ["The total cost is", "The total is:", "In all she pays"])
@pytest.mark.parametrize("value", ["$$\\boxed{15}$$", "**15**", "\\[\n15\n\\]", "$$15$$"])
def test_a_sentence_may_end_in_a_displayed_value(marker, lead, value):
    assert parse_reply(f"{marker}{lead}\n\n{value}").answer == "15"


@pytest.mark.parametrize(
    "mention",
    [
        "I will end with [Final Answer]: as asked.",
        'The last line starts "[Final Answer]:" as usual.',
        "I should put the [Final Answer]: line last.",
        "My reply needs `[Final Answer]:` at its end.",
    ],
)
def test_a_marker_that_is_only_spoken_of_gives_no_answer(mention):
    for ending in ("[Final Answer]: 4", "**Final answer:** 4", "The answer is 4."):
        result = parse_reply(f"{mention}\n[Question 1]: What is 2 + 2?\n[Answer 1]: 4\n{ending}")
        assert (result.answer, len(result.steps)) == ("4", 1)
    with pytest.raises(MissingAnswerError):
        parse_reply(mention)
