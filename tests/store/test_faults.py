import itertools
import os
import random
import resource
import shutil
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector
from langchain_icat.store import folder
from langchain_icat.store.connection import connect
from tests.deployment.processes import cut_a_write_short, in_a_write
from tests.stand_ins.chroma_server import ChromaServer
from tests.stand_ins.scripted import QUESTION, CountingEncoder
from tests.store.support import (
    PROCESSES,
    WordEncoder,
    in_child,
    nearest_number,
    numbered,
    numbers_in,
    word_store,
)


def add_for_ever(path, start, acknowledged):
    store = word_store(path)
    for stop in itertools.count(start + 40, 40):
        store.add_examples(numbered(stop - 40, stop))
        acknowledged.value = stop


def test_a_kill_at_any_moment_loses_nothing_acknowledged(tmp_path):
    chance, acknowledged = random.Random(0), PROCESSES.RawValue("i", 0)
    for _ in range(6):
        before = acknowledged.value
        child = PROCESSES.Process(target=add_for_ever, args=[tmp_path, before, acknowledged])
        child.start()
        while acknowledged.value == before:
            assert child.is_alive()
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.15))
        child.kill()
        child.join()
        store, count = word_store(tmp_path), acknowledged.value
        assert numbers_in(store)[:count] == list(range(count))
        assert nearest_number(store, count - 1) == count - 1


