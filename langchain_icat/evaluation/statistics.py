"""Intervals, and paired tests of whether two methods differ."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_LEVEL = 0.05
_Z = float(stats.norm.ppf(1 - _LEVEL / 2))
# With more differences than this their sum is as good as normal.
_MOST_TO_PERMUTE = 200
_PERMUTATIONS = 2**14

Floats = NDArray[np.float64]


def interval(mean: float, count: int) -> list[float]:
    """Return the 95% Wilson interval. For scores between 0 and 1, such as F1, it errs wide."""
    centre = mean + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + sign * spread) / (1 + _Z**2 / count) for sign in (-1, 1))
    return [max(min(low, mean), 0.0), min(max(high, mean), 1.0)]


def mean_interval(values: Sequence[float] | Floats) -> list[float]:
    """Return the 95% t interval of a mean."""
    count, mean = len(values), float(np.mean(values))
    if count < 2:
        return [mean, mean]
    spread = stats.t.ppf(1 - _LEVEL / 2, count - 1) * np.std(values, ddof=1) / math.sqrt(count)
    return [mean - float(spread), mean + float(spread)]


def score_range(scores: Mapping[str, Sequence[float | None]]) -> tuple[float, float]:
    """Return the worst and the best score that an unknown one is taken to lie between."""
    known = [score for own in scores.values() for score in own if score is not None]
    return min([0.0, *known]), max([1.0, *known])


def is_graded(scores: Mapping[str, Sequence[float | None]]) -> bool:
    """Return whether any score is more than right or wrong."""
    return any(score not in (0, 1, None) for own in scores.values() for score in own)


def compare_methods(scores: Mapping[str, Sequence[float | None]]) -> list[dict[str, Any]]:
    """Return a paired test for each two methods. `None` is a score that an error left unknown.

    Unknown scores count as the worst, but a lead stands only if it would survive the trailing
    method's being the best. `could_be_chance` allows for the number of pairs, by Holm's method.
    """
    worst, best = score_range(scores)
    graded = is_graded(scores)
    arrays = {name: np.array(own, dtype=float) for name, own in scores.items()}
    pairs = [
        {"a": a, "b": b, **_pair(arrays[a], arrays[b], worst, best, graded)}
        for a, b in combinations(scores, 2)
    ]
    is_chance = False
    for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
        is_chance = is_chance or pair["p_value"] * (len(pairs) - rank) >= _LEVEL
        pair["could_be_chance"] = is_chance
        pair["winner"] = None if is_chance else pair["a" if pair["difference"] > 0 else "b"]
        errors = {name: int(np.isnan(arrays[name]).sum()) for name in (pair["a"], pair["b"])}
        pair["verdict"] = _verdict(pair, errors, graded)
    return pairs


def _pair(a: Floats, b: Floats, worst: float, best: float, graded: bool) -> dict[str, Any]:
    counted_a, counted_b = np.nan_to_num(a, nan=worst), np.nan_to_num(b, nan=worst)
    differences = counted_a - counted_b
    # Scores that cancel but for rounding are a tie.
    lead = float(differences.mean())
    lead = 0.0 if abs(lead) <= 1e-12 * np.abs(differences).max() else lead
    p_value, is_undecided = _p_value(differences), False
    if np.isnan(a).any() or np.isnan(b).any():
        ahead, behind = (counted_a, b) if lead > 0 else (counted_b, a)
        least = ahead - np.nan_to_num(behind, nan=best)
        is_reversible = lead == 0 or least.sum() <= 0
        p_at_least = 1.0 if is_reversible else _p_value(least)
        is_undecided = bool(is_reversible or p_value < _LEVEL <= p_at_least)
        p_value = max(p_value, p_at_least)
    only_a, only_b = int((differences > 0).sum()), int((differences < 0).sum())
    both = int(((differences == 0) & (counted_a > worst)).sum())
    return {
        "both": both,
        "only_a": only_a,
        "only_b": only_b,
        "neither": len(a) - both - only_a - only_b,
        "difference": lead,
        "difference_interval": (
            mean_interval(differences) if graded else _lead_interval(only_a, only_b, len(a))
        ),
        "p_value": p_value,
        "errors_could_explain": is_undecided,
    }


def _p_value(differences: Floats) -> float:
    """Test by flipping signs. For truth values that is McNemar's exact test."""
    differing = differences[differences != 0]
    if len(differing) < 2:
        return 1.0
    if np.allclose(np.abs(differing), abs(differing[0]), atol=0):
        return float(stats.binomtest(int((differing > 0).sum()), len(differing)).pvalue)
    if len(differing) > _MOST_TO_PERMUTE:
        return float(2 * stats.norm.sf(abs(differing.sum()) / np.linalg.norm(differing)))
    options = {"permutation_type": "samples", "n_resamples": _PERMUTATIONS, "rng": 0}
    return float(stats.permutation_test([differing], np.sum, **options).pvalue)


def _lead_interval(only_a: int, only_b: int, count: int) -> list[float]:
    """Return Agresti and Min's 95% interval for a difference of paired shares."""
    lead, differing, count = only_a - only_b, only_a + only_b + 1, count + 2
    spread = _Z * math.sqrt(differing - lead**2 / count)
    return [max((lead - spread) / count, -1.0), min((lead + spread) / count, 1.0)]


def _verdict(pair: Mapping[str, Any], errors: Mapping[str, int], graded: bool) -> str:
    a, b = pair["a"], pair["b"]
    if pair["errors_could_explain"]:
        counts = " and ".join(f"{count} in {name}" for name, count in errors.items() if count)
        return f"No verdict on {a} and {b}: errors ({counts}) could explain any difference."
    if not pair["difference"]:
        return f"{a} and {b} tie. Chance could be hiding a real difference."
    ahead, behind = (a, b) if pair["difference"] > 0 else (b, a)
    doubt = "could be chance" if pair["could_be_chance"] else "is unlikely to be chance"
    among = " among so many pairs" if pair["could_be_chance"] and pair["p_value"] < _LEVEL else ""
    count = abs(pair["only_a"] - pair["only_b"])
    questions = f"{count} question{'s' if count > 1 else ''}"
    lead = f"{abs(pair['difference']):.3g} on average" if graded else questions
    return f"{ahead} leads {behind} by {lead}, which {doubt}{among} (p = {pair['p_value']:.2g})."
