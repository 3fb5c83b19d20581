import signal

import pytest

from langchain_icat import TunedExampleSelector
from tests.store.support import PROCESSES, die_after_a_write, exit_code, requests, word_store

QUESTION = "wab wac wad remove wae waf wag"

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def running_selector(place, name):
    """The selector of an application that is never restarted."""
    selector = TunedExampleSelector(word_store(place, collection_name=name), k=3, shortlist=120)
    selector.store.add_examples(requests(60))
    selector.tune()
    selector.warm_up()
    return selector


def assert_agrees_with_a_new_store(running, place, name):
    new = TunedExampleSelector(word_store(place, collection_name=name), k=3)
    expected, found = new.select_with_scores(QUESTION), running.select_with_scores(QUESTION)
    assert new.store.saved_tuning().tuning.report == running.report
    assert {each.id: each.distance for each in found} == pytest.approx(
        {each.id: each.distance for each in expected}, abs=1e-4
    )


def tune_and_die_after_a_write(place, name, fatal):
    die_after_a_write(fatal)
    TunedExampleSelector(word_store(place, collection_name=name), seed=fatal).tune()


def test_a_kill_after_any_write_of_a_tuning_leaves_one_whole(tmp_path, name):
    running = running_selector(tmp_path, name)
    # The record, the parts, the mark that it is whole, and the parts of an earlier tuning.
    for fatal in range(2, 6):
        assert exit_code(tune_and_die_after_a_write, tmp_path, name, fatal) == -signal.SIGKILL
        assert_agrees_with_a_new_store(running, tmp_path, name)


def add_and_tune(place, name, seed, start):
    store = word_store(place, collection_name=name)
    store.add_examples(requests(4, seed))
    start.wait()
    TunedExampleSelector(store, seed=seed).tune()


def test_two_processes_that_tune_at_once_leave_one_whole(chroma_server, name):
    place = chroma_server.url
    running, start = running_selector(place, name), PROCESSES.Barrier(2)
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
    for added in (requests(4, 1)[0], requests(4, 2)[0]):
        assert running.select_examples(added)[0] == added
