"""What every reader is given."""

import json
from typing import NamedTuple

from langchain_icat.datasets.errors import DataError


class DataFile(NamedTuple):
    """A file's bytes, and what the caller asked of them.

    Attributes:
        name: What messages call the file.
        suffix: The format, in lower case.
        content: The bytes.
        split: The sheet of a workbook, or the list of a document that holds several.
        expected: Column names, beyond the usual ones, by which to know a table's header.
    """

    name: str
    suffix: str
    content: bytes
    split: str | None = None
    expected: frozenset[str] = frozenset()

    def text(self) -> str:
        """Return UTF-8, UTF-16 or UTF-32 as text, without a byte-order mark."""
        try:
            return self.content.decode(json.detect_encoding(self.content))
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise DataError(
                f"{self.name}, line {line}: the text is not valid {error.encoding.upper()}. "
                'Save the file with the encoding UTF-8 (in Excel, as "CSV UTF-8").'
            ) from None
