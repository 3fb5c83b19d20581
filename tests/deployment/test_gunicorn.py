import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from tests.store.support import requests

QUESTIONS = [example["question"] for example in requests(6)]


def test_preloaded_selectors_work_in_two_workers(chroma_server, name, tmp_path):
    def post(body):
        return httpx.post(url, json=body, timeout=250).raise_for_status().json()

    def ask_both(*bodies):
        with ThreadPoolExecutor(2) as executor:
            first, second = executor.map(post, bodies)
        assert first["pid"] != second["pid"]
        return first["nearest"], second["nearest"]

    settings = {
        "FOLDER": str(tmp_path / "pool"),
        "SERVER_PORT": str(chroma_server.port),
        "COLLECTION": name,
        # With one thread, torch would have nothing to lose in a fork.
        "OMP_NUM_THREADS": "2",
        "MKL_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "PASSIVE",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = f"--preload --workers 2 --timeout 120 --bind fd://{listener.fileno()}".split()
        command = [sys.executable, "-m", "gunicorn", *options, "--no-control-socket"]
        server = subprocess.Popen(
            [*command, "tests.deployment.application:app"],
            cwd=Path(__file__).parents[2],
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )
    try:
        new = requests(2, seed=1)
        halves = QUESTIONS[:3], QUESTIONS[3:]
        bodies = [{"add": [e], "select": half} for e, half in zip(new, halves, strict=True)]
        for nearest, half in zip(ask_both(*bodies), halves, strict=True):
            assert len(nearest) == 10
            assert nearest == dict.fromkeys(nearest, half)

        added = [example["question"] for example in new]
        for nearest in ask_both(*[{"add": [], "select": added}] * 2):
            shortlists = [label for label in nearest if "shortlist" in label]
            assert [nearest[label] for label in shortlists] == [added] * 4
        descendants = psutil.Process(server.pid).children(recursive=True)
    finally:
        server.terminate()
        log = server.communicate()[1]
        print(log)
    assert server.returncode == 0
    assert "SIGKILL" not in log
    assert "Traceback" not in log
    assert not [each for each in descendants if each.is_running()]
