"""Real checkpoints of a few kilobytes, and a stand-in for the Hub that serves them."""

import hashlib
import json
import string
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
import transformers

SIZES = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 3,
    "max_position_embeddings": 40,
    "vocab_size": 400,
    "initializer_range": 0.5,
}
_LETTERS = string.ascii_letters + "é"
_TOKENS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "who", "query", *string.punctuation]


def word_pieces(**options):
    tokens = [*_TOKENS, *_LETTERS, *(f"##{letter}" for letter in _LETTERS), "東", "##東"]
    return transformers.BertTokenizer({token: n for n, token in enumerate(tokens)}, **options)


def save(folder, kind="BertModel", *, seed=0, tokenizer=None, **config):
    """Save a model with random weights, and return it."""
    model_class = getattr(transformers, kind)
    torch.manual_seed(seed)
    model = model_class(model_class.config_class(**SIZES | config)).eval()
    model.save_pretrained(folder)
    (word_pieces() if tokenizer is None else tokenizer).save_pretrained(folder)
    return model


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


class Hub(ThreadingHTTPServer):
    """Serves the commits of one model on loopback, and lists the files that are asked for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Download)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.requests = {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def commit(self, folder):
        self.main = hashlib.sha1(bytes(len(self.commits) + 1)).hexdigest()
        self.commits[self.main] = {path.name: path.read_bytes() for path in folder.iterdir()}
        return self.main


class _Download(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        revision, _, name = self.path.partition("/resolve/")[2].partition("/")
        commit = self.server.main if revision == "main" else revision
        files = self.server.commits.get(commit)
        body = (files or {}).get(name)
        self.send_response(404 if body is None else 200)
        if body is None:
            is_listing = "/resolve/" not in self.path
            code = "EntryNotFound" if files or is_listing else "RevisionNotFound"
            self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
