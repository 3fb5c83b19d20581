"""Learn a tuning from a pool, and keep only what beats a cosine lookup on held-out examples."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.choice import Scores, softmax
from langchain_icat.tuning.features import Floats, Mask, Positions, highest, unit
from langchain_icat.tuning.model import BY_COSINE, BY_FORM, UNTUNED, Calibration, Tuning
from langchain_icat.tuning.regression import fit
from langchain_icat.tuning.report import Method, Score
from langchain_icat.tuning.sample import FEWEST_ANCHORS, Sample

_MOST_HELD_OUT = 500
_MOST_RARE_HELD_OUT = 100
_RARE_USES = 5
_SEATS = 6
# For the report, one form in so many is right even if none is the same.
_MOST_ALIKE_OF = 300
# The share of the way from chance to perfect that labels must be predicted, or they are noise.
_LEAST_SKILL = 0.15
# In cosine of forms. The answers of an FAQ gain up to 0.02, and queries and plans over 0.06.
_LEAST_FORM_LEAD = 0.035
_UNFAMILIAR_SHARE = 0.25
# How far an example's form leans to what its input predicts, which evens out its accidents.
_LEANING = 0.4
# The share of labels that are taken to be wrong, so that those do not flatten all chances.
_SLIPS = 0.02
_PRIOR = 4.0
_TUNED = "The tuning selects. It finds rare labels and later examples as KNN does."
_BY_FORM = "An example counts as right if its output has the same form, or the nearest in the pool."


def learn(
    ids: Sequence[str], pool: Sample, moments: Callable[[Positions], Floats | None]
) -> Tuning:
    """Return a tuning for a pool.

    Args:
        ids: The examples' ids, which must be in order.
        pool: The examples.
        moments: Gives the moments of the examples at some positions, if the encoder has any.
    """
    digest = hashlib.sha256(" ".join(ids).encode()).hexdigest()[:8]
    reason = f"Tuning needs {FEWEST_ANCHORS} different examples with outputs, so KNN selects."
    by_knn = replace(
        UNTUNED,
        report=replace(UNTUNED.report, reason=reason, examples=len(ids), pool=digest),
        ids=np.array(ids, dtype=np.bytes_),
        labels=np.full(len(ids), BY_COSINE),
        places=np.full(len(ids), BY_COSINE),
        forms=np.zeros((len(ids), 0), dtype=np.float32),
    )
    if not pool.is_enough:
        return by_knn

    labels, forms, anchors = pool.label_places(), pool.forms(), pool.anchors
    is_label = np.arange(labels.max() + 1) == labels[anchors, None]
    regression, left_out, norms = fit(
        pool.inputs(anchors, moments(anchors) if forms.size else None),
        np.hstack([forms[anchors], is_label], dtype=np.float32),
        pool.groups,
        pool.label_share,
        pool.spread,
    )
    axes, trial = forms.shape[1], _Trial(pool, left_out)
    tuning = replace(by_knn, places=labels, forms=forms, label_norms=relative(norms[axes:]))
    tuning = replace(tuning, calibration=trial.calibration(tuning), regression=regression)
    labels = trial.useful_labels(tuning)
    tuning = trial.with_report(trial.with_forms(replace(tuning, labels=labels, places=labels)))
    if tuning.report.winner == "knn":
        tuning = replace(by_knn, report=tuning.report, calibration=tuning.calibration)
    # After the trial, since a held-out example has had a part in its neighbours' predictions.
    forms[anchors] = unit(forms[anchors] + _LEANING * unit(left_out[:, :axes]))
    # As it will be read from a store, so that all who use it choose alike.
    return Tuning.from_bytes(tuning.to_bytes())


def relative(norms: Floats) -> Floats:
    """Return norms as multiples of their median."""
    return np.asarray(norms / np.median(norms)) if len(norms) else norms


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

    def cost(score_weight: float, closeness_weight: float, *steps: float) -> float:
        chances = softmax(score_weight * scores + closeness_weight * closeness)
        own = chances[np.arange(len(right)), right] + _SLIPS / scores.shape[1]
        return _PRIOR * sum(step**2 for step in steps) - float(np.log(own).sum())

    def weights(sharper: float, nearer: float) -> tuple[float, float]:
        score, near = usual.score_weight, usual.closeness_weight * 2**nearer
        return score * 2**sharper, near * 2**sharper

    steps = np.linspace(-2.5, 1.5, 41).tolist()
    _, nearer = min(product(steps[::4], steps[15:36:5]), key=lambda s: cost(*weights(*s), *s))
    best = min(product(steps, [nearer]), key=lambda s: cost(*weights(*s), *s))
    alone = min(steps, key=lambda step: cost(0, usual.knn_weight * 2**step, step))
    return Calibration(usual.spread, *weights(*best), usual.knn_weight * 2**alone, usual.unfamiliar)


class _HeldOut(NamedTuple):
    """An example as a question to the rest of the pool."""

    position: int
    predicted: Floats
    cosines: Floats
    allowed: Mask

    def scores(self, tuning: Tuning) -> Scores:
        rows = np.arange(len(self.cosines))
        return Scores(tuning, self.predicted, rows, tuning.places, self.cosines)

    def by_tuning(self, tuning: Tuning, seats: int = _SEATS) -> list[int]:
        allowed, chosen = self.allowed.copy(), []
        for position in islice(self.scores(tuning).seats(allowed), seats):
            allowed[position] = False
            chosen.append(position)
        return chosen

    def by_knn(self) -> Positions:
        return highest(self.cosines, self.allowed, _SEATS)


class _Trial:
    """Asks the pool about some of its own examples, each without its twins."""

    def __init__(self, pool: Sample, left_out: Floats) -> None:
        self._pool = pool
        firsts = np.sort(np.unique(pool.groups, return_index=True)[1])
        uses = pool.label_uses[pool.anchors[firsts]]
        rare = firsts[(uses > 1) & (uses <= _RARE_USES)][:_MOST_RARE_HELD_OUT]
        asked = np.union1d(firsts[:_MOST_HELD_OUT], rare)
        positions = pool.anchors[asked]
        cosines = pool.means[positions] @ pool.means.T
        allowed = ~pool.are_twins(positions, np.arange(len(pool.means)), cosines)
        allowed[:, pool.anchors] &= pool.groups[asked, None] != pool.groups
        # Copies of the others would take several seats.
        allowed[:, [*_copies(pool)]] = False
        each = dict(
            zip(asked, map(_HeldOut, positions, left_out[asked], cosines, allowed), strict=True)
        )
        self._all, self._rare = (
            [each[n] for n in part] for part in (firsts[:_MOST_HELD_OUT], rare)
        )

    def calibration(self, tuning: Tuning) -> Calibration:
        """Return the calibration that suits the held-out examples."""
        usual = Calibration(self._pool.spread)
        nearest = np.array([each.cosines.max(initial=-1, where=each.allowed) for each in self._all])
        usual = usual._replace(
            unfamiliar=float(np.quantile(usual.closeness(nearest), _UNFAMILIAR_SHARE))
        )
        tuning = replace(tuning, calibration=usual)
        if not (asked := [each for each in self._all if tuning.places[each.position] >= 0]):
            return usual
        scores = np.array([each.scores(tuning).labels for each in asked])
        closeness = np.array([each.scores(tuning).label_closeness(each.allowed) for each in asked])
        return calibrated(usual, scores, closeness, tuning.places[[e.position for e in asked]])

    def useful_labels(self, tuning: Tuning) -> Positions:
        """Return the examples' labels, or none unless the inputs tell them as well as KNN does."""
        asked = [each for each in self._all if tuning.places[each.position] >= 0]
        if len(asked) < FEWEST_ANCHORS or len(tuning.label_norms) < 2:
            return tuning.labels
        right = tuning.places[[each.position for each in asked]]
        tuned = right == [each.scores(tuning).label_logits(each.allowed).argmax() for each in asked]
        knn = right == [
            each.scores(tuning).label_closeness(each.allowed).argmax() for each in asked
        ]
        chance = np.square(np.bincount(right) / len(right)).sum()
        if tuned.mean() - chance < _LEAST_SKILL * (1 - chance) or _leads(knn, tuned, errors=1):
            return tuning.labels
        # One input with two labels may be a correction, or two tenants' differing views.
        cases = self._pool.cases
        outputs = Counter(text for text, _ in {(case.text, case.output) for case in cases})
        return np.where([outputs[case.text] > 1 for case in cases], BY_COSINE, tuning.places)

    def with_forms(self, tuning: Tuning) -> Tuning:
        """Return the tuning with examples placed by their forms, where that is worth it."""
        pool = self._pool
        has_label = (pool.label_uses > 0) & (tuning.labels.max() >= 0)
        by_label, by_form = (
            replace(tuning, places=np.where(is_form, BY_FORM, tuning.places))
            for is_form in (pool.has_form & ~has_label, pool.has_form)
        )
        # Labels that are made of parts, such as a tool and its arguments, teach each other.
        if tuning.forms.size and (
            both := [e for e in self._all if (pool.has_form & has_label)[e.position]]
        ):
            right = pool.outputs[[each.position for each in both]]
            firsts = ([each.by_tuning(one, 1)[0] for each in both] for one in (by_form, by_label))
            form_hits, label_hits = (pool.outputs[first] == right for first in firsts)
            if _leads(form_hits, label_hits, errors=2):
                return by_form
        return by_label if self._predicts_forms(by_label) else tuning

    def _predicts_forms(self, tuning: Tuning) -> bool:
        forms = tuning.forms
        leads = [
            (forms[each.by_tuning(tuning)] - forms[each.by_knn()]).mean(axis=0)
            @ forms[each.position]
            for each in self._all[: _MOST_HELD_OUT // 2]
            if forms.size and tuning.places[each.position] == BY_FORM
        ]
        return len(leads) >= FEWEST_ANCHORS and bool(np.mean(leads) >= _LEAST_FORM_LEAD)

    def with_report(self, tuning: Tuning) -> Tuning:
        """Return the tuning with a report of how it and KNN do."""
        is_used = (tuning.places != BY_COSINE).any()
        reason = _TUNED if is_used else "The outputs taught nothing that beats KNN, so KNN selects."
        report = replace(
            tuning.report,
            winner="tuned" if is_used else "knn",
            reason=f"{_BY_FORM}\n{reason}" if self._is_judged_by_form(tuning).any() else reason,
            scores=self._scores(tuning, self._all),
            rare_scores=self._scores(tuning, self._rare) if self._rare else {},
            held_out=len(self._all),
            rare_held_out=len(self._rare),
        )
        return replace(tuning, report=report)

    def _scores(self, tuning: Tuning, asked: Sequence[_HeldOut]) -> dict[Method, Score]:
        marks = []
        for each in asked:
            is_right = self._right_for(each, tuning)
            both = is_right[each.by_tuning(tuning)], is_right[each.by_knn()]
            marks.append([[hits[:1].any(), hits.any()] for hits in both])
        tuned, knn = (100 * np.mean(marks, axis=0)).round(1).tolist()
        return {"tuned": Score(*tuned), "knn": Score(*knn)}

    def _is_judged_by_form(self, tuning: Tuning) -> Mask:
        """Where labels have forms, only the very label is right, and for one seen once none is."""
        is_by_form = tuning.places == BY_FORM
        return np.asarray(is_by_form & ~(is_by_form & (tuning.labels >= 0)).any())

    def _right_for(self, asked: _HeldOut, tuning: Tuning) -> Mask:
        """Mark the examples with the same output or, by form, the same or the most alike."""
        if not self._is_judged_by_form(tuning)[asked.position]:
            return np.asarray(self._pool.outputs == self._pool.outputs[asked.position])
        likeness = tuning.forms @ tuning.forms[asked.position]
        most_alike = highest(likeness, asked.allowed, 1 + len(likeness) // _MOST_ALIKE_OF)
        return np.asarray(likeness >= likeness[most_alike].min(initial=0.95))


def _leads(hits: Mask, others: Mask, errors: float) -> bool:
    """Return whether one way is right more often than another, by so many standard errors."""
    return bool(hits.sum() - others.sum() > errors * np.sqrt((hits != others).sum()))


def _copies(pool: Sample) -> set[int]:
    return {n for n, case in enumerate(pool.cases) if case.output} - {*pool.distinct.tolist()}
