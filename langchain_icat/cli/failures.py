"""Say in one line what went wrong and what to do."""

from collections.abc import Iterator
from typing import Any

_LONGEST = 700
_BY_STATUS = {
    401: "The provider refused the API key. Check its variable, such as OPENAI_API_KEY.",
    403: "The provider refused the request. Check that your key may use this model.",
    404: "The server has no such model or address. Check --model and --base-url.",
    429: "The provider's rate limit or quota is reached. Wait, and try again.",
} | dict.fromkeys((500, 502, 503, 504, 529), "The provider is down or overloaded. Try again later.")


def explain(error: BaseException) -> str:
    """Return the message for an error. Ours name their remedy; a provider's are given one."""
    message = str(error).partition("\nFor troubleshooting")[0]
    is_plain = type(error).__module__.startswith(("builtins", "langchain_icat"))
    if is_plain and isinstance(error, ValueError | TypeError | OSError | ImportError):
        return message
    for cause in _causes(error):
        # By name, because providers' clients are split between httpx and httpx2.
        if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):
            url = cause.request.url
            server = f"{url.scheme}://{url.netloc.decode()}"
            return (
                f"Cannot reach the server at {server} ({str(cause) or type(cause).__name__}). "
                "Check that it is running, and check --base-url."
            )
    status = getattr(error, "status_code", None)
    remedy = _BY_STATUS.get(status, "") if isinstance(status, int) else ""
    return f"{remedy} {type(error).__name__}: {message[:_LONGEST]}"


def _causes(error: BaseException | None) -> Iterator[Any]:
    while error is not None:
        yield error
        error = error.__cause__
