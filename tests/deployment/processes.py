"""Other processes that are forked or stopped."""

import faulthandler
import os
import pickle
import signal
import traceback
from contextlib import contextmanager

import psutil

from tests.store.support import PROCESSES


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
