"""Turn whatever Chroma, a proxy or a disk raises into an error that names the remedy."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from langchain_icat.store.access.time_limit import VARIABLE

if TYPE_CHECKING:
    import httpx

_LONGEST = 300
_REPEAT = "and repeat the call; no example is added twice"
_WRONG_ADDRESS = "Check that the address is a Chroma server's, with no login page in front"
_UNREACHABLE = ConnectionError, f"Check that Chroma is running behind the proxy {_REPEAT}"
_BY_STATUS: dict[int, tuple[type[OSError], str]] = {
    401: (PermissionError, "Check the client's API key or token, and any proxy's credentials"),
    403: (PermissionError, "Check that the client's API key or token has permission for that"),
    407: (PermissionError, "Check the credentials in HTTP_PROXY or HTTPS_PROXY"),
    408: _UNREACHABLE,
    413: (OSError, "Raise the limit on a request's size at the server or its proxy to 32 MB"),
    429: (OSError, f"The server's rate limit or quota is reached. Wait, {_REPEAT}"),
    502: _UNREACHABLE,
    503: _UNREACHABLE,
    504: _UNREACHABLE,
}


class MissingCollectionError(OSError):
    """A collection does not exist, or no longer does."""


class QuotaExceededError(OSError):
    """The server refuses a request as larger than its quotas allow."""


@contextmanager
def explaining(task: str, *, on_server: bool) -> Iterator[None]:
    """Reword the failures of a task, such as "read the collection 'a'". Others pass through."""
    try:
        yield
    except Exception as error:
        explained: Exception | None = _server_error(task, error) if on_server else None
        if explained := explained or _chroma_error(task, error, on_server):
            raise explained from error
        raise


def _server_error(task: str, error: Exception) -> OSError | None:
    import httpx
    from chromadb.errors import ChromaError

    cause = _unwrapped(error)
    if isinstance(cause, httpx.RequestError):
        is_slow = isinstance(cause, httpx.TimeoutException)
        longer = f" If it is only slow, set {VARIABLE} to more seconds." if is_slow else ""
        return ConnectionError(
            f"Cannot reach the Chroma server to {task}: {str(cause) or type(cause).__name__}. "
            f"Check that it is running {_REPEAT}.{longer}"
        )
    if type(cause).__module__ == "orjson":
        return OSError(f"Cannot {task}: the reply is not JSON. {_WRONG_ADDRESS}.")
    if isinstance(cause, httpx.HTTPStatusError):
        status, reason = cause.response.status_code, _reason(cause.response)
        general = _WRONG_ADDRESS if status < 500 else f"Read the server's log, {_REPEAT}"
    elif isinstance(cause, ChromaError):
        status, reason, general = cause.code(), str(cause)[:_LONGEST].rstrip("."), ""
    else:
        return None
    kind, remedy = _BY_STATUS.get(status, (OSError, general))
    # Chroma Cloud reports a quota as a bad request, and only its words tell.
    if "quota" in f"{type(cause).__name__} {reason}".lower():
        kind, remedy = QuotaExceededError, f"Have that quota raised or use less of it, {_REPEAT}"
    return kind(f"Cannot {task}: {reason}. {remedy}.") if remedy else None


def _chroma_error(task: str, error: Exception, on_server: bool) -> Exception | None:
    from chromadb.errors import ChromaError, InvalidArgumentError, NotFoundError

    if isinstance(error, NotFoundError):
        return MissingCollectionError(
            f"Cannot {task}: it has been deleted. Make a new ChromaExampleStore."
        )
    if isinstance(error, InvalidArgumentError):
        return ValueError(f"Cannot {task}: {error}")
    if not isinstance(error, ChromaError | OSError | sqlite3.Error):
        return None
    if type(error) in (TimeoutError, ChildProcessError):
        return type(error)(f"Cannot {task}: {error}.")
    kind = PermissionError if isinstance(error, PermissionError) else OSError
    check = "the server's log" if on_server else "that the folder is writable and has space"
    return kind(f"Cannot {task}: {error}. Check {check} {_REPEAT}.")


def _unwrapped(error: BaseException) -> BaseException:
    """Chroma hides a failed request behind a bare `Exception` or `ValueError`."""
    while type(error) in (Exception, ValueError) and error.__context__:
        error = error.__context__
    return error


def _reason(response: "httpx.Response") -> str:
    """A proxy's page says no more than its status, but a message in JSON may."""
    status = f"the server answered {response.status_code} {response.reason_phrase}".strip()
    with suppress(ValueError, LookupError, TypeError):
        return f"{status} ({response.json()['message']!s:.{_LONGEST}})"
    return status
