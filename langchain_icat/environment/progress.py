"""Progress bars for long work, and silence from libraries otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from typing import NoReturn

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str = "example") -> "tqdm[NoReturn]":
    """Return a bar that shows only on a terminal, and only once the work has taken a second."""
    return tqdm(desc=description, total=total, unit=unit, disable=None, delay=1, leave=False)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the bar and the report of unused weights that transformers prints on each load."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    hook = logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True})
    )
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
