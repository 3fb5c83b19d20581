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
from tests.deployment.processes import in_a_write
from tests.stand_ins.chroma_server import ChromaServer
from tests.stand_ins.scripted import QUESTION, CountingEncoder
from tests.store.support import (
    PROCESSES,
    exit_code,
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
    for _ in range(3):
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
        assert nearest_number(store, count - 1, shortlist=50) == count - 1


def die_while_the_index_is_saved(path):
    def save():
        for file in path.glob("*/[di]*"):
            os.truncate(file, file.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

    word_store(path).add_examples(numbered(0, 1010))
    in_a_write(path, save)


def test_an_index_that_was_half_saved_is_rebuilt(tmp_path):
    assert exit_code(die_while_the_index_is_saved, tmp_path) == -signal.SIGKILL
    store = word_store(tmp_path)
    assert store.delete(store.ids()[1:2]) == 1
    assert [nearest_number(store, n, shortlist=9) for n in (0, 700, 1009)] == [0, 700, 1009]
    assert store.count() == 1009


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
        store.add_examples(starter[:6])
        found = FTDExampleSelector(store).select_with_scores(QUESTION)
        return {each.id: each.distance for each in found}, store.encoder.calls

    expected, _ = select()
    DAMAGE[damage](*tmp_path.glob("factors/*"))
    (repaired, repairing_calls), (_, later_calls) = select(), select()
    assert repaired == pytest.approx(expected, abs=1e-3)
    assert (len(repairing_calls), later_calls) == (2, [[QUESTION]])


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


def test_threads_select_while_one_adds_and_deletes(tmp_path):
    store, done = word_store(tmp_path), threading.Event()
    store.add_examples(numbered(0, 50))

    def select(n):
        found = set()
        while not (found and done.wait(0.02)):
            found.add(nearest_number(store, n, shortlist=9 if n % 2 else None))
        return found

    with ThreadPoolExecutor(4) as executor:
        readers = executor.map(select, range(4))
        try:
            for start in range(50, 80, 10):
                store.delete(store.add_examples(numbered(start, start + 10))[1:])
        finally:
            done.set()
        assert list(readers) == [{n} for n in range(4)]
    assert numbers_in(store) == [*range(50), 50, 60, 70]


def test_a_server_that_dies_during_a_write_is_named_and_a_retry_completes(tmp_path):
    with ChromaServer(tmp_path) as server, ThreadPoolExecutor(1) as executor:
        store, watcher = word_store(client=server.client()), word_store(client=server.client())
        store.add_examples(numbered(0, 10))
        assert nearest_number(store, 3) == 3
        writing = executor.submit(store.add_examples, numbered(0, 700))
        while watcher.count() == 10:
            time.sleep(0.01)
        server.kill()
        for call in (writing.result, store.count, store.refresh):
            with pytest.raises(ConnectionError, match="Cannot reach the Chroma server"):
                call()
        assert nearest_number(store, 3) == 3
        server.start()
        store.add_examples(numbered(0, 700))
        assert numbers_in(store) == numbers_in(watcher) == list(range(700))
