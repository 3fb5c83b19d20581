"""Runs a model's SQL where it can change nothing, and cannot run for long."""

import sqlite3
import time
from contextlib import closing

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_STEPS_BETWEEN_CHECKS = 1000
_LONGEST_VALUE = 100_000


class Database:
    """A read-only copy, in memory, of an SQLite file.

    Attributes:
        tables: A line for each table, with its columns.
    """

    def __init__(self, path, seconds=2.0):
        self._seconds = seconds
        self._copy = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as source:
            source.backup(self._copy)
        columns = (
            "SELECT t.name || '(' || group_concat(c.name, ', ') || ')' FROM sqlite_master t,"
            " pragma_table_info(t.name) c WHERE t.type = 'table' GROUP BY t.name"
        )
        self.tables = "\n".join(line for (line,) in self._copy.execute(columns))
        # The clock is read between steps, so no single step may build a huge value.
        self._copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        # Unlike a read-only connection, this also refuses ATTACH and PRAGMA.
        self._copy.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )

    def close(self):
        self._copy.close()

    def rows(self, query):
        """Return the set of a query's rows, or `None` if it is invalid, writes or is too slow."""
        deadline = time.monotonic() + self._seconds
        self._copy.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            return set(self._copy.execute(query))
        except sqlite3.Error:
            return None

    def same_rows(self, case, query):
        """The metric for `compare`: whether a query returns the rows of the case's own."""
        found = self.rows(query)
        return found is not None and found == self.rows(case["answer"])
