"""Other processes that are forked, stopped or given file systems of their own."""

import ctypes
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from langchain_icat.store.folder import open_folder
from tests.store.support import PROCESSES, in_child

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000


def fork(function):
    """Start `function` in a forked child. Return its pid, and a way to wait for its result."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        faulthandler.dump_traceback_later(100, exit=True)
        try:
            os.write(writing, pickle.dumps((function(), None)))
        except BaseException:
            os.write(writing, pickle.dumps((None, traceback.format_exc())))
        os._exit(0)
    os.close(writing)

    def result():
        with os.fdopen(reading, "rb") as pipe:
            value, failure = pickle.load(pipe)
        os.waitpid(pid, 0)
        assert not failure, failure
        return value

    return pid, result


def in_fork(function):
    return fork(function)[1]()


def stop_here():
    os.kill(os.getpid(), signal.SIGSTOP)


@contextmanager
def stopped(function, *arguments):
    """Run `function` in another process until it calls `stop_here`."""
    child = PROCESSES.Process(target=function, args=arguments)
    child.start()
    try:
        while psutil.Process(child.pid).status() != psutil.STATUS_STOPPED:
            child.join(0.01)
        yield child
    finally:
        child.kill()
        child.join()


def in_a_write(path, action):
    """Call `action` in the middle of a write to the store in a folder."""
    open_folder(path).run(lambda *_: action(), "icat-examples", "write")


def cut_a_write_short(path, action):
    def interrupt():
        action()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_a_write(path, interrupt)


def _mounted(script, function, *arguments):
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(_NEW_USER | _NEW_MOUNTS | _NEW_NETWORK):
        return None
    for file, text in {
        "setgroups": "deny",
        "uid_map": f"0 {user} 1",
        "gid_map": f"0 {group} 1",
    }.items():
        Path("/proc/self", file).write_text(text)
    if subprocess.run(["sh", "-ec", script]).returncode:
        return None
    return [function(*arguments)]


def with_mounts(script, function, *arguments):
    """Run `function` in a process with no network, whose own mounts `script` has changed."""
    if sys.platform != "linux" or not (result := in_child(_mounted, script, function, *arguments)):
        pytest.skip("this system does not let a test make its own mount and network namespaces")
    return result[0]
