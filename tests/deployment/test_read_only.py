"""Root may write anywhere, so each scenario gives up root first."""

import os
import shutil
import signal
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TunedExampleSelector
from langchain_icat.store import folder
from langchain_icat.store.connection import collection_names
from tests.deployment.processes import cut_a_write_short, with_mounts
from tests.store.support import (
    exit_code,
    in_child,
    nearest_number,
    numbered,
    numbers_in,
    requests,
    word_store,
)

NOBODY = 65534


@pytest.fixture
def home():
    """A folder that any user can enter, with a `tmp` that any user can write."""
    with tempfile.TemporaryDirectory() as made:
        Path(made).chmod(0o755)
        Path(made, "tmp").mkdir()
        Path(made, "tmp").chmod(0o777)
        yield Path(made)


@contextmanager
def read_only(*paths):
    everything = [each for path in paths for each in (path, *path.rglob("*"))]
    for each in everything:
        each.chmod(0o555)
    if is_root := os.geteuid() == 0:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        for each in everything:
            each.chmod(0o755)


def build(home):
    """Make a store, and with it every import that another user might not be allowed."""
    tempfile.tempdir = str(home / "tmp")
    store = word_store(home / "pool")
    store.add_examples(numbered(0, 30))
    assert nearest_number(store, 1) == nearest_number(store, 1, shortlist=5) == 1
    return home / "pool"


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def read_and_try_to_write(home):
    warnings.simplefilter("error", UserWarning)
    path = build(home)
    before = contents(path)
    with read_only(path):
        store = word_store(path)
        assert nearest_number(store, 7) == nearest_number(store, 7, shortlist=5) == 7
        assert collection_names(str(path)) == ["icat-examples"]
        warnings.filterwarnings("ignore", "Cannot write the cache")
        [known] = store.add_examples(numbered(0, 1))
        for write in (
            lambda: store.add_examples(numbered(30, 31)),
            lambda: store.delete([known]),
            lambda: word_store(path, collection_name="another"),
        ):
            with pytest.raises(PermissionError, match=r"pool: the folder is read-only"):
                write()
        assert numbers_in(store) == list(range(30))
    assert contents(path) == before
    store.add_examples(numbered(30, 31))
    assert list((home / "tmp").iterdir()) == []


def test_a_read_only_store_is_read_and_a_write_says_why_not(home):
    in_child(read_and_try_to_write, home)


def tune_again_and_load_format_1(home):
    warnings.simplefilter("error", UserWarning)
    tempfile.tempdir = str(home / "tmp")
    shutil.unpack_archive(Path(__file__).parents[1] / "store/tuning_1.zip", home / "old")
    (store := word_store(home / "pool")).add_examples(requests(40))
    report = TunedExampleSelector(store, seed=3).tune()
    with read_only(home / "old", home / "pool"):
        assert TunedExampleSelector(word_store(home / "pool")).tune() == report
        assert store.delete(["unknown"]) == 0
        old = TunedExampleSelector(word_store(home / "old"), k=1, shortlist=20, tenant_key=None)
        return old.select_examples({"question": "waa wba count wca wda"}), old.report.winner


def test_a_read_only_store_keeps_its_seed_and_tunes_format_1_in_memory(home):
    [example], winner = in_child(tune_again_and_load_format_1, home)
    assert (example["metadata"]["verb"], winner) == ("count", "tuned")


def delete_ten(client, _):
    collection = client.get_collection("icat-examples")
    collection.delete(collection.get(limit=10)["ids"])


def follow_a_writer(home):
    path = build(home)
    reader = word_store(path)
    with read_only(path):
        assert reader.count() == 30
    # A `Folder` of its own, as another process has.
    folder.Folder(path).run(delete_ten, "icat-examples", "write")
    with read_only(path):
        return reader.count(), len(list((home / "tmp").iterdir()))


def test_a_reader_sees_what_another_user_writes(home):
    assert in_child(follow_a_writer, home) == (20, 1)


def read_a_half_saved_index(home):
    folder._PATIENCE_SECONDS = 0.05
    path = build(home)
    store = word_store(path)
    store.add_examples(numbered(30, 1010))
    cut_a_write_short(path, lambda: os.truncate(*path.glob("*/index_metadata.pickle"), 10))
    with read_only(path):
        return [nearest_number(store, n, shortlist=9) for n in (0, 500, 1009)]


def test_an_index_that_was_baked_half_saved_is_rebuilt_in_the_copy(home):
    assert in_child(read_a_half_saved_index, home) == [0, 500, 1009]


def read_and_die(home):
    path = build(home)
    with read_only(path):
        store = word_store(path)
    assert store
    os.kill(os.getpid(), signal.SIGKILL)


def test_the_copy_of_a_killed_reader_is_removed_by_the_next(home):
    for _ in range(2):
        assert exit_code(read_and_die, home) == -signal.SIGKILL
        assert len(list((home / "tmp").iterdir())) == 1


def select_with_a_cache_that_cannot_be_written(home, port, name):
    import chromadb

    def nearest(cache, n):
        os.environ["LANGCHAIN_ICAT_CACHE"] = str(home / cache)
        return nearest_number(word_store(client=client, collection_name=name), n)

    client = chromadb.HttpClient(host="127.0.0.1", port=port)
    os.environ["LANGCHAIN_ICAT_CACHE"] = str(home / "warm")
    word_store(client=client, collection_name=name).add_examples(numbered(0, 10))
    nearest("warm", 0)
    warnings.simplefilter("error", UserWarning)
    found = [nearest("not/there/yet", 1)]
    with read_only(home):
        found.append(nearest("warm", 2))
        with pytest.warns(UserWarning, match="Cannot write the cache.*cold"):
            found.append(nearest("cold", 3))
    return found


def test_a_cache_folder_may_be_missing_or_read_only(home, chroma_server, name):
    scenario = select_with_a_cache_that_cannot_be_written
    assert in_child(scenario, home, chroma_server.port, name) == [1, 2, 3]


# As in `docker run --read-only`, only /dev/shm can be written.
CONTAINER = """
for folder in / /tmp /var/tmp "$PWD" "$HOME" '{pool}'; do
    [ "$folder" = / ] || mount --rbind "$folder" "$folder"
    mount -o remount,bind,ro "$folder"
done
mount -t tmpfs shm /dev/shm
"""


def selections(store):
    kinds = TunedExampleSelector, FTDExampleSelector
    selectors = [kind(store, k=3, shortlist=size) for kind in kinds for size in (None, 40)]
    return [each.select_examples({"question": "Who wrote Emma?"}) for each in selectors]


def serve_from_an_image(pool):
    warnings.simplefilter("error", UserWarning)
    lookups, network = [], ("socket.connect", "socket.getaddrinfo")
    sys.addaudithook(lambda event, _: event in network and lookups.append(event))
    os.environ.pop("TMPDIR", None)
    os.chdir(Path.cwd())
    tempfile.tempdir = None
    store = ChromaExampleStore(pool)
    ids = store.add_examples(store.get_examples())
    TunedExampleSelector(store).tune()
    with pytest.raises(PermissionError, match="the folder is read-only"):
        store.delete(ids[:1])
    return selections(store), lookups


def test_a_baked_store_selects_with_nothing_to_write_to_and_no_network(tmp_path, starter):
    store = ChromaExampleStore(tmp_path)
    store.add_examples(starter[:12])
    TunedExampleSelector(store).tune()
    expected = selections(store)
    served = with_mounts(CONTAINER.format(pool=tmp_path), serve_from_an_image, tmp_path)
    assert served == (expected, [])
