"""Which answer counts when a reply holds several, and what never counts."""

import pytest

from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.whole_reply import parse_reply, read_reply
from langchain_icat.records import Decomposition, Step

STEP = "[Question 1]: How many eggs?\n[Answer 1]: 24\n"


@pytest.mark.parametrize("ending", ["[Final Answer]: 19", "The answer is 19.", "#### 19", "A: 19"])
@pytest.mark.parametrize(
    "run_on",
    [
        "\n\nQuestion: What is 3 + 4?\n[Rationale]: 3 + 4 = 7\n[Final Answer]: 7",
        "\n\n[Question 1]: What is 3 + 4?\n[Answer 1]: 7\n[Final Answer]: 7",
        "\nQ: What is 3 + 4?\nA: The answer is 7.",
        "\n\nTom has 3 pens and buys 4. How many has he?\n3 + 4 = 7. The answer is 7.\n#### 7",
        "\n\n### Problem 2:\nAdd 3 and 4.\nThe answer is \\boxed{7}.",
        "\nUser: Add 3 and 4.\nAssistant: Final answer: 7",
        "<|im_end|>\n<|im_start|>user\nAdd 3 and 4.\n[Final Answer]: 7",
        "<|endoftext|>Add 3 and 4.\n[Final Answer]: 7",
    ],
)
def test_first_answer_counts_when_the_model_runs_on(ending, run_on):
    assert parse_reply(f"{STEP}\n{ending}{run_on}") == Decomposition(
        steps=[Step(question="How many eggs?", answer="24")], answer="19"
    )


@pytest.mark.parametrize(
    "reply",
    [
        "[Final Answer]: 19\n[Final Answer]: 7",
        "[Final Answer]: 19\n\nHad 17 broken, the answer would be 7.",
        "The answer is 19.\n\nNote: if 17 break, the answer is 7.",
        "The answer is 19. If 17 had broken, the answer would be 7.",
        "The answer is 19. Q: What is 3 + 4? A: The answer is 7.",
        "The answer is 19. The answer is positive, as expected.",
        "The answer is 19.\nOption A says 40. This is incorrect.",
        "The answer is 19. Thus the answer is complete.",
        "The answer is 19, but if 17 break the answer is 7.",
        "The answer is 19.\nLet me check that the answer is 7 more than 12.",
        "Answer: 19\n\nExplanation: the answer is the number of whole eggs.",
        "Final answer: 19\nExplanation: at first the answer is 24, then 5 break.",
        "[Final Answer]: 7\nWait, that is a mistake.\n[Final Answer]: 19",
        "[Final Answer]: 7\n\nWait, I misread. The correct answer is 19.",
        "[Final Answer]: 7\n\nCorrection: 24 - 5 is 19.\n**Final Answer:** 19",
        "Final answer: 7\n\nOops.\n\nCorrected final answer: 19",
        "The final answer is 7. Wait, no: 24 - 5 = 19. The answer is 19.",
        "\\boxed{7}\nWait, I subtracted wrongly.\nThe answer is 19.",
        "The answer is 7. Hmm, 24 - 5 is more. So the answer is 19.",
        "First \\boxed{24} eggs.\nThen 5 break.\nTherefore, the answer is 19.",
        "First \\boxed{24} eggs, and after the fall \\boxed{19}.",
        "The final answer is 20 - 1. So the answer is 19.",
        "I will put the final answer in \\boxed{}.\n\\boxed{19}",
        "I must end with [Final Answer]: followed by a number.\n24 - 5 = 19\n[Final Answer]: 19",
        "[Final Answer]: <answer>\n24 - 5 = 19\n[Final Answer]: 19",
        f"{FORMAT_INSTRUCTIONS}\n{STEP}[Final Answer]: 19",
        f"[Final Answer]: 19\n{STEP}",
        f"{STEP}The answer is 19.",
        f"{STEP}Answer: 19",
        "Q1. How many eggs?\nThe answer is 24.\nQ2. How many break?\nThe answer is 5.\n\n#### 19",
        "Question: How many are left?\nAnswer: 19",
        "Question: How many are left?\n24 - 5 = 19\nThe answer is 19.",
        "Q: How many are left?\nA: 24 - 5 = 19. The answer is 19.",
        "Q1. How many eggs?\n24\nQ2. How many are left?\n24 - 5 = 19. So the answer is 19.",
        "#### Working\n24 - 5 = 19\n#### Answer\n19",
        "#### 1. Count\n24\n#### 2. Subtract\nThe answer is 19.",
        "Final Answer: What's P(x)?\nIt is 24 - 5. So the answer is 19.",
        "Answer:\nThere are 24 eggs. Of them 5 break.\n\nSo the answer is 19.",
        "Final answer:\n24 - 5 = 19",
        "Final answer:\n4 * 6 = 24\n24 - 5 = 19",
        "Final answer:\n\\[\n4 \\times 6 = 24\n\\]\n\\[\n24 - 5 = 19\n\\]",
        "Step 1: Count.\nAnswer: 24\nStep 2: Subtract.\nAnswer: 19",
        'The data is {"answer": 7}, which is stale.\nSo the answer is 19.',
        "Step 1: 24 - 5 = 19. The answer is 19.\nStep 2: Check that 19 + 5 = 24.",
        "So $\\boxed{19}$.\n\n**Verification:** 19 + 5 = $\\boxed{24}$",
        "The answer is 19. Wait, let me verify: 19 + 5 = 24. Yes.",
        "Sales by quarter:\nQ1: 12\nQ2: 7\nAnswer: 19",
        "[Final Answer]:\n[Question 1]: How many?\n[Answer 1]: 24\n[Final Answer]: 19",
        "<answer>\nFrom the table:\n- Eggs: 24\n- Broken: 5\n\nSo \\boxed{19} are left.\n</answer>",
        "<answer>\nThe boxes hold **24**.\n\nFinal answer: 19\n</answer>",
        "Final answer: Is it 24 because none broke?\nThe answer is 19.",
        "The answer is 24.\nFinal answer: if 5 break, the answer is 19.",
        "I will use <answer> tags.\n<answer>19</answer>",
        'The answer to "How many are left?" is 19.',
    ],
)
def test_the_answer_meant_is_chosen(reply):
    assert parse_reply(reply).answer == "19"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer:\nAda has 5 pens. Bo has 7. Therefore, Bo has more.", "Bo has more"),
        ("Answer:\n1. Ada has 5 pens.\n2. Bo has 7.\n3. So Bo has more.", "Bo has more"),
        ("Answer:\nStep 1: Ada has 5.\n\nStep 2: Thus, Bo has more.", "Bo has more"),
        ("Answer: Paris. It lies on the Seine. So it has many bridges.", "Paris"),
        ("Answer: Yes, it is. Cats purr. So they can.", "Yes"),
        ("Final answer: Bo has more pens than Ada has. He has 7.", "Bo has more pens than Ada has"),
    ],
)
def test_a_passage_gives_its_conclusion(reply, answer):
    assert parse_reply(reply).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The answer is Mars. Wait, I misread. The answer is the moon.", "the moon"),
        ("The answer is 5. Two more come. So the answer is seven.", "seven"),
        ("[Final Answer]: Yes, the answer would be yes.", "Yes"),
    ],
)
def test_a_later_answer_in_words(reply, answer):
    assert parse_reply(reply).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        STEP,
        f"{STEP}[Question 2]: How many break?",
        f"{STEP}[Final Answer]:",
        "[Question 1]: How many eggs?\n[Answer 1]: The answer is 24.",
        "[Question 1]: How many eggs?\n[Answer 1]: 4 * 6 = 24. So the answer is 24.",
        "[Question 1]: How many eggs?\n[Answer 1]: \\boxed{24}",
        "[Question 1]: How many eggs?\n[Answer 1]:\n4 * 6 is\n\\boxed{24}",
        "[Question 1]: How many eggs?\nAnswer: 24",
        "Q1. How many eggs?\nThe answer is 24.",
        "Q1. How many eggs?\nThe answer is 24.\nQ2. How many break?\nSo the answer is 5.",
        "Q1: How many eggs?\nQ2: How many break?\nA1: 24\nSo the answer is 24.",
        "Q: How many eggs?\nA: 24\nQ: How many break?\nA: 5",
        "Follow up: How many eggs?\nIntermediate answer: 24",
        "Follow up: How many eggs?\nIntermediate answer: 24\nSo the final answer is:",
        "Step 1: Count the eggs.\nAnswer: 24\nStep 2: Subtract the broken",
        "The answer to the first question is 24.",
        "The answer to sub-question 1 is 24.",
        "How many eggs? The answer is 24.\nNext, we need to find how many break.",
        "[Question 1]: How many eggs?\n[Answer 1]: 24. This is not the final answer: 5 break.",
        f"{STEP}\nQuestion: What is 3 + 4?\n[Question 1]: 3 + 4?\n[Answer 1]: 7\n[Final Answer]: 7",
    ],
)
def test_a_sub_answer_is_never_the_final_one(reply):
    assert read_reply(reply).answer == ""


