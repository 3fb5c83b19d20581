"""End a command at once on Ctrl-C, and say how to go on."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from langchain_icat.cli.terminal import tell

_INTERRUPTED = 130


@contextmanager
def resumable() -> Iterator[None]:
    """Wrap work that saves each request as it finishes."""
    from langchain_icat.journal.workers import THREAD_NAME

    try:
        yield
    except KeyboardInterrupt:
        tell("\nStopped. Every finished request is saved, and the same command resumes.")
        if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
            # A usual exit aborts the process if a thread is inside torch.
            os._exit(_INTERRUPTED)
        raise click.exceptions.Exit(_INTERRUPTED) from None
