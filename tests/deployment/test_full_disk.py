"""A real disk that fills up: a small file system that only the test's process sees."""

import shutil
import warnings
from contextlib import suppress

import pytest

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from langchain_icat.store import folder
from tests.deployment.processes import with_mounts
from tests.store.support import nearest_number, numbered, numbers_in, requests, word_store


def on_a_small_disk(function, disk):
    with_mounts(f"mount -t tmpfs -o size=30m disk '{disk}'", function, disk)


def leave_room(disk, size):
    warnings.filterwarnings("ignore", "Cannot write the cache")
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - size))


def add_tune_and_select(disk):
    pool, store = requests(60), word_store(disk / "pool")
    store.add_examples(pool)
    TunedExampleSelector(store).tune()
    kinds = FTDExampleSelector, TunedExampleSelector
    warm = [kind(store, k=1, shortlist=size) for kind in kinds for size in (None, 60)]
    for selector in warm:
        selector.warm_up()
    leave_room(disk, 0)
    for write in [
        lambda: store.add_examples(requests(5, seed=1)),
        TunedExampleSelector(store, seed=1).tune,
        lambda: word_store(disk / "new"),
    ] * 2:
        with pytest.raises(OSError, match="has space"):
            write()
        assert [selector.select_examples(pool[5]) for selector in warm] == [[pool[5]]] * 4
    (disk / "filler").unlink()
    store.add_examples(requests(5, seed=1))
    assert (store.count(), word_store(disk / "new").count()) == (65, 0)


def test_writes_to_a_full_disk_raise_and_warm_selectors_go_on(tmp_path):
    on_a_small_disk(add_tune_and_select, tmp_path)


def fail_at_each_stage_of_a_write(disk):
    # As if the write were larger than the room that a store asks for before it begins.
    folder._LEAST_FREE_BYTES = 0
    store = word_store(disk / "pool")
    store.add_examples(numbered(0, 900))
    failures = 0
    for room in range(0, 2_000_000, 100_000):
        leave_room(disk, room)
        with suppress(OSError):
            store.add_examples(numbered(900, 1100))
            break
        failures += 1
        for _ in range(2):
            with suppress(OSError):
                assert store.count() >= 900
    (disk / "filler").unlink()
    ids = store.add_examples(numbered(900, 1101))
    leave_room(disk, 300_000)
    with pytest.raises(OSError, match=r"Cannot erase.*has space"):
        store.delete(ids[-1:])
    assert store.count() == 1100
    (disk / "filler").unlink()
    store.delete(ids[-1:])
    assert b"item 1100" not in (disk / "pool/chroma.sqlite3").read_bytes()
    assert failures > 2
    assert numbers_in(word_store(disk / "pool")) == list(range(1100))
    assert [nearest_number(store, n, shortlist=50) for n in (0, 950, 1099)] == [0, 950, 1099]


def test_a_disk_that_fills_during_a_write_costs_nothing_once_there_is_room(tmp_path):
    on_a_small_disk(fail_at_each_stage_of_a_write, tmp_path)
