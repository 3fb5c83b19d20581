"""Replies written as JSON."""

import json

import pytest

from langchain_icat.parsing.whole_reply import parse_reply, read_reply
from langchain_icat.records import Decomposition, Step


@pytest.mark.parametrize(
    "frame", ["{}", "```json\n{}\n```", "Here it is:\n```\n{}\n```\nDone.", "<think>{{</think>{}"]
)
@pytest.mark.parametrize("indent", [None, 2])
def test_object_is_read_into_its_parts(frame, indent):
    fields = {
        "steps": [{"question": "How many eggs?", "answer": 24}, {"question": "And hens?"}],
        "reasoning": "First the answer is 24.\nFinal answer: less.",
        "final_answer": "19",
    }
    assert parse_reply(frame.format(json.dumps(fields, indent=indent))) == Decomposition(
        steps=[Step(question="How many eggs?", answer="24"), Step(question="And hens?")],
        rationale=fields["reasoning"],
        answer="19",
    )


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('{"answer": 1.20}', "1.20"),
        ('{"answer": 0}', "0"),
        ('{"answer": false}', "false"),
        ('{"answer": ["Paris", "Lyon"]}', "Paris, Lyon"),
        ('{"answer": "\\u6771\\u4eac"}', "東京"),
        ('{"Final Answer": "19", "answer": "24"}', "19"),
        ('[{"answer": "19"}]', "19"),
        ('{"answer": "1300"}\nThe answer is $1,300 earned in a year.', "1300"),
        ("{'reasoning': 'Easy.', 'answer': '19'}", "19"),
        ('{"reasoning": "It is \\(24 - 5\\).", "answer": "19",}', "19"),
        ('{"reasoning": "1. Count.\n2. **Final answer:** less.",\n"answer": "19"}', "19"),
        ('{"reasoning": "Q1. How many?\n24",\n"answer": "19"}', "19"),
        ('{"answer": "\\frac{1}{2}"}', "\\frac{1}{2}"),
        ('{"answer": "\\boxed{19}"}', "19"),
        ('Given {"eggs": 24}:\n{"answer": 19}', "19"),
        ('Format: {"answer": "..."}\n{"answer": 19}', "19"),
        ('{"answer": 7}\nWait, that is a mistake.\n{"answer": 19}', "19"),
        ('{"answer": 19}\n\nQuestion: What is 3 + 4?\n{"answer": 7}', "19"),
        ('{"answer": 7}\n[Final Answer]: 19', "19"),
        ("{'answer': 7} was stale.\nFinal answer: 19", "19"),
        ('[Final Answer]: {"answer": 19}', '{"answer": 19}'),
    ],
)
def test_answer(reply, answer):
    assert parse_reply(reply).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        '{"answer": null}',
        '{"answer": ""}',
        '{"answer": 19',
        '{"answer": "Steven',
        '{"reasoning": "First the answer is 24, and then',
        '{"reasoning": "First the answer is 24.", "answer": null}',
        '{"steps": [{"question": "How many eggs?", "answer": "24"}]}',
        '{"steps": [{"question": "How many eggs?", "answer": "24"}, {"que',
        '{"steps": [{"q": "How many eggs?", "answer": "24"}, {"q',
        '{"steps": [{"step": "Count", "answer": "24"}, {"st',
        '[{"question": "How many?", "answer": "24"}, {"question": "Broken?", "answer": "5"}]',
        '{"sub_question": "How many eggs?", "answer": "24"}',
        '[Question 1]: What is stored?\n[Answer 1]: {"answer": 24}',
        pytest.param('{"a":' * 5_000, id="deep nesting"),
    ],
)
def test_no_answer(reply):
    assert read_reply(reply).answer == ""
