"""Ask a pool about some of its own examples, each held out together with its twins."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.choice import Scores
from langchain_icat.tuning.features import Floats, Mask, Positions, highest, softmax
from langchain_icat.tuning.model import BY_COSINE, Calibration, Tuning
from langchain_icat.tuning.report import Method, Score, TuningReport
from langchain_icat.tuning.sample import FEWEST_ANCHORS, Sample

_MOST_HELD_OUT = 500
_MOST_RARE_HELD_OUT = 100
_SEATS = 6
# Where no form is the same, one in so many still counts as right.
_MOST_ALIKE_OF = 300
_SAME_FORM = 0.95
_UNFAMILIAR_SHARE = 0.25
# The share of labels that are taken to be wrong, so that those do not flatten all chances.
_SLIPS = 0.02
# Weights are sought among the usual ones times these powers of two, at a cost for going far.
_SHARPER = np.linspace(-2.5, 1.5, 41).tolist()
_NEARER = (-1, -0.5, 0, 0.5, 1)
_COST_OF_A_STEP = 4.0
_TUNED = "The tuning selects. It finds rare labels and later examples as KNN does."
_BY_KNN = "The outputs taught nothing that beats KNN, so KNN selects."
_BY_FORM = "Where outputs do not recur, those nearest in form count as right."


class HeldOut(NamedTuple):
    """An example as a question to the rest of the pool."""

    position: int
    predicted: Floats
    cosines: Floats
    allowed: Mask

    def scores(self, tuning: Tuning) -> Scores:
        """Return what a tuning says of it."""
        rows = np.arange(len(self.cosines))
        return Scores(tuning, self.predicted, rows, tuning.places, self.cosines)

    def chosen(self, tuning: Tuning | None, seats: int = _SEATS) -> list[int]:
        """Return the examples that a tuning selects for it, or that KNN does."""
        if tuning is None:
            return list(highest(self.cosines, self.allowed, seats))
        allowed, chosen = self.allowed.copy(), []
        for position in islice(self.scores(tuning).seats(allowed), seats):
            allowed[position] = False
            chosen.append(position)
        return chosen


class Trial:
    """A sample of held-out examples, and another of those whose kind is rare.

    Args:
        pool: The examples.
        left_out: What the regression predicts for each anchor without it and its twins.
    """

    def __init__(self, pool: Sample, left_out: Floats) -> None:
        self._pool = pool
        firsts = np.sort(np.unique(pool.groups, return_index=True)[1])
        is_rare = (pool.is_rare & (pool.kind_uses > 1))[pool.anchors[firsts]]
        usual, rare = firsts[:_MOST_HELD_OUT], firsts[is_rare][:_MOST_RARE_HELD_OUT]
        asked = np.union1d(usual, rare)
        positions = pool.anchors[asked]
        cosines = pool.means[positions] @ pool.means.T
        allowed = ~(pool.are_twins(positions, np.arange(len(pool.means)), cosines) | pool.is_copy)
        allowed[:, pool.anchors] &= pool.groups[asked, None] != pool.groups
        held_out = map(HeldOut, positions, left_out[asked], cosines, allowed)
        by_anchor = dict(zip(asked, held_out, strict=True))
        self._usual = [by_anchor[anchor] for anchor in usual]
        self._rare = [by_anchor[anchor] for anchor in rare]
        self._right: dict[int, Mask] = {}

    def among(self, is_wanted: Mask, *, rare: bool = False) -> list[HeldOut]:
        """Return the held-out examples that are marked."""
        return [each for each in (self._rare if rare else self._usual) if is_wanted[each.position]]

    def calibration(self, tuning: Tuning) -> Calibration:
        """Return the calibration that suits the held-out examples."""
        usual = Calibration(self._pool.spread)
        nearest = [each.cosines.max(initial=-1, where=each.allowed) for each in self._usual]
        unfamiliar = np.quantile(usual.closeness(np.array(nearest)), _UNFAMILIAR_SHARE)
        usual = usual._replace(unfamiliar=float(unfamiliar))
        if len(asked := self.among(tuning.places >= 0)) < FEWEST_ANCHORS:
            return usual
        scores = [each.scores(replace(tuning, calibration=usual)) for each in asked]
        closeness = [s.label_closeness(each.allowed) for s, each in zip(scores, asked, strict=True)]
        right = tuning.places[[each.position for each in asked]]
        return calibrated(usual, np.array([s.labels for s in scores]), np.array(closeness), right)

    def firsts(self, tuning: Tuning | None, asked: Sequence[HeldOut]) -> Mask:
        """Return for each whether the first example is right, by a tuning or by KNN."""
        return np.array([self._is_right(each)[each.chosen(tuning, 1)].any() for each in asked])

    def form_lead(self, tuning: Tuning, asked: Sequence[HeldOut]) -> float:
        """Return how much more like their own the forms are that a tuning selects than KNN's."""
        forms = tuning.forms
        gains = [
            (forms[each.chosen(tuning)] - forms[each.chosen(None)]).mean(axis=0)
            @ forms[each.position]
            for each in asked[: _MOST_HELD_OUT // 2]
        ]
        return float(np.mean(gains)) if len(gains) >= FEWEST_ANCHORS else 0

    def report(self, tuning: Tuning) -> TuningReport:
        """Return how a tuning and KNN do."""
        is_used = bool((tuning.places != BY_COSINE).any())
        reason = _TUNED if is_used else _BY_KNN
        has_kinds = self._pool.has_kind[self._pool.anchors].all()
        return replace(
            tuning.report,
            winner="tuned" if is_used else "knn",
            reason=reason if has_kinds else f"{_BY_FORM}\n{reason}",
            scores=self._scores(tuning, self._usual),
            rare_scores=self._scores(tuning, self._rare),
            held_out=len(self._usual),
            rare_held_out=len(self._rare),
        )

    def _scores(self, tuning: Tuning, asked: Sequence[HeldOut]) -> dict[Method, Score]:
        if not any(self._is_right(each).any() for each in asked):
            return {}
        hits = ([self._is_right(each)[each.chosen(by)] for by in (tuning, None)] for each in asked)
        marks = [[(six[:1].any(), six.any()) for six in both] for both in hits]
        tuned, knn = (100 * np.mean(marks, axis=0)).round(1).tolist()
        return {"tuned": Score(*tuned), "knn": Score(*knn)}

    def _is_right(self, asked: HeldOut) -> Mask:
        """Mark the examples of the same kind or, where kinds do not recur, of the nearest form."""
        pool, position = self._pool, asked.position
        if position not in self._right:
            if pool.has_kind[position] or not pool.forms.size:
                is_right = pool.kinds == pool.kinds[position]
            else:
                likeness = pool.forms @ pool.forms[position]
                nearest = highest(likeness, asked.allowed, 1 + len(likeness) // _MOST_ALIKE_OF)
                is_right = likeness >= likeness[nearest].min(initial=_SAME_FORM)
            self._right[position] = is_right & asked.allowed
        return self._right[position]


def leads(hits: Mask, others: Mask, errors: float) -> bool:
    """Return whether one way is right more often than another, by so many standard errors."""
    return bool(hits.sum() - others.sum() > errors * np.sqrt((hits != others).sum()))


def calibrated(
    usual: Calibration, scores: Floats, closeness: Floats, right: Positions
) -> Calibration:
    """Return the weights under which held-out labels are likeliest. Few leave them near `usual`.

    Args:
        usual: What to start from.
        scores: Shape (examples, labels), like `closeness`.
        closeness: That of each label's nearest example, which is -∞ for a label without one.
        right: Each example's label.
    """
    is_known = np.isfinite(closeness[np.arange(len(right)), right])
    scores, closeness, right = scores[is_known], closeness[is_known], right[is_known]

    def surprise(logits: Floats) -> float:
        own = softmax(logits)[np.arange(len(right)), right]
        return -float(np.log(own + _SLIPS / logits.shape[1]).sum())

    def weights(steps: tuple[float, float]) -> tuple[float, float]:
        sharper, nearer = steps
        return usual.score_weight * 2**sharper, usual.closeness_weight * 2 ** (sharper + nearer)

    def cost(steps: tuple[float, float]) -> float:
        of_score, of_closeness = weights(steps)
        going_far = _COST_OF_A_STEP * (steps[0] ** 2 + steps[1] ** 2)
        return surprise(of_score * scores + of_closeness * closeness) + going_far

    def knn_cost(step: float) -> float:
        return surprise(usual.knn_weight * 2**step * closeness) + _COST_OF_A_STEP * step**2

    _, nearer = min(product(_SHARPER[::4], _NEARER), key=cost)
    score_weight, closeness_weight = weights(min(product(_SHARPER, [nearer]), key=cost))
    return usual._replace(
        score_weight=score_weight,
        closeness_weight=closeness_weight,
        knn_weight=usual.knn_weight * 2 ** min(_SHARPER, key=knn_cost),
        trust=1,
    )
