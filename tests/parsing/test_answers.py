"""Which answer a reply gives, and that nothing which could change it is dropped."""

import json
from collections import Counter
from itertools import product

import pytest

from benchmarks.parser_accuracy import score
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.output_parser import FORMAT_INSTRUCTIONS, parse_reply, read_reply
from langchain_icat.records import Decomposition, Step
from tests.shared_files import shared_path

STEP = "[Question 1]: How many eggs?\n[Answer 1]: 24\n"
SQL = "DELETE FROM users\nWHERE id = 7"
CODE = "import os\n\n\ndef f(*args, **kwargs):\n    # Question: why?\n    return __name__"
MARKERS = [
    *("[Final Answer]: @", "**Final Answer:** @", "### Final Answer\n@", "Answer: @", "A: @"),
    *("So the answer is @.", "\\boxed{@}", "<answer>@</answer>", '{"answer": "@"}'),
    *("[Final Answer]:\n```\n@\n```", "[Final Answer]: The answer is @.", "Q: Why?\nA: @"),
]


def answers(replies):
    """Each reply's answer, or "" where the parser would raise."""
    return {reply: read_reply(reply).answer for reply in replies}


@pytest.mark.parametrize("marker", MARKERS)
def test_text_after_the_answer_is_kept_or_the_reply_is_refused(marker):
    remarks = [
        *("Correction: it should be 97.", "scratch that, 97", "(figures in 97s)", "*97 only"),
        *("However, only for orders over $97.", "Für 97 gilt das nicht.", "Context: per 97"),
        *("Question: did you mean 97? Then no.", "I hope this helps! Mind the 97.", "---\n97"),
        *("Note: if so, the answer is 97.", "The answer is 97.", "Final answer: 97", "- 97"),
        *("[Rationale]: or 97", "```\n97\n```", "<|end_of_box|> times 97"),
    ]
    values = ["42", "Yes", "Paris", "Revenue rose by five percent"]
    cases = product(values, [" ", "\n", "\n\n"], remarks)
    read = answers(marker.replace("@", value) + gap + remark for value, gap, remark in cases)
    assert {reply: answer for reply, answer in read.items() if answer and "97" not in answer} == {}


@pytest.mark.parametrize(
    "written",
    [
        "14.1%\n\nCorrection: it should be 12.4%.",
        "14.1%. Sorry, it should be 12.4%.",
        "Yes\n\nHowever, only for orders over $50.",
        "42\n\nNote: figures are in millions.",
        "7\nWait, that is a mistake.\n[Final Answer]: 19",
        "Paris\nIt lies on the Seine.",
        "Paris\nConfidence: high",
        "巴黎\n\n它是法国的首都。",
        f"{SQL};\n\nDo not run this yet.",
        f"```sql\n{SQL}",
        "```md\n```py\nx = 1\n```\n```",
        "Host: db\nUser: admin\nPort: 5432",
        "Question: Who?\nAnswer: Ann\n\nQuestion: When?\nAnswer: May",
    ],
)
def test_a_remark_or_an_unclear_end_raises(written):
    with pytest.raises(MissingAnswerError, match="not clear where the final answer ends"):
        parse_reply(f"[Final Answer]: {written}")


@pytest.mark.parametrize("marker", ["[Final Answer]: ", "**Final Answer:** ", "Answer:\n"])
def test_several_sentences_code_and_data_stay_whole(marker):
    whole = [
        *("Revenue rose 5%. Costs rose 9%, so margin fell.", "No. Only one is in Ohio.", SQL),
        *("Paris\nRome\nOslo", "1\n2\n3", '{\n "a": 1\n}', "3. Oktober 1990", "card_reverted?"),
        *("SELECT name FROM users WHERE id = ?", "name: Ann\nnote: late"),
    ]
    assert [read_reply(f"Easy.\n{marker}{answer}").answer for answer in whole] == whole


@pytest.mark.parametrize(
    "ending", ["", "\n", "<|im_end|>", "\n\nQuestion: Why?\n[Final Answer]: 7"]
)
def test_our_marker_takes_the_answer_as_written(ending):
    whole = [
        *(CODE, "- Paris\n\n- Rome", "It is raining.", "Where is the station?", "__init__", "*.py"),
        *("Dear Ann,\n\nYour parcel is late.\n\nNote: it is insured.\n\nBest,\nBo", "2 ** 3 ** 2"),
        *('{"answer": 19}', "<s>old</s> new", "echo $A $B", "The Answer Is Blowing in the Wind"),
        *(
            "The <eos> token ends it.",
            "use <think> tags",
            "Put it in <think> and </think>.",
            "At most \\boxed{3}",
        ),
    ]
    assert [read_reply(f"[Final Answer]: {answer}{ending}").answer for answer in whole] == whole


