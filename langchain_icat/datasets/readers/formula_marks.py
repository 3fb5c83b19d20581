"""Keep a spreadsheet from running a CSV cell as a formula, in a way that reading undoes.

The mark is the spreadsheets' own: an apostrophe in front means that what follows is text.
"""

import re

# Apostrophes that are already there get one more, so that removing one is always right.
_NEEDS_MARK = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r]|\Z)")


def marked(value: str | None) -> str:
    """Return the cell to write. A lone mark tells empty text from no value."""
    if value is None:
        return ""
    return f"'{value}" if _NEEDS_MARK.match(value) else value


def unmarked(cell: str, *, exported: bool) -> str | None:
    """Return the value of a cell. Unless it was `exported`, `'+' means` opens a quotation."""
    if cell.startswith("'") and _NEEDS_MARK.match(cell) and (exported or "'" not in cell[1:]):
        return cell[1:]
    return cell or None
