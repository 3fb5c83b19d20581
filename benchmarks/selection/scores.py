"""The share of selected examples with the question's own structure, and its interval."""

from collections import Counter
from typing import NamedTuple

import numpy as np

K = 6
_RESAMPLES = 10_000


class Estimate(NamedTuple):
    """A mean in per cent, with its 95% interval."""

    mean: float
    low: float
    high: float

    def cell(self, sign=""):
        """Return the text for a table. Give `sign="+"` for a difference."""
        return f"{self.mean:{sign}.1f} ({self.low:{sign}.1f} to {self.high:{sign}.1f})"


def shares(selector, pool, questions):
    """Return, for each question, the share of the K places that hold its own structure."""
    structures = {case.question: case.structure for case in pool}
    hits = [
        sum(
            structures[example["question"]] == case.structure
            for example in selector.select_examples({"question": case.question})
        )
        for case in questions
    ]
    return np.array(hits) / K


def best_shares(pool, questions):
    """Return the most that any selector could score: some structures are rare in the pool."""
    counts = Counter(case.structure for case in pool)
    return np.array([min(counts[case.structure], K) for case in questions]) / K


def estimate(values):
    """Return the percentile bootstrap of a mean over questions.

    For a paired interval, pass the differences between two selectors on the same questions.
    """
    percents = 100 * np.asarray(values, dtype=float)
    means = np.random.default_rng(0).choice(percents, (_RESAMPLES, len(percents))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(*(round(float(x), 4) for x in (percents.mean(), low, high)))


def print_table(corner, results, differences):
    """Print {task: {row: Estimate}} in Markdown. The rows in `differences` show their signs."""
    print(f"| {corner} |", " | ".join(results), "|")
    print("|---|" + "---:|" * len(results))
    for row in next(iter(results.values())):
        sign = "+" if row in differences else ""
        print(f"| {row} |", " | ".join(rows[row].cell(sign) for rows in results.values()), "|")
    print(flush=True)


def as_dicts(results):
    """Return {task: {row: Estimate}} in a form that JSON takes."""
    return {
        task: {row: value._asdict() for row, value in rows.items()}
        for task, rows in results.items()
    }
