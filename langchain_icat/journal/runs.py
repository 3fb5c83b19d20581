"""A run: its folder, which is written as results arrive, and the threads that do its work."""

import json
import re
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from dataclasses import fields, is_dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from filelock import FileLock, Timeout
from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel

from langchain_icat.environment import progress_bar

FORMAT = 2
THREAD_NAME = "icat-evaluation"
FAILURES_TO_GIVE_UP = 10
CLASS_KEY = "__class__"
CONTAINERS = (tuple, set, frozenset)
_FILES = ("summary.json", "report.html", "requests.jsonl", "results.jsonl", "scores.jsonl")

Item = TypeVar("Item")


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


def as_json(value: Any, exact: bool = False) -> Any:
    """Return JSON values. A record keeps its class's name, and an unknown object its text.

    With `exact`, a tuple or a set keeps its class's name too.
    """
    kind = {CLASS_KEY: f"{type(value).__module__}:{type(value).__qualname__}"}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(item, exact) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [as_json(item, exact) for item in value]
        items = items if isinstance(value, list | tuple) else sorted(items, key=repr)
        return {**kind, "items": items} if exact and type(value) in CONTAINERS else items
    if isinstance(value, BaseModel):
        return {**kind, **as_json(dict(value), exact)}
    if is_dataclass(value):
        return {**kind, **{f.name: as_json(getattr(value, f.name), exact) for f in fields(value)}}
    # An object's address differs in each process.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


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
        raise ValueError(
            f"Another run is using {folder}. Wait, or choose another folder."
        ) from None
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
    draft.write_text(json.dumps({"format": FORMAT, "kind": kind, **settings}), encoding="ascii")
    draft.replace(folder / "settings.json")


def _saved_settings(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        saved = json.loads((folder / "settings.json").read_bytes())
        if saved["format"] == 1:
            by_model = "bootstrap_examples" if saved["target"] == "bootstrapping" else "evaluate"
            return {**saved, "kind": by_model if "model" in saved else "compare"}
        if saved["format"] == FORMAT and saved["kind"]:
            return dict(saved)
    raise ValueError(
        f"{folder} has files that a run would replace, and no settings.json that this version "
        "can read. Choose another folder."
    )


class Outcome(NamedTuple):
    """What came of one item: its `value`, any `failure`, and whether saved replies sufficed."""

    value: Any
    failure: BaseException | None = None
    is_replayed: bool = False


def outcomes(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    concurrency: int,
    activity: str,
    has_answered: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield each item's outcome as it comes, under a progress bar.

    If the provider refuses ten items outright before it `has_answered` any, its error is raised.
    """
    errors = refusals = 0
    bar = progress_bar(activity, len(items), "case")
    with bar, closing(_in_threads(work, items, concurrency)) as arriving:
        for outcome in arriving:
            if outcome.failure:
                errors, refusals = errors + 1, refusals + _is_refusal(outcome.failure)
                if refusals >= FAILURES_TO_GIVE_UP and not has_answered:
                    raise outcome.failure
                bar.set_postfix(errors=errors, refresh=False)
            elif not outcome.is_replayed:
                has_answered = True
            bar.update()
            yield outcome


def problem_text(error: Exception) -> str:
    """Return an error as a report shows it, without LangChain's link."""
    kind = "" if isinstance(error, OutputParserException) else f"{type(error).__name__}: "
    return kind + str(error).partition("\nFor troubleshooting")[0]


def _is_refusal(error: BaseException) -> bool:
    # By name, because providers' clients are split between httpx and httpx2.
    if isinstance(error, ConnectionRefusedError) or type(error).__name__ == "ConnectError":
        return True
    holders = (error, getattr(error, "response", None))
    statuses = [getattr(each, name, None) for each in holders for name in ("status_code", "code")]
    is_refused = any(status in (401, 403, 404) for status in statuses)
    return is_refused or bool(error.__cause__ and _is_refusal(error.__cause__))


def _in_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], count: int
) -> Generator[Outcome, None, None]:
    """An executor will not do: it waits for a request that hangs, on Ctrl-C and again at exit."""
    if count == 1:
        # In the caller's own thread, which work that is not thread-safe needs.
        yield from map(work, items)
        return
    finished: SimpleQueue[Outcome | BaseException] = SimpleQueue()

    def serve(item: Item) -> None:
        try:
            finished.put(work(item))
        except BaseException as error:
            finished.put(error)

    def next_outcome() -> Outcome:
        while True:
            # An endless wait cannot be interrupted on Windows.
            with suppress(Empty):
                outcome = finished.get(timeout=0.2)
                break
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    for started, item in enumerate(items):
        if started >= count:
            yield next_outcome()
        # The context carries the caller's LangChain callbacks and tracing.
        run = copy_context().run
        threading.Thread(target=run, args=[serve, item], name=THREAD_NAME, daemon=True).start()
    for _ in items[:count]:
        yield next_outcome()
