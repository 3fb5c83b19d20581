import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_icat.store import folder
from tests.deployment.processes import in_a_write, stop_here, stopped
from tests.store.support import nearest_number, numbered, numbers_in, word_store


def stop_in_the_middle_of_a_write(path):
    """Stop with the folder's lock, SQLite's lock, and changes half written to the database."""

    def write():
        database = sqlite3.connect(path / "chroma.sqlite3")
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE embedding_metadata SET string_value = 'half written'")
        stop_here()
        database.rollback()

    store = word_store(path)
    in_a_write(path, write)
    store.add_examples(numbered(200, 201))


def test_readers_get_past_a_stopped_process_while_writers_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_PATIENCE_SECONDS", 0.1)
    store, writer = word_store(tmp_path), word_store(tmp_path)
    store.add_examples(numbered(0, 200))
    with (
        ThreadPoolExecutor(1) as executor,
        stopped(stop_in_the_middle_of_a_write, tmp_path) as child,
    ):
        assert numbers_in(word_store(tmp_path)) == list(range(200))
        with monkeypatch.context() as patch, pytest.raises(TimeoutError, match="resume or end it"):
            patch.setenv("LANGCHAIN_ICAT_TIMEOUT", "0.2")
            writer.add_examples(numbered(300, 301))
        writing = executor.submit(writer.add_examples, numbered(300, 301))
        assert [nearest_number(store, n, shortlist=5) for n in range(10)] == list(range(10))
        assert not writing.done()
        os.kill(child.pid, signal.SIGCONT)
        child.join()
        writing.result()
    assert [nearest_number(store, n, shortlist=5) for n in (200, 300)] == [200, 300]
