"""Each scenario runs in a process of its own, as a fork of pytest's would copy its threads."""

import subprocess
import sys
import threading
import time

import chromadb
import psutil
import pytest

from tests.deployment.processes import fork, in_a_write, in_fork
from tests.store.support import in_child, nearest_number, numbered, numbers_in, word_store


def fork_while_a_thread_has_the_folder(path):
    store = word_store(path)
    store.add_examples(numbered(0, 20))
    client = chromadb.EphemeralClient()
    embedded = word_store(client=client)
    has_folder, has_forked = threading.Event(), threading.Event()

    def hold():
        has_folder.set()
        has_forked.wait()

    def work():
        store.add_examples(numbered(20, 30))
        anew = word_store(path)
        with pytest.raises(ValueError, match="Cannot create the collection 'a b'"):
            word_store(path, collection_name="a b")
        for call in (embedded.count, lambda: word_store(client=client)):
            with pytest.raises(OSError, match=r"forked.*the folder in place of client="):
                call()
        found = nearest_number(anew, 25, shortlist=5)
        anew.delete(filter={"n": 29})
        [side] = psutil.Process().children()
        side.kill()
        while side.status() != psutil.STATUS_ZOMBIE or side.num_threads() > 1:
            time.sleep(0.01)
        return found, numbers_in(anew)

    threading.Thread(target=in_a_write, args=[path, hold]).start()
    has_folder.wait()
    _, result = fork(work)
    has_forked.set()
    return result(), nearest_number(store, 27, shortlist=5)


def test_a_folder_works_on_both_sides_of_a_fork(tmp_path):
    assert in_child(fork_while_a_thread_has_the_folder, tmp_path) == ((25, list(range(29))), 27)


UNGUARDED = """
import multiprocessing, sys
from langchain_icat.store.connection import connect

print("started", flush=True)
chroma = connect(sys.argv[1], None, "pool")
chroma.settings(lambda: {"made by": "the parent"})

def work():
    return chroma.settings(dict)

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(work))
"""


def test_a_pools_worker_needs_no_main_guard_and_leaves_nothing_behind(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    # This waits for every process that has inherited the output, and so for the side process too.
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("started\n{'made by': 'the parent'}\n", "")


def sockets_used_after_a_fork(port, name):
    def local_ports():
        return {each.laddr.port for each in psutil.Process().net_connections("tcp")}

    def work(open_store):
        inherited, store = local_ports(), open_store()
        return store.count(), len(local_ports() - inherited)

    client = chromadb.HttpClient(host="127.0.0.1", port=port)
    store = word_store(client=client, collection_name=name)
    store.add_examples(numbered(0, 3))
    return (
        in_fork(lambda: work(lambda: store)),
        in_fork(lambda: work(lambda: word_store(client=client, collection_name=name))),
        store.count(),
    )


def test_a_child_never_talks_over_its_parents_socket(chroma_server, name):
    inherited, anew, parent = in_child(sockets_used_after_a_fork, chroma_server.port, name)
    assert (inherited[0], anew[0], parent) == (3, 3, 3)
    assert inherited[1] > 0
    assert anew[1] > 0
