import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from langchain_icat.datasets import catalog, load_examples, load_questions
from langchain_icat.datasets.catalog import CATALOG
from tests.datasets.layouts import GSM8K
from tests.datasets.support import refusal

BODY = f"{json.dumps(GSM8K)}\n".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        status, body, missing = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + missing))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Keep requests out of the tests' output."""


@pytest.fixture
def server(monkeypatch):
    """Serve GSM8K on loopback. `reply` is a status, a body and the bytes promised but not sent."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.reply = [], (200, BODY, 0)
        local = replace(CATALOG["gsm8k"], address=f"http://127.0.0.1:{server.server_port}/data")
        monkeypatch.setattr(catalog, "CATALOG", {"gsm8k": local})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_a_name_is_downloaded_once_and_quietly(server, cache, capfd):
    first = load_examples("gsm8k")
    assert first[0]["answer"] == "1200"
    assert load_examples(" GSM8K ") == first
    assert server.paths == ["/data/train.jsonl"]
    assert files_in(cache) == ["train.jsonl"]
    assert capfd.readouterr() == ("", "")


def test_questions_come_from_the_held_out_split(server):
    load_questions("gsm8k")
    load_questions("gsm8k", split="Train")
    assert server.paths == ["/data/test.jsonl", "/data/train.jsonl"]


@pytest.mark.parametrize(
    "reply",
    [(404, b"gone", 0), (200, BODY, 500), (200, b"<html>Log in</html>", 0), (200, b'{"a": 1}', 0)],
    ids=["not found", "cut off", "login page", "other records"],
)
def test_a_failed_download_leaves_nothing_and_can_be_tried_again(reply, server, cache):
    server.reply = reply
    assert "path in place of the name" in refusal("gsm8k")
    assert files_in(cache) == []
    server.reply = (200, BODY, 0)
    assert len(load_examples("gsm8k")) == 1


def test_a_file_saved_in_the_cache_is_used_and_never_removed(server, cache):
    path = cache / "datasets" / "gsm8k" / "train.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(BODY)
    assert len(load_examples("gsm8k")) == 1
    path.write_bytes(BODY[:20])
    assert "Replace this copy" in refusal("gsm8k")
    assert path.read_bytes() == BODY[:20]
    assert server.paths == []


def test_a_wrong_split_lists_the_right_ones(server):
    assert "no split 'dev'. It has: train, test" in refusal("gsm8k", split="dev")
    assert server.paths == []


def test_a_set_without_an_address_says_where_to_get_it():
    assert CATALOG["2wikimultihopqa"].homepage in refusal("2wiki")


def test_a_misspelt_name_gets_a_suggestion():
    assert "Did you mean strategyqa?" in refusal("strategy-qa")


def test_the_starter_pool_needs_no_download(cache):
    assert {example["source"] for example in load_examples("starter")} == {"starter"}
    assert not cache.exists()
