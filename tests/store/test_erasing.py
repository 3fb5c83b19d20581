"""What `delete` and `update` remove is in none of a folder's files."""

import itertools
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import chromadb
import numpy as np
import pytest

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from langchain_icat.store import chroma_files, connection
from langchain_icat.store.encoding import _key
from tests.store.support import (
    PROCESSES,
    die_after_a_write,
    exit_code,
    nearest_number,
    numbered,
    numbers_in,
    word_store,
)

SECRET = {
    "question": "is zanzibar quokka owed 東京都 xqzj",
    "answer": "marmalade " * 900,
    "metadata": {"user": "ursula", "wombat": 1},
}
# The full-text index holds runs of three letters, and may share a run's first with the one before.
WORDS = ["zanzibar", "quokka", "xqzj", "京都", r"\u6771", "marmalade", "ursula", "wombat"]
TRACES = [*map(str.encode, WORDS), _key(SECRET["question"])]


def traces_in(folder, traces=TRACES):
    files = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    return [trace for trace in traces if any(trace in file for file in files)]


def stored_vector(store, row_id):
    [(_, vector)] = store._collection.fetch([row_id], "embeddings")
    return vector.astype(np.float32).tobytes()


# Chroma saves its index, and empties its log, after a thousand writes.
@pytest.mark.parametrize("later", [30, 1010])
def test_a_deleted_example_is_in_no_file_and_the_others_go_on(tmp_path, later):
    store = word_store(tmp_path)
    store.add_examples(numbered(0, 20))
    nearest_number(store, 1)
    [secret] = store.add_examples([SECRET])
    traces = [*TRACES, stored_vector(store, secret)]
    store = word_store(tmp_path)
    ids = store.add_examples(numbered(20, later))
    assert traces_in(tmp_path, traces) == traces
    assert store.delete([secret, *ids[::2]]) == 1 + len(ids[::2])
    assert traces_in(tmp_path, traces) == []
    kept = [*range(20), *range(21, later, 2)]
    assert numbers_in(store) == kept
    assert [nearest_number(store, n, shortlist=5) for n in kept[::40]] == kept[::40]
    entries, means = store._collection.get_with_means(store.ids())
    assert means == pytest.approx(store.encoding.means([entry.text for entry in entries]), abs=1e-6)
    assert traces_in(tmp_path, traces) == []
    store.add_examples([SECRET])
    assert FTDExampleSelector(store, k=1, shortlist=5).select_examples(SECRET) == [SECRET]


def test_an_updated_example_is_in_no_file_of_a_tuned_store(tmp_path):
    store = word_store(tmp_path)
    secret, *_ = store.add_examples([SECRET, *numbered(0, 30)])
    TunedExampleSelector(store, output_keys=["answer"]).tune()
    store.update(secret, numbered(30, 31)[0])
    assert traces_in(tmp_path) == []


def test_what_a_store_of_the_first_release_kept_goes_too(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("tuning_1.zip"), tmp_path)
    (aside := tmp_path / "icat.set-aside-1").mkdir()
    store = word_store(tmp_path)
    examples = store.get_examples()
    doomed = [e["answer"].encode() for e in examples if "RENAME" in e.get("answer", "")]
    assert traces_in(tmp_path, doomed) == doomed
    assert store.delete(filter={"metadata.verb": "rename"}) == 15
    # The last is a piece of the stored tuning.
    assert traces_in(tmp_path, [*doomed, b"rename", b"XiZRMuh3WVRJvYza"]) == []
    assert len(list(tmp_path.glob("*/header.bin"))) == 2
    assert not aside.exists()
    assert TunedExampleSelector(store).report.examples == 46


