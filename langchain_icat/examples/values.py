"""Write one field's value as text."""

import json
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from langchain_core.documents import Document


def json_text(value: Any) -> str:
    """Return a string as it is, and other data as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_text(value: Any) -> str:
    """Return a string as it is, documents or texts as paragraphs, and other data as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, Document):
        return value.page_content
    if isinstance(value, list | tuple) and all(isinstance(v, str | Document) for v in value):
        return "\n\n".join(map(as_text, value))
    return json_text(value) if isinstance(value, dict | list | tuple | bool) else str(value)


def labelled_choices(choices: Any) -> dict[str, str]:
    """Return each choice by its label: a letter, unless `choices` maps labels to them."""
    if choices is None or isinstance(choices, str):
        return {}
    if not isinstance(choices, Mapping | list | tuple):
        raise TypeError(f"choices={choices!r:.60} must be a list, such as ['red', 'green'].")
    if not isinstance(choices, Mapping):
        labels = ascii_uppercase if len(choices) <= 26 else range(1, len(choices) + 1)
        choices = dict(zip(labels, choices, strict=False))
    return {str(label): as_text(choice) for label, choice in choices.items()}


def choices_text(choices: Any) -> str:
    """Return a text as it is, and otherwise a line for each choice."""
    lines = (f"({label}) {choice}" for label, choice in labelled_choices(choices).items())
    return choices if isinstance(choices, str) else "\n".join(lines)
