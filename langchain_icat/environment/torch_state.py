"""Keep torch working whatever the application has done with it: autocast, or a fork."""

import ctypes
import os

import torch

_OMP_PAUSE_SOFT = 1


def without_autocast(device: str = "cpu") -> torch.autocast:
    """Return a context in which float32 stays float32, even inside the caller's autocast."""
    return torch.autocast(torch.device(device).type, enabled=False)


def _survive_forks() -> None:
    """A child inherits GNU OpenMP's team but not its threads, and would wait for them for ever."""
    if dismiss_team := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
        os.register_at_fork(before=lambda: dismiss_team(_OMP_PAUSE_SOFT))
    else:
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


if hasattr(os, "register_at_fork"):
    _survive_forks()