def die_while_the_index_is_saved(path, name):
    def save():
        [file] = path.glob(f"*/{name}")
        os.truncate(file, file.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

    word_store(path).add_examples(numbered(0, 1100))
    in_a_write(path, save)


@pytest.mark.parametrize("name", ["index_metadata.pickle", "data_level0.bin"])
def test_an_index_that_was_half_saved_is_rebuilt(tmp_path, name):
    child = PROCESSES.Process(target=die_while_the_index_is_saved, args=[tmp_path, name])
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    store = word_store(tmp_path)
    assert [nearest_number(store, n, shortlist=50) for n in (0, 700, 1099)] == [0, 700, 1099]
    assert store.get_examples() == numbered(0, 1100)


def touched_index(path):
    """Return the vector index's folder, after a write that touched it and did not finish."""
    word_store(path).add_examples(numbered(0, 20))
    [header] = path.glob("*/header.bin")
    cut_a_write_short(path, header.touch)
    return header.parent


def files_in(index):
    return {file.name: file.read_bytes() for file in index.iterdir()}


def test_recovery_keeps_the_old_index(tmp_path):
    before = files_in(touched_index(tmp_path))
    assert nearest_number(word_store(tmp_path), 7, shortlist=5) == 7
    assert files_in(*tmp_path.glob("icat.set-aside-*")) == before


@pytest.mark.parametrize("change", ["another table", "rows beside the index"])
def test_recovery_moves_nothing_that_it_does_not_know(tmp_path, monkeypatch, change):
    index = touched_index(tmp_path)
    if change == "another table":
        monkeypatch.setattr(folder, "_VECTOR_INDEXES", "SELECT id FROM renamed WHERE name = ?")
    else:
        (index / "rows.parquet").write_text("rows")
    before = set(tmp_path.rglob("*"))
    assert numbers_in(word_store(tmp_path)) == list(range(20))
    assert set(tmp_path.rglob("*")) == before


def test_a_dropped_sibling_leaves_no_index_behind_and_takes_no_other(tmp_path):
    store = word_store(tmp_path)
    store.add_examples(numbered(0, 20))
    before = set(tmp_path.rglob("*"))
    word_store(tmp_path, collection_name="sibling").add_examples(numbered(0, 5))
    assert set(tmp_path.rglob("*")) > before
    for _ in range(2):
        connect(tmp_path, None, "icat-examples").drop("sibling")
    assert set(tmp_path.rglob("*")) == before
    assert nearest_number(store, 7, shortlist=5) == 7


def overwrite_the_middle(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(b"\x55" * 30_000)


DAMAGE = {
    "deleted": lambda file: shutil.rmtree(file.parent),
    "overwritten": lambda file: file.write_bytes(random.Random(0).randbytes(file.stat().st_size)),
    "partly overwritten": overwrite_the_middle,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(tmp_path, starter, damage):
    def select():
        store = ChromaExampleStore(tmp_path, encoder=CountingEncoder())
        store.add_examples(starter[:20])
        return FTDExampleSelector(store, k=20).select_with_scores(QUESTION), store.encoder.calls

    expected, _ = select()
    DAMAGE[damage](*tmp_path.glob("factors/*"))
    (repaired, repairing_calls), (_, later_calls) = select(), select()
    assert {e["question"]: d for e, d in repaired} == pytest.approx(
        {e["question"]: d for e, d in expected}, abs=1e-3
    )
    assert len(repairing_calls) == 2
    assert later_calls == [[QUESTION]]


def add_past_the_largest_file(path):
    store = word_store(path)
    store.add_examples(numbered(0, 100))
    assert nearest_number(store, 3) == 3
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    room = (path / "chroma.sqlite3").stat().st_size + 100_000
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    warnings.simplefilter("ignore")
    with pytest.raises(OSError, match="has space"):
        store.add_examples(numbered(100, 500))
    assert nearest_number(store, 7) == 7
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    store.add_examples(numbered(100, 500))


def test_a_write_that_the_disk_refuses_is_named_and_a_retry_completes(tmp_path):
    in_child(add_past_the_largest_file, tmp_path)
    assert numbers_in(word_store(tmp_path)) == list(range(500))


def test_sixteen_threads_select_while_one_adds_and_deletes(open_store):
    store, done = open_store(encoder=WordEncoder()), threading.Event()
    store.add_examples(numbered(0, 100))

    def select(n):
        found = {nearest_number(store, n)}
        while not done.wait(0.02):
            found.add(nearest_number(store, n))
        return found

    with ThreadPoolExecutor(16) as executor:
        readers = executor.map(select, range(16))
        try:
            for start in range(100, 200, 10):
                store.delete(store.add_examples(numbered(start, start + 10))[1:])
        finally:
            done.set()
        assert list(readers) == [{n} for n in range(16)]
    assert numbers_in(store) == [*range(100), *range(100, 200, 10)]


def add_in_steps(path, start, stop):
    store = word_store(path)
    for n in range(start, stop, 100):
        store.add_examples(numbered(n, n + 100))
        assert nearest_number(store, n, shortlist=50) == n


def test_two_processes_share_a_folder(tmp_path):
    with PROCESSES.Pool(2) as pool:
        pool.starmap(add_in_steps, [(tmp_path, 0, 700), (tmp_path, 500, 1200)])
        store = word_store(tmp_path)
        assert numbers_in(store) == list(range(1200))
        pool.apply(add_in_steps, [tmp_path, 5000, 5100])
    assert [nearest_number(store, n, shortlist=50) for n in (5, 1100, 5050)] == [5, 1100, 5050]


def test_a_server_that_dies_during_a_write_is_named_and_a_retry_completes(tmp_path):
    with ChromaServer(tmp_path) as server, ThreadPoolExecutor(1) as executor:
        store, watcher = word_store(client=server.client()), word_store(client=server.client())
        store.add_examples(numbered(0, 10))
        assert nearest_number(store, 3) == 3
        writing = executor.submit(store.add_examples, numbered(0, 1200))
        while watcher.count() == 10:
            time.sleep(0.01)
        server.kill()
        for call in (writing.result, store.count, store.refresh):
            with pytest.raises(ConnectionError, match="Cannot reach the Chroma server"):
                call()
        assert nearest_number(store, 3) == 3
        server.start()
        store.add_examples(numbered(0, 1200))
        assert numbers_in(store) == numbers_in(watcher) == list(range(1200))
