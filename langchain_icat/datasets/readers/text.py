"""Read a file's text."""

import json
from pathlib import Path

from langchain_icat.datasets.rows import MAX_FILE_BYTES, DataError, check_size


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Return the text of a file of at most `limit` bytes, with its line ends as they are."""
    check_size(path.stat().st_size, limit, f"{path}: the file")
    return decode(path.read_bytes(), str(path))


def decode(content: bytes, origin: str) -> str:
    """Return UTF-8, UTF-16 or UTF-32 as text, without a byte-order mark."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{origin}, line {line}: the text is not valid {error.encoding.upper()}. "
            'Save the file with the encoding UTF-8 (in Excel, as "CSV UTF-8").'
        ) from None
