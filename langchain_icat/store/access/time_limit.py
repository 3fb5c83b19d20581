"""How long a store waits for a server or for another process."""

import os

VARIABLE = "LANGCHAIN_ICAT_TIMEOUT"


def time_limit(default: float) -> float:
    """Return the seconds in `$LANGCHAIN_ICAT_TIMEOUT` if it is set, else the default."""
    chosen = os.environ.get(VARIABLE, "").strip()
    try:
        seconds = float(chosen or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86_400:
        raise ValueError(
            f"{VARIABLE} is {chosen[:60]!r}. Set it to a number of seconds above 0 and up to "
            "86400, such as 30."
        )
    return seconds
