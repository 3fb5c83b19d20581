"""A run's folder, which one run holds at a time and writes as its results arrive."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_FORMAT = 2
_FILES = ("summary.json", "report.html", "requests.jsonl", "results.jsonl", "scores.jsonl")


class Log:
    """Records by `key`, in a JSON Lines file that only grows. The last with a key counts."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self.records: dict[str, dict[str, Any]] = {}
        saved = path.read_bytes() if path and path.exists() else b""
        for line in saved.splitlines():
            # A kill can cut the last line short; that record is made again.
            with suppress(ValueError, TypeError, KeyError):
                record = json.loads(line)
                self.records[record["key"]] = record
        self._separator = "\n" if saved and not saved.endswith(b"\n") else ""

    def add(self, key: str, record: dict[str, Any]) -> None:
        """Keep a record, on disk before this returns."""
        record = {"key": key, **record}
        with self._lock:
            if self._path:
                with self._path.open("a", encoding="ascii") as file:
                    file.write(self._separator + json.dumps(record, default=str) + "\n")
            self.records[key], self._separator = record, ""


@contextmanager
def claimed(folder: Path | None, kind: str) -> Iterator[dict[str, Any]]:
    """Hold a folder for a run of the function that `kind` names, and give its saved settings."""
    if folder is None:
        yield {}
        return
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Name a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"Another run is using {folder}. Wait, or use another folder.") from None
    with lock:
        if not any((folder / name).exists() for name in ("settings.json", *_FILES)):
            save_settings(folder, kind)
        settings = _saved_settings(folder)
        if settings["kind"] != kind:
            raise ValueError(f"{folder} holds a run of {settings['kind']}. Choose another folder.")
        yield settings


def save_settings(folder: Path, kind: str, **settings: Any) -> None:
    """Write a run's `settings.json`, whole or not at all."""
    draft = folder / ".settings"
    draft.write_text(json.dumps({"format": _FORMAT, "kind": kind, **settings}), encoding="ascii")
    draft.replace(folder / "settings.json")


def _saved_settings(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        saved = json.loads((folder / "settings.json").read_bytes())
        if saved["format"] == 1:
            by_model = "bootstrap_examples" if saved["target"] == "bootstrapping" else "evaluate"
            return {**saved, "kind": by_model if "model" in saved else "compare"}
        if saved["format"] == _FORMAT and saved["kind"]:
            return dict(saved)
    raise ValueError(
        f"{folder} has files that a run would replace, and no settings.json that this version "
        "can read. Choose another folder."
    )
