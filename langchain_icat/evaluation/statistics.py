"""Intervals, and tests of whether two methods differ."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from scipy.stats import binomtest, norm

_LEVEL = 0.05


def interval(mean: float, count: int) -> list[float]:
    """Return the 95% Wilson interval. For scores between 0 and 1, such as F1, it errs wide."""
    z = float(norm.ppf(1 - _LEVEL / 2))
    centre = mean + z**2 / (2 * count)
    spread = z * math.sqrt(mean * (1 - mean) / count + z**2 / (4 * count**2))
    low, high = ((centre + sign * spread) / (1 + z**2 / count) for sign in (-1, 1))
    return [max(min(low, mean), 0.0), min(max(high, mean), 1.0)]


def compare_methods(verdicts: Mapping[str, Sequence[bool]]) -> list[dict[str, Any]]:
    """Return McNemar's exact test for each pair of methods that had the same questions.

    `could_be_chance` allows for the number of pairs, by Holm's method.
    """
    pairs: list[dict[str, Any]] = []
    for a, b in combinations(verdicts, 2):
        counts = Counter(zip(verdicts[a], verdicts[b], strict=True))
        only_a, only_b = counts[True, False], counts[False, True]
        p_value = float(binomtest(only_a, only_a + only_b).pvalue) if only_a + only_b else 1.0
        table = {"both": counts[True, True], "only_a": only_a, "only_b": only_b}
        pairs.append({"a": a, "b": b, **table, "neither": counts[False, False], "p_value": p_value})
    is_chance = False
    for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
        is_chance = is_chance or pair["p_value"] * (len(pairs) - rank) >= _LEVEL
        pair["could_be_chance"] = is_chance
        pair["verdict"] = _verdict(pair)
    return pairs


def _verdict(pair: Mapping[str, Any]) -> str:
    lead = pair["only_a"] - pair["only_b"]
    if not lead:
        return f"{pair['a']} and {pair['b']} tie. Chance could be hiding a real difference."
    ahead, behind = (pair["a"], pair["b"]) if lead > 0 else (pair["b"], pair["a"])
    doubt = "could be chance" if pair["could_be_chance"] else "is unlikely to be chance"
    among = " among so many pairs" if pair["could_be_chance"] and pair["p_value"] < _LEVEL else ""
    questions = f"{abs(lead)} question{'s' if abs(lead) > 1 else ''}"
    return (
        f"{ahead} leads {behind} by {questions}, which {doubt}{among} (p = {pair['p_value']:.2g})."
    )
