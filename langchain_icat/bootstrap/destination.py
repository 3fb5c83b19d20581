"""Where the new examples go, and the replies that let a run resume."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import DataError, write_examples
from langchain_icat.datasets.export import WRITERS
from langchain_icat.journal.model_settings import described
from langchain_icat.journal.run_folder import Log, claimed, folder_log
from langchain_icat.journal.saved_values import as_json


class Destination:
    """Nowhere, a folder, or a file with a folder beside it."""

    def __init__(self, out: str | os.PathLike[str] | None) -> None:
        self._folder = self._file = self.dropped_file = None
        if out is None:
            return
        path = Path(out).expanduser()
        is_file = path.suffix.lower() in WRITERS and not path.is_dir()
        self._folder = path.with_name(f"{path.name}.run") if is_file else path
        self._file = path if is_file else path / "examples.jsonl"
        self.dropped_file = self._folder / "dropped.jsonl"
        if self._file.exists() and not (self._folder / "settings.json").exists():
            raise ValueError(f"{self._file} exists, and would be replaced. Choose another name.")

    @contextmanager
    def claimed(self, model: Model) -> Iterator[Log]:
        """Hold the folder and give its log. Replies are kept by prompt, so pairs may change."""
        if self._folder is None:
            yield Log()
            return
        with claimed(self._folder, {"target": "bootstrapping", **described(model)}):
            yield folder_log(self._folder, "requests")

    def write(self, examples: Sequence[dict[str, Any]], dropped: Sequence[dict[str, Any]]) -> None:
        """Write what was kept and what was not."""
        if self._file is None or self.dropped_file is None:
            return
        lines = [json.dumps(as_json(each), ensure_ascii=False) + "\n" for each in dropped]
        self.dropped_file.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
        if not examples:
            # What an earlier metric let through is no result of this run.
            self._file.unlink(missing_ok=True)
            return
        try:
            write_examples(examples, self._file)
        except DataError as error:
            spare = self.dropped_file.with_name("examples.jsonl")
            write_examples(examples, spare)
            raise DataError(f"{error} Nothing is lost: the examples are in {spare}.") from None