@pytest.mark.parametrize(
    "reply",
    [
        "24 - 5 = 19",
        "There are 19 eggs left.",
        "The answer is",
        "The answer is _____.",
        "The answer is not 19.",
        "I am not sure the answer is 19.",
        "I don't know what the answer is. Sorry about that.",
        "If the answer is 19, then 5 broke.",
        "Some say the answer is 19.",
        "The answer is obtained by subtracting.",
        "Maybe the answer is 19?",
        "To get the final answer: subtract 5 from 24.",
        "[Final Answer]: ...",
        "[Final Answer]: **",
        "[Final Answer]: [your answer here]",
        "Final answer: How many eggs are left?",
        "[Final Answer]: 7\n\nWait, that is wrong. Let me redo it.",
        "The answer is 7. Wait, no, that is not right.",
        "Final Answer:\nLet me think about it.",
        "Answer:\nAda Byron was a writer and mathematician. She lived in London.",
        "Which is it?\nA: 19\nB: 24",
        "#### Summary",
        "The answer is 7. That is wrong.",
        "The answer is 7. Hmm, 24 - 5 is more. That was wrong.",
        "The answer is 7. Actually, it is 19.",
        "My first guess was that the answer is 7.",
        "The answer should be a whole number.",
        "Which is it?\nA: 19\n\nB: 24",
        "Final answer: see below",
        "Final answer:\n| City | Eggs |\n|---|---|\n| Paris | 19 |",
        "\\boxed{19",
        "\\boxed{}",
        "```python\nanswer: int = 24 - 5\nprint(answer)\n```",
        FORMAT_INSTRUCTIONS,
    ],
)
def test_no_answer_is_guessed(reply):
    with pytest.raises(MissingAnswerError) as caught:
        parse_reply(reply)
    assert caught.value.llm_output == reply
