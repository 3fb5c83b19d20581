"""Write an application's output as JSON, and read it back without importing anything."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel

_CLASS = "__class__"


def as_json(value: Any) -> Any:
    """Return JSON values. A record keeps its class's name, and an unknown object its text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=repr)
    kind = f"{type(value).__module__}:{type(value).__qualname__}"
    if isinstance(value, BaseModel):
        return {_CLASS: kind, **as_json(dict(value))}
    if is_dataclass(value):
        return {_CLASS: kind, **{f.name: as_json(getattr(value, f.name)) for f in fields(value)}}
    # An object's address differs in each process.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def from_json(saved: Any) -> Any:
    """Return what `as_json` was given. Only a pydantic class that is already imported is made."""
    if isinstance(saved, list):
        return [from_json(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    values = {key: from_json(item) for key, item in saved.items() if key != _CLASS}
    if _CLASS not in saved:
        return values
    module, _, name = str(saved[_CLASS]).partition(":")
    kind: Any = sys.modules.get(module)
    for part in name.split("."):
        kind = getattr(kind, "__dict__", {}).get(part)
    if not isinstance(kind, type) or not issubclass(kind, BaseModel):
        raise ValueError(f"{saved[_CLASS]} is not a pydantic class that has been imported.")
    return kind.model_validate(values, by_name=True)


def survives_saving(value: Any) -> bool:
    """Return whether a value comes back from a file as it was."""
    with suppress(Exception):
        return bool(from_json(json.loads(json.dumps(as_json(value)))) == value)
    return False


def digest(value: Any) -> str:
    """Return a short text that changes with a value's content."""
    return hashlib.sha256(json.dumps(as_json(value), sort_keys=True).encode()).hexdigest()[:12]
