"""A Chroma server: its address, a time limit on each request, and what its refusals mean."""

import base64
import inspect
import os
import re
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

from langchain_icat.environment import TIMEOUT_VARIABLE, time_limit
from langchain_icat.store.folder import EMBEDDED_API, Job, forget_engines, is_engine_inherited

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")
_HTTP_API = "chromadb.api.fastapi.FastAPI"
_WAIT_SECONDS = 30
_IMPORTED_IN = os.getpid()
# Set only during our own calls, so that the user's calls on the same client are as before.
_SECONDS: ContextVar[float | None] = ContextVar("langchain_icat_timeout", default=None)
# Chroma's client tells these apart by their body. Of the others it would lose the status.
_LEFT_TO_CHROMA = (400, 404, 409, 422, 500)
REPEAT = "and repeat the call; no example is added twice"
_WRONG_ADDRESS = "Check that the address is a Chroma server's, with no login page in front"
_UNREACHABLE = ConnectionError, f"Check that Chroma is running behind the proxy {REPEAT}"
_BY_STATUS: dict[int, tuple[type[OSError], str]] = {
    401: (PermissionError, "Check the client's API key or token, and any proxy's credentials"),
    403: (PermissionError, "Check that the client's API key or token has permission for that"),
    407: (PermissionError, "Check the credentials in HTTP_PROXY or HTTPS_PROXY"),
    413: (OSError, "Raise the limit on a request's size at the server or its proxy to 32 MB"),
    429: (OSError, f"The server's rate limit or quota is reached. Wait, {REPEAT}"),
    **dict.fromkeys((408, 502, 503, 504), _UNREACHABLE),
}


class QuotaExceededError(OSError):
    """The server refuses a request as larger than its quotas allow."""


class Server:
    """The server at an address, or a client of the user's, which may also be an embedded one."""

    def __init__(self, address: str = "", *, client: Any = None) -> None:
        self.address, self._client = without_password(address), _watched(client)
        # A user's client may be older than a fork even if the store is not.
        self._made_in = None if address else _IMPORTED_IN
        opener = getattr(client, "get_collection", None)
        if address:
            self._settings, self._database = _read_address(address)
        elif opener and not inspect.iscoroutinefunction(opener):
            self._settings = client.get_settings()
            self._database = {"tenant": client.tenant, "database": client.database}
        else:
            raise TypeError(
                f"client= got a {type(client).__name__}. Give it a synchronous Chroma client, "
                "such as chromadb.HttpClient(host='localhost', port=8000)."
            )
        self.is_cloud = "trychroma.com" in str(self._settings.chroma_server_host) or (
            # Only `CloudClient` sets this.
            self._settings.chroma_overwrite_singleton_tenant_database_access_from_auth is True
        )

    def run(self, job: Job[T]) -> T:
        """Run a job. Each of its requests gives up when the server has been silent too long."""
        api, seconds = self._settings.chroma_api_impl, time_limit(_WAIT_SECONDS)
        if api == EMBEDDED_API and is_engine_inherited():
            raise ChildProcessError(
                "an embedded Chroma client cannot run in a process forked from one that has used "
                "Chroma. Give ChromaExampleStore the folder in place of client=, or use a server"
            )
        # Processes that shared an inherited socket would read each other's replies.
        if api == _HTTP_API and self._made_in != os.getpid():
            self._client, self._made_in = self._connect(seconds), os.getpid()
        token = _SECONDS.set(seconds)
        try:
            return job(self._client, None)
        finally:
            _SECONDS.reset(token)

    def _connect(self, seconds: float) -> Any:
        import chromadb
        from chromadb.errors import NotFoundError

        settings = self._settings.model_copy()
        weakref.finalize(self, _close_sockets, settings)
        try:
            return _watched(_in_time(partial(chromadb.Client, settings, **self._database), seconds))
        except NotFoundError as error:
            raise OSError(f"{error}. Create that tenant and database first") from None


def is_address(place: object) -> bool:
    """Return whether a store's place is meant as a URL, even one that lacks its `http://`."""
    text = str(place).strip()
    # `Path` makes one slash of two.
    is_alike = re.match(r"https?:[/\\]|([^/\\]*@)?[\w.-]+:\d{3,5}([/?]|$)", text)
    return bool(re.match(r"[\w+]{2,}://", text) or (is_alike and not Path(text).is_dir()))


def without_password(place: str) -> str:
    """Return a folder or an address as a message may show it."""
    return re.sub(r"(?s)^(\s*[\w+]+://)?.*@", r"\1", place) if is_address(place) else place


