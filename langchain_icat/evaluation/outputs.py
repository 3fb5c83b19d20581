"""Find the answer in whatever an application returns, and save that output for another day."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter

from langchain_icat.datasets.loading import Case
from langchain_icat.datasets.rows import written_value
from langchain_icat.examples.keys import ANSWER_KEYS
from langchain_icat.examples.turns import last_reply, read_turns
from langchain_icat.examples.values import json_text, number_text
from langchain_icat.parsing.messages import visible_text
from langchain_icat.records import Decomposition
from langchain_icat.scoring.metrics import MetricError

_RESULT_KEYS = (*ANSWER_KEYS, "result", "messages")
_CLASS_KEY = "__class__"
_CONTAINERS = (tuple, set, frozenset)


def answer_text(output: Any, case: Case) -> str:
    """Return the text to set against a case's gold answer, or raise if none can be found."""
    outputs = case.example.outputs
    right = next(iter(outputs.values())) if len(outputs) == 1 else dict(outputs)
    wanted = written_value(right) if isinstance(right, str) else right
    answer = _answer(output, case, wanted)
    is_opaque = not isinstance(answer, str) and " at 0x" in repr(answer)
    if is_opaque or (isinstance(answer, Mapping) and not isinstance(wanted, Mapping)):
        raise MetricError(
            f"Cannot find the answer in the output {output!r:.200}. Return the answer itself, "
            f"or a dict with the key {next(iter(outputs), 'answer')!r}, or give a metric of "
            "your own."
        )
    text = output_text(answer)
    # The very value of the case is right, also where that is a list or a choice's position.
    is_as_given = text and text == output_text(right) and text not in case.gold.choices
    return case.gold.answer if is_as_given else text


def output_text(value: Any) -> str:
    """Return a value as text without thoughts. Of messages, that is the last reply or calls."""
    value = (last_reply(value) or "") if read_turns(value) else _plain(value)
    if isinstance(value, str):
        return visible_text(value).strip()
    if isinstance(value, float):
        return number_text(value)
    return "" if value is None else json_text(value)


def _answer(output: Any, case: Case, wanted: Any) -> Any:
    """Return the part of an output that stands where the case has the value `wanted`."""
    wants_data = isinstance(wanted, Mapping | list) and not read_turns(wanted)
    if wants_data and (calls := getattr(output, "tool_calls", None)):
        listed = [{"name": call["name"], "args": call["args"]} for call in calls]
        return listed[0] if len(listed) == 1 and isinstance(wanted, Mapping) else listed
    if isinstance(output, Decomposition) and getattr(output, "structured_response", None) is None:
        return output.answer
    values, keys = _plain(output), list(case.example.outputs)
    if not isinstance(values, Mapping) or (wants_data and set(map(str, wanted)) == values.keys()):
        return output_text(values) if read_turns(values) else values
    if values.get("structured_response") is not None:
        return _answer(values["structured_response"], case, wanted)
    if len(keys) > 1 and all(key in values for key in keys):
        return {key: values[key] for key in keys}
    if key := next((k for k in (*keys, *_RESULT_KEYS) if values.get(k) is not None), None):
        is_chat = isinstance(values[key], list) and wants_data and read_turns(values[key])
        return _answer(values[key][-1] if is_chat else values[key], case, wanted)
    if read_turns(output):
        return output_text(output)
    # A chain may return its inputs too.
    new = [value for key, value in values.items() if key not in case.example.inputs]
    is_wrapped = len(new) == 1 and not isinstance(wanted, Mapping)
    return _answer(new[0], case, wanted) if is_wrapped else values


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    # NumPy's numbers and arrays.
    return value.value if isinstance(value, Enum) else getattr(value, "tolist", lambda: value)()


def as_json(value: Any, exact: bool = False) -> Any:
    """Return JSON values. A record keeps its class's name, and an unknown object its text.

    With `exact`, a tuple or a set keeps its class's name too.
    """
    kind = {_CLASS_KEY: f"{type(value).__module__}:{type(value).__qualname__}"}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(item, exact) for key, item in value.items()}
    if isinstance(value, (list, *_CONTAINERS)):
        items = [as_json(item, exact) for item in value]
        items = items if isinstance(value, list | tuple) else sorted(items, key=repr)
        return {**kind, "items": items} if exact and type(value) in _CONTAINERS else items
    if isinstance(value, BaseModel) or is_dataclass(value):
        return {**kind, **as_json(_plain(value), exact)}
    # An object's address differs in each process.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def digest(value: Any) -> str:
    """Return the text by which a saved run knows a value, whatever ids LangChain drew for it."""
    with np.printoptions(threshold=sys.maxsize):
        text = re.sub(r'"lc_[0-9a-f-]{36}"', "", json.dumps(as_json(value), sort_keys=True))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def saved_output(output: Any) -> dict[str, Any]:
    """Return an output's `value` as JSON, and whether it `is_whole`: that it comes back equal."""
    value, is_whole = as_json(output, exact=True), False
    with suppress(Exception):
        is_whole = bool(restored_output(json.loads(json.dumps(value))) == output)
    return {"value": value, "is_whole": is_whole}


def restored_output(value: Any) -> Any:
    """Return what was saved. A file can name only a record's class that is already imported."""
    if not isinstance(value, dict):
        return list(map(restored_output, value)) if isinstance(value, list) else value
    values = {key: restored_output(item) for key, item in value.items() if key != _CLASS_KEY}
    if _CLASS_KEY not in value:
        return values
    module, _, name = str(value[_CLASS_KEY]).partition(":")
    kind: Any = sys.modules.get(module)
    for part in name.split("."):
        kind = getattr(kind, "__dict__", {}).get(part)
    if kind in _CONTAINERS:
        return kind(values["items"])
    if not (isinstance(kind, type) and (issubclass(kind, BaseModel) or is_dataclass(kind))):
        raise ValueError(f"{value[_CLASS_KEY]} is no class of records that has been imported.")
    return TypeAdapter(kind).validate_python(values, by_name=True)
