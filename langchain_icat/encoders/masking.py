"""Hide the names in a question, so that its form is compared and not its subject."""

import re

# Stores hold vectors made with this pattern, so another pattern needs another setting.
_NAME = re.compile(r"(?<=[^.?!\s] )[A-ZÀ-ÖØ-Þ][\w-]*(?: [A-ZÀ-ÖØ-Þ][\w-]*)*")


def without_names(text: str) -> str:
    """Replace with X each run of capitalised words that does not open a sentence."""
    return _NAME.sub("X", text)
