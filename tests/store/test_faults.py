import itertools
import os
import random
import resource
import shutil
import signal
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector
from langchain_icat.store.access import chroma_files, folder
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
    for _ in range(20):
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
    store = word_store(path)
    store.add_examples(numbered(0, 1300))
    with store._chroma.collection("write to", writes=True):
        [file] = path.glob(f"*/{name}")
        os.truncate(file, file.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("name", ["index_metadata.pickle", "header.bin", "data_level0.bin"])
def test_an_index_that_was_half_saved_is_rebuilt(tmp_path, name):
    child = PROCESSES.Process(target=die_while_the_index_is_saved, args=[tmp_path, name])
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    store = word_store(tmp_path)
    assert numbers_in(store) == list(range(1300))
    assert [nearest_number(store, n, shortlist=50) for n in (0, 700, 1299)] == [0, 700, 1299]
    assert word_store(tmp_path).get_examples() == numbered(0, 1300)


def cut_a_write_short(path):
    """Return the vector index's folder, after a write that touched it and did not finish."""
    store = word_store(path)
    store.add_examples(numbered(0, 20))
    [header] = path.glob("*/header.bin")
    with pytest.raises(KeyboardInterrupt), store._chroma.collection("write to", writes=True):
        header.touch()
        raise KeyboardInterrupt
    return header.parent


def files_in(index):
    return {file.name: file.read_bytes() for file in index.iterdir()}


def test_recovery_deletes_nothing(tmp_path):
    before = files_in(cut_a_write_short(tmp_path))
    assert nearest_number(word_store(tmp_path), 7, shortlist=5) == 7
    assert files_in(*tmp_path.glob("icat.set-aside-*")) == before


CHANGES_IN_CHROMA = {
    "another table": "SELECT id, name FROM renamed_segments",
    "ids that are paths": "SELECT '.', 'icat-examples' UNION SELECT 'factors', 'icat-examples'",
    "another collection's index": "SELECT id, 'mine' FROM segments",
    "rows beside the index": None,
}


@pytest.mark.parametrize("change", CHANGES_IN_CHROMA)
def test_recovery_moves_nothing_that_it_does_not_know(tmp_path, monkeypatch, change):
    index = cut_a_write_short(tmp_path)
    if query := CHANGES_IN_CHROMA[change]:
        monkeypatch.setattr(chroma_files, "_VECTOR_INDEXES", query)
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
        store._chroma.drop("sibling")
    assert set(tmp_path.rglob("*")) == before
    assert nearest_number(store, 7, shortlist=5) == 7


def overwrite_the_middle(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(b"\x55" * 30_000)


DAMAGE = {
    "deleted": lambda file: shutil.rmtree(file.parent),
    "emptied": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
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


def add_until_the_disk_is_full(path):
    store = word_store(path)
    store.add_examples(numbered(0, 100))
    assert nearest_number(store, 3) == 3
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    room = (path / "chroma.sqlite3").stat().st_size + 200_000
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    warnings.simplefilter("ignore")
    with pytest.raises(OSError, match="has space"):
        store.add_examples(numbered(100, 2000))
    assert nearest_number(store, 7) == 7
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    kept = numbers_in(word_store(path))
    store.add_examples(numbered(100, 2000))
    return kept


def test_a_full_disk_is_named_and_a_retry_completes(tmp_path):
    assert in_child(add_until_the_disk_is_full, tmp_path)[:100] == list(range(100))
    assert numbers_in(word_store(tmp_path)) == list(range(2000))


def add_without_permission(path):
    word_store(path.with_name("warm-up")).add_examples(numbered(0, 1))
    if os.geteuid() == 0:
        os.setuid(65534)
    with pytest.raises(OSError, match=r"pool.*is writable"):
        word_store(path).add_examples(numbered(3, 4))


def test_a_read_only_folder_is_named_and_untouched():
    with tempfile.TemporaryDirectory() as parent:
        path = Path(parent, "pool")
        word_store(path).add_examples(numbered(0, 3))
        Path(parent).chmod(0o755)
        for each in [path, *path.rglob("*")]:
            each.chmod(0o555)
        in_child(add_without_permission, path)
        for each in [path, *path.rglob("*")]:
            each.chmod(0o755)
        assert numbers_in(word_store(path)) == [0, 1, 2]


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


def add_in_steps(path, start):
    store = word_store(path)
    for n in range(start, start + 1200, 100):
        store.add_examples(numbered(n, n + 100))
        assert nearest_number(store, n, shortlist=50) == n


def test_two_processes_share_a_folder(tmp_path):
    with PROCESSES.Pool(2) as pool:
        pool.starmap(add_in_steps, [(tmp_path, 0), (tmp_path, 1000)])
    store = word_store(tmp_path)
    assert numbers_in(store) == list(range(2200))
    in_child(add_in_steps, tmp_path, 5000)
    assert [nearest_number(store, n, shortlist=50) for n in (5, 2100, 5500)] == [5, 2100, 5500]


def test_a_folder_that_stays_locked_points_to_the_server(tmp_path, monkeypatch):
    store = word_store(tmp_path)
    monkeypatch.setattr(folder, "_WAIT_SECONDS", 0.05)
    with folder.FileLock(tmp_path / "icat.lock"), pytest.raises(OSError, match="Chroma server"):
        store.count()


def test_a_server_that_dies_during_a_write_is_named_and_a_retry_completes(tmp_path):
    with ChromaServer(tmp_path) as server, ThreadPoolExecutor(1) as executor:
        store, watcher = word_store(client=server.client()), word_store(client=server.client())
        store.add_examples(numbered(0, 10))
        assert nearest_number(store, 3) == 3
        writing = executor.submit(store.add_examples, numbered(0, 3000))
        while watcher.count() == 10:
            time.sleep(0.01)
        server.kill()
        for call in (writing.result, store.count, store.refresh):
            with pytest.raises(ConnectionError, match="Cannot reach the Chroma server"):
                call()
        assert nearest_number(store, 3) == 3
        server.start()
        store.add_examples(numbered(0, 3000))
        assert numbers_in(store) == numbers_in(watcher) == list(range(3000))
