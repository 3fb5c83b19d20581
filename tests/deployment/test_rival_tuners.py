import itertools
import os
import signal
from contextlib import contextmanager

import pytest

from langchain_icat import TunedExampleSelector
from langchain_icat.store.access.connection import Connection
from langchain_icat.store.pool_tuning import PoolTuning, Tuner
from tests.store.support import PROCESSES, requests, word_store

POOL = requests(120)
QUESTION = "wab wac wad remove wae waf wag"

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["folder", "server"])
def place(request, tmp_path):
    return tmp_path if request.param == "folder" else request.getfixturevalue("chroma_server").url


@pytest.fixture
def running(place, name):
    """The selector of an application that is never restarted."""
    selector = TunedExampleSelector(word_store(place, collection_name=name), k=3, shortlist=120)
    selector.store.add_examples(POOL)
    selector.tune()
    selector.warm_up()
    return selector


def whole_tuning(place, name, running):
    """Return the tuning's seed, having checked that a new process and a running one agree."""
    new = TunedExampleSelector(word_store(place, collection_name=name), k=3)
    expected, found = new.select_with_scores(QUESTION), running.select_with_scores(QUESTION)
    assert {each.example["metadata"]["verb"] for each in expected} == {"remove"}
    assert {each.id: each.distance for each in found} == pytest.approx(
        {each.id: each.distance for each in expected}, abs=1e-4
    )
    return new.store.backend.tuning().lesson.seed


def collections_of_vectors(selector):
    chroma = selector.store._chroma
    with chroma.collection("read") as collection:
        prefix = f"icat-tuning-{collection.id.hex}-"
    return [name for name in chroma.names() if name.startswith(prefix)]


def tune_and_die_in_a_write(place, name, fatal, learned):
    turn, writes = Connection._turn, itertools.count(1)

    @contextmanager
    def mortal(self, action, collection, is_write, **options):
        with turn(self, action, collection, is_write, **options) as taken:
            yield taken
            if is_write and next(writes) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    Connection._turn = mortal
    # Learning writes nothing, and would take most of the time.
    Tuner.learn = lambda self, entries, lesson: PoolTuning(learned, lesson)
    TunedExampleSelector(word_store(place, collection_name=name), seed=fatal).tune()


def test_a_kill_in_any_write_of_a_tuning_leaves_one_whole(place, name, running):
    seeds, learned = [0], running.store.backend.tuning().learned
    # Past the seventh write, a tuning only tidies away those before it.
    for fatal in range(1, 9):
        child = PROCESSES.Process(
            target=tune_and_die_in_a_write, args=[place, name, fatal, learned]
        )
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        seeds.append(whole_tuning(place, name, running))
        assert seeds[-1] in (seeds[-2], fatal)
    assert seeds[1] == 0
    assert seeds[-1] == 8
    running.tune()
    assert len(collections_of_vectors(running)) == 1


def add_and_tune(place, name, seed, start):
    store = word_store(place, collection_name=name)
    store.add_examples(requests(4, seed))
    start.wait()
    TunedExampleSelector(store, seed=seed).tune()


def test_two_processes_that_tune_at_once_leave_one_whole(place, name, running):
    start = PROCESSES.Barrier(2)
    children = [
        PROCESSES.Process(target=add_and_tune, args=[place, name, seed, start]) for seed in (1, 2)
    ]
    for child in children:
        child.start()
    while any(child.is_alive() for child in children):
        assert len(running.select_with_scores(QUESTION)) == 3
        children[0].join(0.05)
    assert [child.exitcode for child in children] == [0, 0]
    assert whole_tuning(place, name, running) in (1, 2)
    assert len(collections_of_vectors(running)) == 1
    for added in (requests(4, 1)[0], requests(4, 2)[0]):
        assert running.select_examples(added)[0] == added
