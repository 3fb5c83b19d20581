"""Find the answer in whatever an application returns."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from enum import Enum
from itertools import takewhile
from typing import Any

from pydantic import BaseModel

from langchain_icat.datasets.questions import number_text
from langchain_icat.datasets.written_lists import written_value
from langchain_icat.examples import fields
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.values import json_text
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import Decomposition
from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.metrics import MetricError

_RESULT_KEYS = (*fields.ANSWER_KEYS, "result", "messages")


def output_text(output: Any, case: Case) -> str:
    """Return the text to set against a case's gold answer, or raise if none can be found."""
    right = right_output(case.outputs)
    wanted = written_value(right) if isinstance(right, str) else right
    answer = _answer(output, case, wanted)
    is_opaque = " at 0x" in repr(answer) and not isinstance(answer, str)
    if is_opaque or (isinstance(answer, Mapping) and not isinstance(wanted, Mapping)):
        raise MetricError(
            f"Cannot find the answer in the output {output!r:.200}. Return the answer itself, "
            f"or a dict with the key {next(iter(case.outputs), 'answer')!r}, or give a metric of "
            "your own."
        )
    text = answer_text(answer)
    # The very value of the case is right, also where that is a list or a choice's position.
    is_as_given = text == answer_text(right) and text not in case.gold.choices
    return case.gold.answer if is_as_given else text


def right_output(outputs: Mapping[str, Any]) -> Any:
    """Return the value of a case's one output key, or a dict of several."""
    return next(iter(outputs.values())) if len(outputs) == 1 else dict(outputs) or None


def answer_text(answer: Any) -> str:
    """Return an answer of any type as text. Of messages, that is the last words or calls."""
    if turns := read_turns(answer):
        calls = [turn.text for turn in takewhile(lambda turn: turn.is_call, reversed(turns))]
        return "\n".join(reversed(calls)) or visible_text(turns[-1].text).strip()
    answer = _data(answer)
    if isinstance(answer, float):
        return number_text(answer)
    return "" if answer is None else json_text(answer)


def _answer(output: Any, case: Case, wanted: Any) -> Any:
    if (calls := getattr(output, "tool_calls", None)) and _is_call_data(wanted):
        listed = [{"name": call["name"], "args": call["args"]} for call in calls]
        return listed[0] if len(listed) == 1 and isinstance(wanted, Mapping) else listed
    if isinstance(output, Decomposition) and getattr(output, "structured_response", None) is None:
        return output.answer
    values = _plain(output)
    if not isinstance(values, Mapping):
        return answer_text(values) if read_turns(values) else values
    if isinstance(wanted, Mapping) and values.keys() == wanted.keys():
        return values
    keys = list(case.outputs)
    if values.get("structured_response") is not None:
        return _answer(values["structured_response"], case, wanted)
    if len(keys) > 1 and all(key in values for key in keys):
        return {key: values[key] for key in keys}
    if key := fields.first_key(values, [*keys, *_RESULT_KEYS]):
        last = values[key][-1:] if key == "messages" and read_turns(values[key]) else []
        return _answer(last[0] if last else values[key], case, wanted)
    if read_turns(output):
        return answer_text(output)
    # A chain may return its inputs too.
    new = [value for key, value in values.items() if key not in case.inputs]
    is_wrapped = len(new) == 1 and not isinstance(wanted, Mapping)
    return _answer(new[0], case, wanted) if is_wrapped else values


def _is_call_data(wanted: Any) -> bool:
    return isinstance(wanted, Mapping | list) and not read_turns(wanted)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return vars(value) if hasattr(value, "__dict__") else asdict(value)
    # NumPy's numbers and arrays.
    return value.value if isinstance(value, Enum) else getattr(value, "tolist", lambda: value)()


def _data(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, Mapping):
        return {str(key): _data(item) for key, item in value.items()}
    return [_data(item) for item in value] if isinstance(value, list | tuple) else value
