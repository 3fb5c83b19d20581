"""Find the answer in whatever an application returns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from enum import Enum
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from langchain_icat.examples import fields
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import Decomposition
from langchain_icat.scoring.cases import Case, value_text

_RESULT_KEYS = ("structured_response", *fields.ANSWER_KEYS, "result")


def output_text(output: Any, case: Case) -> str:
    """Return the text to set against a case's gold answer."""
    keys = case.answer_keys
    wanted = case.values[keys[0]] if len(keys) == 1 and keys[0] in case.values else None
    return value_text(_answer(output, keys, wanted))


def _answer(output: Any, keys: Sequence[str], wanted: Any) -> Any:
    if isinstance(output, BaseMessage):
        calls = [{"name": c["name"], "args": c["args"]} for c in getattr(output, "tool_calls", ())]
        if len(calls) == 1 and isinstance(wanted, Mapping):
            return calls[0]
        return calls or visible_text(str(output.text)).strip()
    if isinstance(output, Decomposition) and getattr(output, "structured_response", None) is None:
        return output.answer
    output = _plain(output)
    if not isinstance(output, Mapping):
        return output
    if isinstance(wanted, Mapping) and output.keys() == wanted.keys():
        return _data(output)
    if (structured := output.get("structured_response")) is not None:
        return _answer(structured, keys, wanted)
    if len(keys) > 1 and all(key in output for key in keys):
        return {key: _data(output[key]) for key in keys}
    if key := fields.first_key(output, [*keys, *_RESULT_KEYS]):
        return _answer(output[key], (), wanted)
    if isinstance(messages := output.get("messages"), list) and messages:
        return _answer(messages[-1], keys, wanted)
    is_wrapped = len(output) == 1 and not isinstance(wanted, Mapping)
    return _data(next(iter(output.values())) if is_wrapped else output)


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
