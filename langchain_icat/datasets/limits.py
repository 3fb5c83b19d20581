"""The limits on what is read."""

from langchain_icat.datasets.errors import DataError

MEBIBYTE = 2**20
# As many as a spreadsheet has; AQuA's training split has 97,467.
MAX_ROWS = 2**20
MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_UNPACKED_BYTES = 256 * MEBIBYTE
MAX_YAML_BYTES = 128 * MEBIBYTE
MAX_YAML_ALIAS_GROWTH = 256 * MEBIBYTE
MAX_COLUMNS = 1_000
# As many as Google Sheets allows.
MAX_CELLS = 10_000_000


def check_row_count(count: int, origin: str) -> None:
    """Refuse a source once it has given more than `MAX_ROWS` rows."""
    if count > MAX_ROWS:
        raise DataError(f"{origin}: more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def check_cell_count(count: int, place: str) -> None:
    """Refuse a table once it spans more than `MAX_CELLS` cells."""
    if count > MAX_CELLS:
        raise DataError(
            f"{place}: more than {MAX_CELLS:,} cells, counting empty ones, which is the limit. "
            "Delete the rows and columns that are not needed."
        )


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse `what` if it has more than `limit` bytes."""
    if size > limit:
        raise DataError(f"{what} is larger than the limit of {limit // MEBIBYTE:,} MiB. Split it.")
