"""A run's folder, written as results arrive so that the run can resume."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

FORMAT = 1
_LOGS = ("requests", "results", "scores", "apps")
_FILES = ("settings.json", "summary.json", "report.html", *(f"{name}.jsonl" for name in _LOGS))


class Log:
    """Records by `key`, in a JSON Lines file that only grows. The last with a key counts."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._records: dict[str, dict[str, Any]] = {}
        saved = path.read_bytes() if path and path.exists() else b""
        for line in saved.splitlines():
            # A kill can cut the last line short; that record is made again.
            with suppress(ValueError, TypeError, KeyError):
                record = json.loads(line)
                self._records[record["key"]] = record
        self._separator = "\n" if saved and not saved.endswith(b"\n") else ""

    def get(self, key: str) -> dict[str, Any] | None:
        """Return the record with this key, if there is one."""
        return self._records.get(key)

    def records(self) -> list[dict[str, Any]]:
        """Return the last record of each key."""
        return list(self._records.values())

    def add(self, key: str, record: dict[str, Any]) -> None:
        """Keep a record, on disk before this returns."""
        record = {"key": key, **record}
        with self._lock:
            if self._path:
                with self._path.open("a", encoding="ascii") as file:
                    file.write(self._separator + json.dumps(record, default=str) + "\n")
            self._records[key], self._separator = record, ""


def folder_log(folder: Path | None, name: str) -> Log:
    """Return one of a run's logs. Without a folder it is kept in memory."""
    return Log(folder / f"{name}.jsonl" if folder else None)


@contextmanager
def claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Hold a folder for one run, unless it has another run's results or is in use."""
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Name a folder for the results.")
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
    if not _is_ours(path) and (taken := [name for name in _FILES if (folder / name).exists()]):
        raise ValueError(f"{folder} has a {taken[0]} from elsewhere. Choose another folder.")
    if not _has_replies(folder):
        # Nothing is lost, so a mistyped model or address can be put right.
        for name in _FILES:
            if name != path.name:
                (folder / name).unlink(missing_ok=True)
        draft = folder / ".settings"
        draft.write_text(json.dumps(settings, indent=2), encoding="ascii")
        draft.replace(path)
    saved = json.loads(path.read_bytes())
    if changed := list(changes(saved, settings)):
        raise ValueError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}. Repeat its command "
            "to resume it, or choose another folder."
        )


def changes(saved: dict[str, Any], given: dict[str, Any]) -> Iterator[str]:
    """Yield a phrase for each setting that differs."""
    for name, old, new in _differences(saved, given):
        if name == "model" and old and new and len(old) == len(new):
            parts = [part for pair in zip(old, new, strict=True) for part in _differences(*pair)]
        elif name == "model_options":
            # Older runs kept none, and another model's would add nothing to the message.
            is_telling = old is not None and saved.get("model") == given.get("model")
            parts = _differences(old, new or {}) if is_telling else []
        else:
            yield f"{name} was {old!r}, and is now {new!r}"
            continue
        yield from (f"model's {part} was {a!r}, and is now {b!r}" for part, a, b in parts)


def _differences(saved: dict[str, Any], given: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    pairs = [(name, saved.get(name), given.get(name)) for name in {**given, **saved}]
    return [(name, old, new) for name, old, new in pairs if old != new]


def _has_replies(folder: Path) -> bool:
    return (folder / "requests.jsonl").exists() or any(
        result.get("status") != "error" for result in Log(folder / "results.jsonl").records()
    )


def _is_ours(settings_file: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return {"format", "target"} <= set(json.loads(settings_file.read_bytes()))
    return False
