"""Run a folder's Chroma in a fresh process, on behalf of a forked one.

Embedded Chroma starts threads that it never starts again. A fork leaves them behind, so in the
child even a new client waits for them for ever.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

_CLIENT = 0
_START_SECONDS = 30


class Turn(NamedTuple):
    """A client that is up to date, and the folder that it has open."""

    client: Any
    home: Path


class _Collection(NamedTuple):
    key: int
    attributes: dict[str, Any]


class SideProcess:
    """Runs `python -m module folder`, which must call `serve`."""

    def __init__(self, module: str, folder: Path) -> None:
        incoming, self._requests = Pipe(duplex=False)
        self._replies, outgoing = Pipe(duplex=False)
        with incoming, outgoing:
            ends = [incoming.fileno(), outgoing.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(folder), *map(str, ends)],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                # Ctrl-C is not for it: it ends when its pipe closes.
                start_new_session=True,
            )

    def is_running(self) -> bool:
        """Return whether the process can still be asked."""
        return self._process.poll() is None

    @contextmanager
    def attempt(self, seconds: float, *arguments: Any) -> Iterator[Turn | None]:
        """Enter the served context there. Each call on its client gets `seconds`."""
        ask = partial(self._ask, seconds)
        if (home := ask("enter", *arguments)) is None:
            yield None
            return
        try:
            yield Turn(_Proxy(ask, _CLIENT), home)
        except BaseException:
            with suppress(OSError):
                ask("leave", True)
            raise
        ask("leave", False)

    def disconnect(self) -> None:
        """Close this process's ends of the pipes."""
        self._requests.close()
        self._replies.close()

    def stop(self) -> None:
        """Have the process clean up and end."""
        self.disconnect()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _ask(self, seconds: float, *request: Any) -> Any:
        try:
            self._requests.send((seconds, *request))
            if not self._replies.poll(seconds + _START_SECONDS):
                raise TimeoutError("it did not answer")
            result, error = self._replies.recv()
        except BaseException as failure:
            # A late reply would be taken for the next request's. Ending it also frees the folder.
            self._process.kill()
            self._process.wait()
            if isinstance(failure, EOFError | OSError):
                raise ChildProcessError(
                    "the process that runs Chroma for this forked one failed or ran out of "
                    "time. It starts anew, so repeat the call"
                ) from failure
            raise
        if error:
            raise error
        return result


class _Proxy:
    """Stands for the client, or for a collection, in the side process."""

    def __init__(self, ask: Callable[..., Any], key: int, **attributes: Any) -> None:
        vars(self).update(attributes)
        self._ask = ask
        self._key = key

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: self._unpacked(
            self._ask("call", self._key, method, args, kwargs)
        )

    def _unpacked(self, result: Any) -> Any:
        if isinstance(result, _Collection):
            return _Proxy(self._ask, result.key, **result.attributes)
        return [self._unpacked(each) for each in result] if isinstance(result, list) else result


class _Host:
    def __init__(self, attempt: Callable[..., AbstractContextManager[Turn | None]]) -> None:
        self._attempt = attempt
        self._turn = ExitStack()
        self._objects: list[Any] = []

    def has_turn(self) -> bool:
        return bool(self._objects)

    def enter(self, *arguments: Any) -> Path | None:
        turn = self._turn.enter_context(self._attempt(*arguments))
        if turn is None:
            self._turn.close()
            return None
        self._objects = [turn.client]
        return turn.home

    def call(self, key: int, method: str, args: Any, kwargs: Any) -> Any:
        return self._packed(getattr(self._objects[key], method)(*args, **kwargs))

    def leave(self, has_failed: bool) -> None:
        self._objects = []
        with suppress(InterruptedError), self._turn:
            if has_failed:
                raise InterruptedError

    def _packed(self, result: Any) -> Any:
        from chromadb import Collection

        if isinstance(result, Collection):
            self._objects.append(result)
            attributes = {"name": result.name, "id": result.id, "metadata": result.metadata}
            return _Collection(len(self._objects) - 1, attributes)
        return [self._packed(each) for each in result] if isinstance(result, list) else result


def serve(attempt: Callable[..., AbstractContextManager[Turn | None]]) -> None:
    """Answer the `SideProcess` that started this process, until it goes away."""
    requests, replies = (Connection(int(end)) for end in sys.argv[-2:])
    host = _Host(attempt)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(EOFError, BrokenPipeError):
        while True:
            seconds, name, *arguments = requests.recv()
            # If the asker is stopped in the middle of a turn, ending here frees the folder.
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                reply: tuple[Any, Exception | None] = getattr(host, name)(*arguments), None
            except Exception as error:
                reply = None, error
            if not host.has_turn():
                signal.setitimer(signal.ITIMER_REAL, 0)
            replies.send(reply)
    host.leave(has_failed=True)