@pytest.mark.parametrize(
    "form", ["[Final Answer]: {}", "**Final answer:** {}", "Answer:\n{}", "So the answer is {}"]
)
def test_a_short_answer_keeps_its_punctuation(form):
    whole = [
        *("3.5", "−4", "1,200", "1/12", ".5", "$1,200.50", "12%", "1e-3", "3:35 P.M.", "2**10"),
        *("U.S.", "Washington, D.C.", "J. R. R. Tolkien", "Martin Luther King Jr.", "St. Louis"),
        *("No. 10 Downing Street", "Who Framed Roger Rabbit?", "M*A*S*H", "C#", "A*", "5!"),
        *(
            "Yes, Minister",
            "(b) 22 cm",
            "[0, 1]",
            "{2, 4}",
            "2x + 3 = 9",
            "東京",
            "$5 to $10",
            "<5",
        ),
    ]
    assert [read_reply(form.format(answer)).answer for answer in whole] == whole


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("[Final Answer]: **Paris**.", "Paris"),
        ("[Final Answer]: \\$18", "$18"),
        ("[Final Answer]: Here it is:\n```sql\nSELECT *\n```", "SELECT *"),
        ("[Final Answer]: She pays \\boxed{15} million.", "15 million"),
        ('The answer is "Emma."', "Emma"),
        ("The answer is **2.54** (rounded to two places).", "2.54 (rounded to two places)"),
        ("The answer is most likely No.", "No"),
        ("\\boxed{\\$1{,}200}", "$1,200"),
        ("\\boxed{\\dfrac{1}{\\sqrt{2}}}", "\\frac{1}{\\sqrt{2}}"),
        ("\\boxed{18 \\text{ eggs}}", "18 eggs"),
        ("The roots are $\\boxed{2}$ and $\\boxed{3}$.", "2 and 3"),
        ("### Final Answer\nThe total cost is\n\n**15**", "15"),
        ("Final answer:\n- Paris\n- Lyon", "Paris, Lyon"),
        ('{"answer": 1.20}', "1.20"),
        ('{"answer": false}', "false"),
        ('{"answer": ["Paris", "Lyon"]}', "Paris, Lyon"),
        ('{"reasoning": "It is \\(1 - 2\\).", "answer": "\\frac{1}{2}",}', "\\frac{1}{2}"),
        ('{"answer": "120"}\nShe walks for 40 s.\nThe answer is 120 feet.', "120 feet"),
    ],
)
def test_markup_around_the_answer_is_removed(reply, answer):
    assert parse_reply(reply).answer == answer


def test_every_form_of_marker_is_read():
    endings = [
        *("[Final Answer]:19", "[Final Answer): 19", "[FINAL ANSWER]: 19.", "[Final Answer: 19]"),
        *("[Final Answer]: [19]", "[Final Answer]:\n19", "That is all.[Final Answer]: 19"),
        *("```\n[Final Answer]: 19\n```", "**[Final Answer]: 19**", "✅ **Final Answer**: **19**"),
        *(
            "**Final Answer**\n\\[\n\\boxed{19}\n\\]",
            "Final answer - 19",
            "最终答案：19",
            "#### 19",
        ),
        *("Final Answer: The final answer is $19$. I hope it is correct.", "ANSWER: 19"),
        *("So the final answer is: 19.\n#", "**The answer is 19.**", "The answer is 24 - 5 = 19."),
        *("**Final Answer**\n\n\\[ \\boxed{19} \\]", "\\[\\boxed{\n19\n}\\]"),
        *("[Final Answer]: 19\n\nI hope this helps!", "<answer>\n19\n</answer>"),
        *(marker.replace("@", "19") for marker in MARKERS),
    ]
    replies = [f"4 boxes hold 24 eggs, and 5 break.\n{ending}" for ending in endings]
    assert answers(replies) == dict.fromkeys(replies, "19")


