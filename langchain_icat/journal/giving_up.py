"""End a run early when waiting will not mend what is wrong."""

_FAILURES_TO_GIVE_UP = 10
_HOPELESS_STATUSES = (401, 403, 404)


class Patience:
    """Raises a provider's error if it refuses the first ten requests outright."""

    def __init__(self, has_succeeded: bool) -> None:
        self._has_succeeded = has_succeeded
        self._refusals = 0

    def note(self, failure: BaseException | None) -> None:
        """Take note of one outcome: its error, or `None` for a success."""
        self._has_succeeded |= failure is None
        if failure and _is_hopeless(failure):
            self._refusals += 1
            if not self._has_succeeded and self._refusals >= _FAILURES_TO_GIVE_UP:
                raise failure


def _is_hopeless(error: BaseException) -> bool:
    # By name, because providers' clients are split between httpx and httpx2.
    if isinstance(error, ConnectionRefusedError) or type(error).__name__ == "ConnectError":
        return True
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status in _HOPELESS_STATUSES or bool(error.__cause__ and _is_hopeless(error.__cause__))
