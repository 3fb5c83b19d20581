"""What every reader is given."""

import re
import warnings
from typing import NamedTuple

import chardet

from langchain_icat.datasets.errors import DataError

# Unicode, Windows-1252 and the East Asian code pages. Others of one byte a letter are left out,
# because a short file in Windows-1252 can pass for one of them.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp932", "cp949", "gb18030", "big5"),
)
_REMEDY = 'Save the file with the encoding UTF-8 (in Excel, as "CSV UTF-8").'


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
        """Return the bytes as text, with a warning if they are not Unicode."""
        content = self.content
        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
        # ASCII with many control characters, such as a terminal's colours, is given no name.
        encoding = found["encoding"] or "utf-8"
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            raise DataError(f"{self.name}: cannot read it as text. {_REMEDY}") from None
        if not encoding.lower().startswith("utf") and (odd := re.search(r"[^\0-\x7f]", text)):
            sample = text[max(odd.start() - 15, 0) : odd.end() + 15]
            warnings.warn(
                f"{self.name} is not Unicode and was read as {encoding}, which gives {sample!r}. "
                f"Check that this is right. {_REMEDY}",
                stacklevel=2,
            )
        return text