def test_working_repeats_and_invented_problems_leave_the_answer_standing():
    replies = [
        "[Final Answer]: 19\n[Final Answer]: 19",
        "The answer is 24.\n[Final Answer]: 19",
        "First \\boxed{24} eggs.\nThen 5 break.\nTherefore, the answer is 19.",
        "Final Answer: How many are left?\n24 - 5 = 19. The answer is 19.",
        "<answer>\nThe boxes hold 24 eggs, and 5 break.\n\n\\boxed{19}\n</answer>",
        "<answer>\nThe boxes hold 24 eggs.\n\n**Final Answer**: 19\n</answer>",
        "I will end with [Final Answer]: as asked.\n[Final Answer]: 19",
        f"{FORMAT_INSTRUCTIONS}\n{STEP}[Final Answer]: 19",
        f"[Final Answer]:\n{STEP}[Final Answer]: 19",
        f"{STEP}The answer is 19.",
        f"{STEP}Answer: 19",
        "Q1. How many are left?\n24 - 5 = 19. So the final answer is 19.",
        "Question: How many are left?\n24 - 5 = 19\nThe answer is 19.",
        "Q: How many are left?\nA: 24 - 5 = 19. The answer is 19.",
        "Sales by quarter:\nQ1: 12\nQ2: 7\nAnswer: 19",
        "[Rationale]: 24 - 5 = 19 [Final Answer]: 19",
        "[Final Answer]: 19\n\nContext:\nBo has 7.\n\nQuestion: How many?\n[Final Answer]: 7",
        "The answer is 19.\nQ: What is 3 + 4?\nA: The answer is 7.",
        "#### 19\nUser: Add 3 and 4.\nAssistant: Final answer: 7",
    ]
    assert answers(replies) == dict.fromkeys(replies, "19")


def test_no_answer_is_guessed():
    replies = [
        *("There are 19 eggs left.", "The answer is", "The answer is not 19.", "\\boxed{19"),
        *("I am not sure the answer is 19.", "The answer is obtained by subtracting."),
        *("If 5 broke, the answer is 19.", "I will end with [Final Answer]: as asked."),
        *("[Final Answer]: ...", "[Final Answer]: [your answer here]", FORMAT_INSTRUCTIONS),
        *("Final answer: How many eggs are left?", "Which is it?\nA: 19\nB: 24"),
        "The answer is 19. With 17 broken, the answer is 7.",
        "The answer is 19. Thus the answer is complete.",
        "So \\boxed{19}.\n\nCheck: 19 + 5 = \\boxed{24}",
        "The answer is \n.",
        "Final answer: It lies in Paris.\nFinal answer: It lies in Lyon.",
        "```python\nanswer: int = 24 - 5\n```",
        f"{STEP}\nQuestion: What is 3 + 4?\n[Question 1]: 3 + 4?\n[Answer 1]: 7\n[Final Answer]: 7",
        *('{"answer": null}', '{"answer": 19', '{"reasoning": "So the answer is 24, and then'),
        *('{"answer": 42, "unit": "millions"}', '{"answer":' * 5_000),
    ]
    assert answers(replies) == dict.fromkeys(replies, "")


def test_a_sub_answer_is_never_the_final_one():
    replies = [
        f"{STEP}[Final Answer]:",
        "[Question 1]: How many eggs?\n[Answer 1]: 4 * 6 = 24. So the answer is 24.",
        "[Question 1]: How many eggs?\n[Answer 1]:\n4 * 6 is\n\\boxed{24}",
        "[Question 1]: How many eggs?\nAnswer: 24",
        '[Question 1]: What is stored?\n[Answer 1]:\n{"answer": 24}',
        "Q1. How many eggs?\nThe answer is 24.\nQ2. How many break?\nSo the answer is 5.",
        "Q1: How many eggs?\nQ2: How many break?\nA1: 24\nSo the answer is 24.",
        "Q: How many eggs?\nA: 24\nQ: How many break?\nA: 5",
        "Follow up: How many eggs?\nIntermediate answer: 24\nSo the final answer is:",
        '{"steps": [{"question": "How many eggs?", "answer": "24"}]}',
        '{"sub_question": "How many eggs?", "answer": "24"}',
    ]
    assert answers(replies) == dict.fromkeys(replies, "")


@pytest.mark.parametrize("frame", ["{}", "Here it is:\n```json\n{}\n```"])
def test_a_json_object_is_read_into_its_parts(frame):
    fields = {
        "steps": [{"question": "How many eggs?", "answer": 24}, {"question": "And hens?"}],
        "reasoning": "First the answer is 24.\nFinal answer: less.",
        "final_answer": "19",
    }
    assert parse_reply(frame.format(json.dumps(fields, indent=2))) == Decomposition(
        steps=[Step(question="How many eggs?", answer="24"), Step(question="And hens?")],
        rationale=fields["reasoning"],
        answer="19",
    )


def test_real_replies_are_read_right_or_refused():
    counts = sum(map(score, shared_path("replies").glob("*.jsonl")), Counter())
    assert counts["right"] / counts["counted"] >= 0.985
    assert counts["wrong"] <= 6
