"""Keep API keys and passwords out of the errors that are printed, raised or saved."""

import os
import re
from contextlib import suppress

_SECRET_NAME = r"(?i:key|token|secret|password|authorization)"
_EVIDENT_SECRET = re.compile(
    rf"""(://)[^\s/]+(?=@)                      # a login in an address
    |([?&][\w-]*{_SECRET_NAME}=)[^\s&'"]+       # a key in its query
    |(\bBearer\ |\bsk-)[\w.~+/=-]{{12,}}
    """,
    re.VERBOSE,
)
# Hiding a stand-in such as "x" would garble the message.
_SHORTEST_SECRET = 6


def causes(error: BaseException | None) -> list[BaseException]:
    """Return an error and those that led to it."""
    found: list[BaseException] = []
    while error is not None and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def error_text(error: BaseException) -> str:
    """Return an error's message without secrets, and without LangChain's link."""
    return _redacted(str(error).partition("\nFor troubleshooting")[0], error)


def safe_error(error: BaseException) -> BaseException:
    """Return the error to raise: itself, or a stand-in if its traceback would show a secret."""
    shown = "\n".join(map(str, causes(error)))
    if _redacted(shown, error) == shown:
        return error
    stand_in = RuntimeError(f"{type(error).__name__}: {error_text(error)}")
    stand_in.__suppress_context__ = True
    return stand_in


def _redacted(text: str, error: BaseException) -> str:
    """A server may quote the key that it was sent, which the failed request still holds."""
    named = list(os.environ.items())
    for cause in causes(error):
        with suppress(AttributeError, RuntimeError):
            named += cause.request.headers.items()  # type: ignore[attr-defined]
    for name, value in named:
        secret = value.removeprefix("Bearer ").removeprefix("Basic ")
        if re.search(f"{_SECRET_NAME}$", name) and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _EVIDENT_SECRET.sub(r"\1\2\3***", text)