def _read_address(address: str) -> tuple[Any, dict[str, str]]:
    """Return Chroma's settings for an address, and the tenant and database that it names.

    The password goes into a header, since httpx writes each URL into its log and its errors.
    """
    from chromadb.config import Settings

    login = address.partition("://")[2].rpartition("@")[0]
    if re.search("[/?#]", login):
        raise ValueError("In an address's password or query, write / ? # @ as %2F %3F %23 %40.")
    url = urlsplit(without_password(address).strip())
    host = f"{url.scheme}://{url.netloc}"
    if not re.fullmatch(r"https?://([^:\s]+|\[.+\])(:\d{1,5})?", host):
        raise ValueError(
            "A Chroma server's address is a string that begins like http://host:8000 or "
            "https://host. For a folder with such a name, give its whole path."
        )
    path = unquote(url.path).rstrip("/").removesuffix("/api/v2")
    if re.search(r"/api/v\d+(/|$)", path):
        raise ValueError(
            f"The address {host} has a path of Chroma's API. End it before /api, and name a "
            "database by ?tenant=NAME&database=NAME."
        )
    query = parse_qsl(url.query, keep_blank_values=True)
    database = {key: value for key, value in query if key in ("tenant", "database") and value}
    if len(database) < len(query) or url.fragment:
        # Neither is shown, as it may hold a key.
        raise ValueError(
            f"The address {host} has a query or a #fragment that a store cannot honour. Only "
            "?tenant=NAME&database=NAME may follow the path. For the rest, pass client=."
        )
    settings = Settings(
        chroma_api_impl=_HTTP_API,
        chroma_db_impl=None,
        chroma_server_host=f"{host}{path}/api/v2",
        chroma_server_http_port=8000,  # Required, but unread beside a whole URL.
        chroma_server_ssl_enabled=False,
        chroma_server_headers=None,
    )
    if login:
        basic = base64.b64encode(unquote_to_bytes(login if ":" in login else f"{login}:"))
        settings.chroma_server_headers = {"Authorization": f"Basic {basic.decode()}"}
        # A provider from the environment would overwrite that header, unless it has its own.
        if settings.chroma_auth_token_transport_header != "X-Chroma-Token":
            settings.chroma_client_auth_provider = None
    return settings, database


def _in_time(connect: Callable[[], T], seconds: float) -> T:
    """A new client asks the server before it can be given a limit, so it is made in a thread."""
    import httpx

    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:
            outcome.set_exception(error)

    # An executor's thread would hold up the exit.
    threading.Thread(target=run, name="langchain-icat-connect", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise httpx.ConnectTimeout("timed out") from None


def _close_sockets(settings: object) -> None:
    from chromadb.api import ServerAPI

    for engine in forget_engines(settings):
        engine.instance(ServerAPI)._session.close()  # noqa: SLF001


def _watched(client: Any) -> Any:
    """Hook into the client's HTTP session, which is private: Chroma has no setting for a limit."""
    session = getattr(getattr(client, "_server", None), "_session", None)
    if session and _limit_time not in session.event_hooks["request"]:
        session.event_hooks["request"].append(_limit_time)
        session.event_hooks["response"].append(_keep_status)
    return client


def _limit_time(request: "httpx.Request") -> None:
    if seconds := _SECONDS.get():
        limits = request.extensions["timeout"]
        request.extensions["timeout"] = {phase: own or seconds for phase, own in limits.items()}


def _keep_status(response: "httpx.Response") -> None:
    if _SECONDS.get() and response.is_error and response.status_code not in _LEFT_TO_CHROMA:
        response.read()
        response.raise_for_status()


def server_error(task: str, error: BaseException) -> OSError | None:
    """Return an error that names the remedy, if the network, a proxy or a limit is at fault."""
    import httpx
    from chromadb.errors import ChromaError

    # Chroma hides a failed request behind a bare `Exception` or `ValueError`.
    while type(error) in (Exception, ValueError) and error.__context__:
        error = error.__context__
    if isinstance(error, httpx.LocalProtocolError):
        # Its own words would show the header.
        return OSError(f"Cannot {task}: a token or header has a line break or space. Strip it.")
    if isinstance(error, httpx.RequestError):
        return ConnectionError(
            f"Cannot reach the Chroma server to {task}: {str(error) or type(error).__name__}. "
            f"Check that it is running {REPEAT}. If it is only slow, raise {TIMEOUT_VARIABLE}."
        )
    if type(error).__module__ == "orjson":
        return OSError(f"Cannot {task}: the reply is not JSON. {_WRONG_ADDRESS}.")
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        reason = f"the server answered {status} {error.response.reason_phrase}"
        # A proxy's page says no more than its status, but a message in JSON may.
        with suppress(ValueError, LookupError, TypeError):
            reason += f" ({error.response.json()['message']!s:.300})"
        remedy = _WRONG_ADDRESS if status < 500 else f"Read the server's log, {REPEAT}"
    elif isinstance(error, ChromaError):
        status, reason, remedy = error.code(), str(error)[:300].rstrip("."), ""
    else:
        return None
    kind, remedy = _BY_STATUS.get(status, (OSError, remedy))
    # Chroma Cloud reports a quota as a bad request, and only its words tell.
    if "quota" in f"{type(error).__name__} {reason}".lower():
        kind, remedy = QuotaExceededError, f"Have that quota raised or use less of it, {REPEAT}"
    return kind(f"Cannot {task}: {reason}. {remedy}.") if remedy else None
