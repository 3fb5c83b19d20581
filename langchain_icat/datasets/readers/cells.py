"""Keep a spreadsheet from running a cell as a formula, in a way that reading undoes.

The mark is the spreadsheets' own: an apostrophe in front means that what follows is text.
"""

import re

# Apostrophes that are already there get one more, so that removing one is always right.
_NEEDS_MARK = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])|'+\Z")
EMPTY_TEXT = "'"


def mark_as_text(value: str) -> str:
    """Return the cell to write for a value."""
    return f"'{value}" if _NEEDS_MARK.match(value) else value


def unmark(cell: str) -> str:
    """Return the value that a cell stands for."""
    return cell[1:] if cell.startswith("'") and _NEEDS_MARK.match(cell) else cell
