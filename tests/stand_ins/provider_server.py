"""A loopback server that answers real provider clients with scripted replies."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.stand_ins.scripted import REPLY
from tests.stand_ins.wire_formats import BY_PATH

HANG = object()


class ProviderServer(ThreadingHTTPServer):
    """Each of `replies` is a text, (text, ending), an HTTP status, `HANG`, or a function of the
    request that returns one of those. The last repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = [REPLY]
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def next_reply(self, request):
        with self._lock:
            reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
            self.requests.append(request)
        return reply(request) if callable(reply) else reply

    def chat_openai(self, **options):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="m", base_url=self.url, api_key="k", max_retries=0, **options)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "streamGenerateContent" in self.path:
            request["stream"] = True
        reply = self.server.next_reply(request)
        if reply is HANG:
            self.server.closing.wait()
        elif isinstance(reply, int):
            self._send(reply, {"error": {"message": "scripted failure", "code": reply}})
        else:
            text, end = (reply, "normal") if isinstance(reply, str) else reply
            write = next(write for part, write in BY_PATH.items() if part in self.path)
            self._send(200, write(text, end, request))

    def _send(self, status, body):
        is_stream = isinstance(body, str)
        data = (body if is_stream else json.dumps(body)).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
