"""A real `chroma run` on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ChromaServer:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        program = Path(sys.executable).with_name("chroma")
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--path", self.folder]
        self._process = subprocess.Popen([program, "run", *options], stdout=subprocess.DEVNULL)
        while True:
            try:
                self.client()
            except ValueError:
                assert self._process.poll() is None, "the Chroma server did not start"
                time.sleep(0.1)
            else:
                return

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self._process.pid, os.WUNTRACED)
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def client(self):
        import chromadb

        return chromadb.HttpClient(host="127.0.0.1", port=self.port)