def test_a_servers_folder_is_erased_whatever_databases_it_has(tmp_path):
    with chromadb.PersistentClient(made := tmp_path / "made") as client:
        client._admin_client.create_database("other")
        client.set_database("other")
        other = word_store(client=client)
        secret, *ids = other.add_examples([SECRET, *numbered(0, 1010)])
        other.delete([secret])
        means = other._collection.get_with_means(ids)[1]
    folder = shutil.copytree(made, tmp_path / "pool")
    assert traces_in(folder)
    word_store(folder).delete([secret])
    assert traces_in(folder) == []
    served = shutil.copytree(folder, tmp_path / "served")
    with chromadb.PersistentClient(served, database="other") as client:
        assert (word_store(client=client)._collection.get_with_means(ids)[1] == means).all()


def test_no_memory_of_the_process_is_saved_with_an_index(tmp_path):
    store = word_store(tmp_path)
    for n in range(4):
        store.delete(store.add_examples(numbered(n, n + 2))[:1])
        assert store.count() == 1
        assert not any(any(file.read_bytes()) for file in tmp_path.glob("*/[dl]*.bin"))


def test_a_hundred_examples_are_erased_in_one_pass(tmp_path, monkeypatch):
    store, passes = word_store(tmp_path), []
    ids = store.add_examples(numbered(0, 101))
    erase = connection.erase_deleted
    monkeypatch.setattr(connection, "erase_deleted", lambda home: passes.append(erase(home)))
    assert (store.delete(ids[1:]), len(passes)) == (100, 1)


def update_and_die(path, secret, fatal):
    die_after_a_write(fatal)
    word_store(path).update(secret, numbered(9, 10)[0])


def test_a_kill_during_an_update_leaves_one_of_the_two(tmp_path):
    store = word_store(tmp_path)
    store.add_examples(numbered(0, 3))
    listed = FTDExampleSelector(store, k=9, shortlist=9)
    for fatal in itertools.count(1):
        [secret] = store.add_examples([SECRET])
        if not exit_code(update_and_die, tmp_path, secret, fatal):
            break
        survivor = SECRET if fatal == 1 else numbered(9, 10)[0]
        assert store.get_examples() == [*numbered(0, 3), survivor]
        assert len(listed.select_examples(survivor)) == store.count() == 4
        # The next write completes the update, or forgets it.
        [new] = store.add_examples(numbered(9, 10))
        assert (SECRET in store.get_examples()) == bool(traces_in(tmp_path)) == (fatal == 1)
        store.delete([new])
    assert fatal == 5


def delete_and_die(path, secret, statement):
    def connect(*arguments, real=sqlite3.connect, **options):
        def trace(sql):
            if statement in sql:
                database.set_progress_handler(lambda: os.kill(os.getpid(), signal.SIGKILL), 20)

        (database := real(*arguments, **options)).set_trace_callback(trace)
        database.execute("PRAGMA cache_size = 1")
        return database

    chroma_files.sqlite3.connect = connect
    word_store(path).delete([secret])


@pytest.mark.parametrize("statement", ["rebuild", "VACUUM"])
def test_a_kill_while_erasing_costs_no_other_example(tmp_path, statement):
    store = word_store(tmp_path)
    secret, *_ = store.add_examples([SECRET, *numbered(0, 200)])
    assert exit_code(delete_and_die, tmp_path, secret, statement) == -signal.SIGKILL
    assert (numbers_in(store), nearest_number(store, 7, shortlist=5)) == (list(range(200)), 7)
    store.add_examples([])
    assert traces_in(tmp_path) == []
    with closing(sqlite3.connect(tmp_path / "chroma.sqlite3")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def add_and_delete(path, start):
    store = word_store(path)
    for n in range(start, start + 30, 10):
        store.delete(store.add_examples(numbered(n, n + 10))[1:])
        assert nearest_number(store, n, shortlist=50) == n


def test_processes_that_share_a_folder_go_on_while_each_erases(tmp_path):
    store = word_store(tmp_path)
    with PROCESSES.Pool(2) as pool:
        pool.starmap(add_and_delete, [(tmp_path, 0), (tmp_path, 30)])
    assert numbers_in(store) == list(range(0, 60, 10))
