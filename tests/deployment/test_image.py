"""A container as production runs it: every file system read-only, and no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TunedExampleSelector
from tests.store.support import requests

QUESTION = "wab wac wad remove wae waf wag"
# In namespaces of the test's own. As in `docker run --read-only`, only /dev/shm can be written.
CONTAINER = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec"]
MOUNTS = """
for folder in / /tmp /var/tmp "$PWD" "$HOME" "$POOL"; do
    [ "$folder" = / ] || mount --rbind "$folder" "$folder"
    mount -o remount,bind,ro "$folder"
done
mount -t tmpfs shm /dev/shm
cd "$PWD"
exec "$@"
"""
APPLICATION = """
import json, os, sys, warnings

warnings.simplefilter("error", UserWarning)
lookups = []
network = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in network and lookups.append(event))

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TunedExampleSelector

store = ChromaExampleStore(os.environ["POOL"])
store.add_examples(store.get_examples())
TunedExampleSelector(store).tune()
ids = [
    [each.id for each in kind(store, k=3, shortlist=shortlist).select_with_scores(sys.argv[1])]
    for kind in (TunedExampleSelector, FTDExampleSelector)
    for shortlist in (None, 120)
]
try:
    store.delete(ids[0])
except PermissionError as error:
    print(json.dumps([ids, lookups, str(error)]))
"""


def in_container(pool, *command):
    return subprocess.run(
        [*CONTAINER, MOUNTS, "sh", *command],
        cwd=Path(__file__).parents[2],
        env={k: v for k, v in os.environ.items() if k != "TMPDIR"} | {"POOL": str(pool)},
        capture_output=True,
        text=True,
    )


def test_a_baked_store_selects_with_nothing_to_write_to_and_no_network(tmp_path):
    if not shutil.which("unshare") or in_container(tmp_path, "true").returncode:
        pytest.skip("this system does not let a test make its own mount and network namespaces")
    store = ChromaExampleStore(tmp_path)
    store.add_examples(requests(120))
    assert TunedExampleSelector(store).tune().winner == "tuned"
    tuned, ftd = (
        [each.id for each in kind(store, k=3).select_with_scores(QUESTION)]
        for kind in (TunedExampleSelector, FTDExampleSelector)
    )
    result = in_container(tmp_path, sys.executable, "-c", APPLICATION, QUESTION)
    assert result.returncode == 0, result.stderr
    ids, lookups, refusal = json.loads(result.stdout)
    assert ids == [tuned, tuned, ftd, ftd]
    assert lookups == []
    assert "the folder is read-only" in refusal
