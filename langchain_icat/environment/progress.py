"""Progress bars for long work."""

from typing import NoReturn

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str = "example") -> "tqdm[NoReturn]":
    """Return a bar that shows only on a terminal, and only once the work has taken a second."""
    return tqdm(desc=description, total=total, unit=unit, disable=None, delay=1, leave=False)
