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
    return mean_over_tasks([values])


def mean_over_tasks(values):
    """Return the mean of the tasks' means, with a bootstrap that resamples within each task."""
    means = np.mean([_resampled_means(each, seed) for seed, each in enumerate(values)], axis=0)
    return _interval(100 * np.mean([np.mean(each) for each in values]), means)


def print_table(corner, rows):
    """Print {row: {column: text}} in Markdown."""
    columns = list(next(iter(rows.values())))
    print(f"| {corner} |", " | ".join(columns), "|")
    print("|---|" + "---:|" * len(columns))
    for row, cells in rows.items():
        print(f"| {row} |", " | ".join(cells.get(column, "") for column in columns), "|")
    print(flush=True)


def _resampled_means(values, seed):
    percents = 100 * np.asarray(values, dtype=float)
    return np.random.default_rng(seed).choice(percents, (_RESAMPLES, len(percents))).mean(axis=1)


def _interval(mean, resampled):
    return Estimate(*(round(float(x), 4) for x in (mean, *np.percentile(resampled, [2.5, 97.5]))))
