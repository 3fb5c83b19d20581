"""A run's folder, written as results arrive so that the run can resume."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

FORMAT = 1


class Log:
    """Records by `key`, in a JSON Lines file that only grows. The last with a key counts."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._records: dict[str, dict[str, Any]] = {}
        saved = path.read_bytes() if path and path.exists() else b""
        for line in saved.splitlines():
            # A kill can cut the last line short; that record is made again.
            with suppress(ValueError):
                record = json.loads(line)
                self._records[record["key"]] = record
        self._separator = "\n" if saved and not saved.endswith(b"\n") else ""

    def get(self, key: str) -> dict[str, Any] | None:
        """Return the record with this key, if there is one."""
        return self._records.get(key)

    def add(self, key: str, record: dict[str, Any]) -> None:
        """Keep a record, on disk before this returns."""
        record = {"key": key, **record}
        with self._lock:
            if self._path:
                with self._path.open("a", encoding="ascii") as file:
                    file.write(self._separator + json.dumps(record, default=str) + "\n")
            self._records[key], self._separator = record, ""


@contextmanager
def claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Hold a folder for one run, unless it has another run's results or is in use."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"Another run is using {folder}. Wait, or choose another folder."
        ) from None
    with lock:
        _check_settings(folder, json.loads(json.dumps({"format": FORMAT, **settings}, default=str)))
        yield


def _check_settings(folder: Path, settings: dict[str, Any]) -> None:
    path = folder / "settings.json"
    if not any((folder / name).exists() for name in ("requests.jsonl", "results.jsonl")):
        taken = [n for n in (path.name, "summary.json", "report.html") if (folder / n).exists()]
        if taken and not _is_ours(path):
            raise ValueError(f"{folder} already has a {taken[0]}. Choose another folder.")
        path.write_text(json.dumps(settings, indent=2), encoding="ascii")
    if not _is_ours(path):
        raise ValueError(f"{folder} has results without their settings. Choose another folder.")
    saved = json.loads(path.read_bytes())
    changes = [f"{n} {saved.get(n)!r}, not {v!r}" for n, v in settings.items() if saved.get(n) != v]
    if changes:
        raise ValueError(
            f"{folder} holds a run with other settings: {'; '.join(changes)}. Repeat its command "
            "to resume it, or choose another folder."
        )


def _is_ours(settings_file: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return {"format", "target", "methods"} <= set(json.loads(settings_file.read_bytes()))
    return False
