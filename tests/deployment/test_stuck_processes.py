import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from langchain_icat.store import factor_cache
from langchain_icat.store.access import folder
from tests.deployment.processes import stop_here, stopped
from tests.store.support import nearest_number, numbered, numbers_in, word_store


def stop_in_the_middle_of_a_write(path):
    """Stop with the folder's lock, SQLite's lock, and changes half written to the database."""
    store = word_store(path)
    with store._chroma.collection("write to", writes=True):
        database = sqlite3.connect(path / "chroma.sqlite3")
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE embedding_metadata SET string_value = 'half written'")
        stop_here()
        database.rollback()
    store.add_examples(numbered(200, 201))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_PATIENCE_SECONDS", 0.1)
    store = word_store(tmp_path)
    store.add_examples(numbered(0, 200))
    return store


def test_readers_get_past_a_stopped_process_and_writers_are_told(store, tmp_path, monkeypatch):
    with stopped(stop_in_the_middle_of_a_write, tmp_path) as child:
        assert numbers_in(word_store(tmp_path)) == list(range(200))
        assert nearest_number(store, 7, shortlist=5) == 7
        with monkeypatch.context() as patch, pytest.raises(TimeoutError, match="resume or end it"):
            patch.setenv("LANGCHAIN_ICAT_TIMEOUT", "0.2")
            store.add_examples(numbered(300, 301))
        os.kill(child.pid, signal.SIGCONT)
        child.join()
    assert nearest_number(store, 200, shortlist=5) == 200


def test_a_waiting_writer_blocks_no_reader_and_goes_on_when_the_process_ends(store, tmp_path):
    with ThreadPoolExecutor(1) as executor:
        with stopped(stop_in_the_middle_of_a_write, tmp_path):
            writing = executor.submit(store.add_examples, numbered(300, 301))
            assert [nearest_number(store, n, shortlist=5) for n in range(20)] == list(range(20))
            assert not writing.done()
        writing.result()
    assert numbers_in(word_store(tmp_path)) == [*range(200), 300]


def test_a_locked_cache_is_waited_for_only_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr(factor_cache, "_BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(*tmp_path.glob("factors/*"))) as database:
        database.execute("BEGIN EXCLUSIVE")
        with pytest.warns(UserWarning, match="Cannot write the cache"):
            assert nearest_number(store, 3, shortlist=5) == 3
            monkeypatch.setattr(factor_cache, "_BUSY_SECONDS", 3600)
            assert nearest_number(store, 150, shortlist=5) == 150
