"""An example's parts, whatever its keys are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_icat.examples import fields
from langchain_icat.examples.values import as_text, choices_text, json_text


@dataclass(frozen=True)
class Example:
    """What an example asks and how it answers, each part as text. Metadata is left out."""

    input: str
    output: str
    reasoning: str = ""
    context: str = ""
    choices: str = ""


def read_example(values: Mapping[str, Any], input_keys: Sequence[str] = ()) -> Example:
    """Return the parts of an example whose selector compares `input_keys`."""
    asking = fields.input_keys_of(values, input_keys)
    parts = (*asking, "context", "choices", "reasoning", *fields.METADATA_KEYS)
    others = [key for key in values if key not in parts]
    # A solution beside an answer is its reasoning, and without one it is the answer.
    others = [key for key in others if key not in fields.REASONING_KEYS] or others
    answering = fields.first_key(values, fields.ANSWER_KEYS) or (len(others) == 1 and others[0])
    if not asking or not answering:
        raise ValueError(
            f"Cannot tell the question and the answer among an example's keys {list(values)}. "
            "Call them 'question' and 'answer'; load_examples(..., columns=) renames keys."
        )
    reasons = (as_text(values.get(k)).strip() for k in fields.REASONING_KEYS if k != answering)
    return Example(
        input="\n".join(as_text(values[key]) for key in asking),
        output=json_text(values[answering]),
        reasoning=next(filter(None, reasons), ""),
        context=as_text(values.get("context")),
        choices=choices_text(values.get("choices")),
    )
