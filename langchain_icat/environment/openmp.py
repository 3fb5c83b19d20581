"""Let a forked process use torch after its parent has.

A child inherits GNU OpenMP's record of a team of threads, but not the threads, and would wait for
them for ever.
"""

import ctypes
import os
import sys
from typing import Any

_PAUSE_SOFT = 1


def survive_forks() -> None:
    """Dismiss the team before each fork, or where OpenMP cannot, give the child one thread."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_dismiss_team, after_in_child=_work_alone)


def _pause() -> Any:
    return getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)


def _dismiss_team() -> None:
    if "torch" in sys.modules and (pause := _pause()):
        pause(_PAUSE_SOFT)


def _work_alone() -> None:
    # The attribute is missing while another thread is still importing torch.
    set_threads = getattr(sys.modules.get("torch"), "set_num_threads", None)
    if set_threads and not _pause():
        set_threads(1)
