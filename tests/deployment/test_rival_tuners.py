import itertools
import os
import signal

import pytest

from langchain_icat import TunedExampleSelector
from langchain_icat.store.connection import Connection, collection_names
from tests.store.support import PROCESSES, requests, word_store

QUESTION = "wab wac wad remove wae waf wag"

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def running_selector(place, name):
    """The selector of an application that is never restarted."""
    selector = TunedExampleSelector(word_store(place, collection_name=name), k=3, shortlist=120)
    selector.store.add_examples(requests(80))
    selector.tune()
    selector.warm_up()
    return selector


def assert_agrees_with_a_new_store(running, place, name):
    new = TunedExampleSelector(word_store(place, collection_name=name), k=3)
    expected, found = new.select_with_scores(QUESTION), running.select_with_scores(QUESTION)
    assert {each.example["metadata"]["verb"] for each in expected} == {"remove"}
    assert {each.id: each.distance for each in found} == pytest.approx(
        {each.id: each.distance for each in expected}, abs=1e-4
    )


def tune_and_die_after_a_write(place, name, fatal):
    run, writes = Connection._run, itertools.count(1)

    def mortal(self, action, collection, job, access):
        result = run(self, action, collection, job, access)
        if access == "write" and next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    Connection._run = mortal
    TunedExampleSelector(word_store(place, collection_name=name), seed=fatal).tune()


def test_a_kill_after_any_write_of_a_tuning_leaves_one_whole(tmp_path, name):
    running = running_selector(tmp_path, name)
    collections = len(collection_names(str(tmp_path)))
    # Past the seventh write, a tuning only tidies away those before it.
    for fatal in range(1, 8):
        child = PROCESSES.Process(target=tune_and_die_after_a_write, args=[tmp_path, name, fatal])
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert_agrees_with_a_new_store(running, tmp_path, name)
    TunedExampleSelector(running.store, seed=99).tune()
    assert len(collection_names(str(tmp_path))) == collections


def add_and_tune(place, name, seed, start):
    store = word_store(place, collection_name=name)
    store.add_examples(requests(4, seed))
    start.wait()
    TunedExampleSelector(store, seed=seed).tune()


@pytest.mark.parametrize("on_server", [False, True])
def test_two_processes_that_tune_at_once_leave_one_whole(tmp_path, chroma_server, name, on_server):
    place = chroma_server.url if on_server else str(tmp_path)
    running, start = running_selector(place, name), PROCESSES.Barrier(2)
    collections = len(collection_names(place))
    children = [
        PROCESSES.Process(target=add_and_tune, args=[place, name, seed, start]) for seed in (1, 2)
    ]
    for child in children:
        child.start()
    while any(child.is_alive() for child in children):
        assert len(running.select_with_scores(QUESTION)) == 3
        children[0].join(0.05)
    assert [child.exitcode for child in children] == [0, 0]
    assert_agrees_with_a_new_store(running, place, name)
    assert len(collection_names(place)) == collections
    for added in (requests(4, 1)[0], requests(4, 2)[0]):
        assert running.select_examples(added)[0] == added
