"""Give an Excel cell as the text that was typed into it."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from langchain_icat.datasets.errors import DataError
from langchain_icat.datasets.readers.formula_marks import unmarked

_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')


def is_marked_as_text(cell: Any) -> bool:
    """Return whether a cell has the flag by which a workbook saves a leading apostrophe."""
    return bool(getattr(cell, "has_style", False) and cell.style_array.quotePrefix)


def cell_text(cell: Any, place: str) -> str | None:
    """Return a cell's text. Typing `007`, `25%` or `1/12` may have saved a formatted number."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    exact = is_marked_as_text(cell)
    if value is None:
        return "" if exact else None
    if cell.data_type == "e":
        raise DataError(f"{place}: cell {cell.coordinate} holds the error {value}. Correct it.")
    if isinstance(value, str):
        text = unescape(value)
        return text if exact else unmarked(text.replace("\r\n", "\n").strip(), exported=False)
    if isinstance(value, bool):
        return str(value).upper()
    layout = _LITERALS.sub("", cell.number_format).split(";")[0].lower()
    if isinstance(value, date) and "y" not in layout and "d" in layout:
        raise DataError(
            f"{place}: cell {cell.coordinate} is a date without a year ({value:%d %B}), which is "
            "what Excel makes of 1/2 or 3-4. Format the cell as text and type it again."
        )
    if isinstance(value, date) and "y" in layout and "d" not in layout:
        return f"{value:%Y-%m}"
    if isinstance(value, date | time | timedelta):
        return _moment_text(value)
    return _number_text(value, layout)


def _moment_text(value: date | time | timedelta) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).removesuffix(":00") if isinstance(value, time) else str(value)


def _number_text(value: float, layout: str) -> str:
    # Excel keeps 15 digits, so 0.1 + 0.2 is 0.3 there.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in layout:
        return f"{(number * 100).normalize():f}%"
    if "?/" in layout:
        return str(Fraction(value).limit_denominator(10_000))
    return f"{number:f}".zfill(len(layout) if set(layout) == {"0"} else 0)
