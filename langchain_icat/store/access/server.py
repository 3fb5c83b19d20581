"""A Chroma client of the user's, with a time limit and with connections of this process's own."""

import inspect
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from langchain_icat.store.access.chroma_errors import explaining
from langchain_icat.store.access.folder import EMBEDDED_API, is_engine_inherited
from langchain_icat.store.access.time_limit import time_limit

if TYPE_CHECKING:
    import httpx
    from chromadb.api import ClientAPI

_WAIT_SECONDS = 30
_HTTP_API = "chromadb.api.fastapi.FastAPI"
# Chroma's client tells these apart by their body. Of the others it would lose the status.
_LEFT_TO_CHROMA = (400, 404, 409, 422, 500)
_IMPORTED_IN = os.getpid()
# Set only during our own calls, so that the user's calls on the same client are as before.
_SECONDS: ContextVar[float | None] = ContextVar("langchain_icat_timeout", default=None)


class Server:
    """Lends out a client, which is usually a server's but may be embedded."""

    def __init__(self, client: "ClientAPI") -> None:
        opener = getattr(client, "get_collection", None)
        if opener is None or inspect.iscoroutinefunction(opener):
            raise TypeError(
                f"client= got a {type(client).__name__}. Give it a synchronous Chroma client, "
                "such as chromadb.HttpClient(host='localhost', port=8000)."
            )
        settings = client.get_settings()
        self.is_cloud = "trychroma.com" in str(settings.chroma_server_host) or (
            # Only `CloudClient` sets this.
            settings.chroma_overwrite_singleton_tenant_database_access_from_auth is True
        )
        self._api = settings.chroma_api_impl
        self._client = client
        # The client may be older than a fork even if the store is not.
        self._made_in = _IMPORTED_IN
        if self._api == _HTTP_API:
            _watch(client)

    @contextmanager
    def client(self) -> Iterator["ClientAPI"]:
        """Yield the client. Each request gives up when the server has been silent too long."""
        if self._api == EMBEDDED_API and is_engine_inherited():
            raise ChildProcessError(
                "an embedded Chroma client cannot run in a process forked from one that has used "
                "Chroma. Give ChromaExampleStore the folder in place of client=, or use a server"
            )
        if self._api == _HTTP_API and self._made_in != os.getpid():
            self._reconnect()
        token = _SECONDS.set(time_limit(_WAIT_SECONDS))
        try:
            yield self._client
        finally:
            _SECONDS.reset(token)

    def _reconnect(self) -> None:
        """Processes that shared an inherited socket would read each other's replies."""
        import chromadb

        old = self._client
        new: Any = _in_time(lambda: chromadb.Client(old.get_settings(), old.tenant, old.database))
        weakref.finalize(self, new.close)
        _watch(new)
        self._client, self._made_in = new, os.getpid()


def is_address(place: object) -> bool:
    """Return whether a store's place is the URL of a server."""
    return isinstance(place, str) and place.lower().startswith(("http://", "https://"))


def without_password(address: str) -> str:
    """Return a URL as a message may show it."""
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def connect(address: str) -> "ClientAPI":
    """Return a client of the server at a URL. Chroma alone would wait for it without limit."""
    import chromadb
    from chromadb.config import Settings

    # Chroma would otherwise read these from the environment, and refuse the address.
    settings = Settings(chroma_server_host=None, chroma_server_http_port=None, chroma_db_impl=None)
    with explaining(f"connect to {without_password(address)}", on_server=True):
        return _in_time(lambda: chromadb.HttpClient(urlsplit(address).geturl(), settings=settings))


def _in_time(make: Callable[[], "ClientAPI"]) -> "ClientAPI":
    import httpx

    outcome: Future[ClientAPI] = Future()

    def run() -> None:
        try:
            outcome.set_result(make())
        except Exception as error:
            outcome.set_exception(error)

    seconds = time_limit(_WAIT_SECONDS)
    threading.Thread(target=run, name="langchain-icat-connect", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise httpx.ConnectTimeout("timed out") from None


def _watch(client: "ClientAPI") -> None:
    """Hook into the client's HTTP session, which is private: Chroma has no setting for a limit."""
    session = getattr(getattr(client, "_server", None), "_session", None)
    hooks = getattr(session, "event_hooks", None)
    if hooks is None:
        warnings.warn(
            "This version of chromadb cannot be given a time limit, so a frozen server would "
            "block calls. Upgrade langchain-icat.",
            stacklevel=1,
        )
    elif _limit_time not in hooks["request"]:
        hooks["request"].append(_limit_time)
        hooks["response"].append(_keep_status)


def _limit_time(request: "httpx.Request") -> None:
    if seconds := _SECONDS.get():
        limits = request.extensions["timeout"]
        request.extensions["timeout"] = {phase: own or seconds for phase, own in limits.items()}


def _keep_status(response: "httpx.Response") -> None:
    if _SECONDS.get() and response.is_error and response.status_code not in _LEFT_TO_CHROMA:
        response.read()
        response.raise_for_status()
