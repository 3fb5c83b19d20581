"""A reverse proxy on loopback in front of a test's Chroma server, which can refuse requests."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import chromadb


class Proxy(ThreadingHTTPServer):
    """`rule(path, body)` returns a status and a body to answer with, or `None` to pass it on."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rule = lambda path, body: None
        self.refused, self.logins = [], set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def client(self):
        return chromadb.HttpClient(host="127.0.0.1", port=self.server_port)

    def cloud_client(self):
        place = {"cloud_host": "127.0.0.1", "cloud_port": self.server_port, "enable_ssl": False}
        return chromadb.CloudClient("default_tenant", "default_database", "a-key", **place)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.logins.add(self.headers["Authorization"])
        if answer := self.server.rule(self.path, json.loads(sent or "{}")):
            self.server.refused.append(answer)
            status, body = answer
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        else:
            with closing(HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, sent, dict(self.headers))
                reply = upstream.getresponse()
                status, body = reply.status, reply.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


def cloud_limits(path, body):
    """Refuse what is past the quotas that Chroma Cloud documents."""
    rows = [row or {} for row in body.get("metadatas") or []]
    own = body.get("metadata") or body.get("new_metadata") or {}
    usage = {
        "Results": ([body.get("n_results") or 0, body.get("limit") or 0], 300),
        "Records": ([len(body.get("ids") or [])], 300),
        "Where predicates": ([_predicates(body.get("where") or {})], 8),
        "Id size": (map(_size, body.get("ids") or []), 128),
        "Document size": (map(_size, body.get("documents") or []), 16_384),
        "Metadata keys": (map(len, [*rows, own]), 32),
        "Metadata key size": ([_size(key) for row in [*rows, own] for key in row], 36),
        "Metadata value size": ([_size(value) for row in rows for value in row.values()], 4096),
        "Collection metadata value size": (map(_size, own.values()), 256),
        "Collection name size": ([_size(body.get("name") or body.get("new_name"))], 128),
    }
    for quota, (amounts, limit) in usage.items():
        if (amount := max(amounts, default=0)) > limit:
            message = f"Quota exceeded: '{quota}' is {amount}, over the limit of {limit}"
            return 422, {"error": "ChromaError", "message": message}
    return None


def _size(value):
    return len(str(value).encode())


def _predicates(where):
    return sum(
        sum(map(_predicates, part)) if key in ("$and", "$or") else 1 for key, part in where.items()
    )
