"""What the package takes from its host: its variables, a terminal, and a process that may fork."""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from platformdirs import user_cache_path
from tqdm import tqdm

if TYPE_CHECKING:
    import torch

TIMEOUT_VARIABLE = "LANGCHAIN_ICAT_TIMEOUT"
_LONGEST_SECONDS = 86_400
_OMP_PAUSE_SOFT = 1


def cache_folder() -> Path:
    """Return `$LANGCHAIN_ICAT_CACHE` if it is set, else the user's cache folder."""
    chosen = os.environ.get("LANGCHAIN_ICAT_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("langchain-icat")


def time_limit(default: float) -> float:
    """Return the seconds in `$LANGCHAIN_ICAT_TIMEOUT` if it is set, else the default."""
    chosen = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    with suppress(ValueError):
        if 0 < (seconds := float(chosen or default)) <= _LONGEST_SECONDS:
            return seconds
    raise ValueError(
        f"{TIMEOUT_VARIABLE} is {chosen[:60]!r}. Set it to a number of seconds above 0 and up to "
        f"{_LONGEST_SECONDS}, such as 30."
    )


def progress_bar(description: str, total: int, unit: str = "example") -> "tqdm[NoReturn]":
    """Return a bar that shows only on a terminal, and only once the work has taken a second."""
    return tqdm(desc=description, total=total, unit=unit, disable=None, delay=1, leave=False)


def without_autocast(device: str = "cpu") -> "torch.autocast":
    """Return a context that keeps float32 as float32, even inside the application's autocast."""
    import torch

    return torch.autocast(torch.device(device).type, enabled=False)


class ProcessLock:
    """A lock that lives as long as the process. A child gets it free, whoever held it."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _renew(self) -> None:
        self._lock = threading.Lock()


def survive_forks() -> None:
    """Let a forked process use torch after its parent has.

    A child inherits GNU OpenMP's record of a team of threads, but not the threads, and would wait
    for them for ever. So the team is dismissed before each fork. Where OpenMP cannot do that, the
    child gets one thread.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_dismiss_team, after_in_child=_work_alone)


def _pause() -> Any:
    return getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)


def _dismiss_team() -> None:
    if "torch" in sys.modules and (pause := _pause()):
        pause(_OMP_PAUSE_SOFT)


def _work_alone() -> None:
    # The attribute is missing while another thread is still importing torch.
    set_threads = getattr(sys.modules.get("torch"), "set_num_threads", None)
    if set_threads and not _pause():
        set_threads(1)
