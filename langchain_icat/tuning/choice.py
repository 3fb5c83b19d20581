"""From a question's scores to chances, and from chances to examples.

The examples take seats in the order of a plain cosine lookup. Where that lookup has an example of
which tuning knows nothing, the example keeps its seat. Any other seat goes to the label or form
with the highest chance, which shrinks with each seat that it holds already. So a sure question
gets one label, a doubtful one gets the rivals, and no kind of example is crowded out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from langchain_icat.tuning.features import (
    Floats,
    Mask,
    Positions,
    descending,
    highest,
    softmax,
    unit,
)
from langchain_icat.tuning.model import BY_COSINE, BY_FORM, Tuning

# More rivals make a model's answers worse, so these are the least that show the right kind as
# often as KNN does. Forms that are only alike count as a part of a seat.
_LABEL_CROWDING = 2.0
_FORM_CROWDING = 4.0
# The temperature of forms is _DOUBT times what the best score lacks of _SURE, within limits.
_DOUBT = 0.35
_SURE = 0.9
_TEMPERATURES = (0.03, 0.16)
_COSINE_WEIGHT = 0.13
_FORM_CANDIDATES = 100
_NEIGHBOURS = 40
_AGREEMENT = 0.2
_MOST_OUTPUTS = 24
# The part of familiarity that is the best label's score. The rest is the nearest closeness.
_SCORE_SHARE = 0.6


@dataclass(frozen=True)
class Scores:
    """What a tuning says of one question and some examples.

    Attributes:
        predicted: The regression's numbers for the question.
        rows: Each example's row in the tuning, or -1.
        places: Each example's place.
        cosines: Each example's cosine with the question.
    """

    tuning: Tuning
    predicted: Floats
    rows: Positions
    places: Positions
    cosines: Floats

    @cached_property
    def labels(self) -> Floats:
        """Each label's score."""
        return self.predicted[self.tuning.forms.shape[1] :] / self.tuning.label_norms

    def label_closeness(self, allowed: Mask) -> Floats:
        """Return the closeness of each label's nearest allowed example, or -∞."""
        members = np.flatnonzero(allowed & (self.places >= 0))
        nearest = np.full(len(self.labels), -np.inf, dtype=np.float32)
        np.maximum.at(nearest, self.places[members], self.cosines[members])
        return self.tuning.calibration.closeness(nearest)

    def label_logits(self, allowed: Mask) -> Floats:
        """Return the logarithm of each label's chance, but for a constant."""
        weights = self.tuning.calibration
        closeness = self.label_closeness(allowed)
        return weights.score_weight * self.labels + weights.closeness_weight * closeness

    def chances(
        self, allowed: Mask, output_of: Callable[[int], str]
    ) -> tuple[dict[int, float], float]:
        """Return the likeliest outputs' chances by their nearest examples, and a familiarity.

        The nearest examples alone decide the chances of outputs that have no score. The labels
        that have one share the rest by it.
        """
        calibration, closeness = self.tuning.calibration, self.label_closeness(allowed)
        unscored: dict[str, int] = {}
        for position in highest(self.cosines, allowed & (self.places < 0), _MOST_OUTPUTS).tolist():
            unscored.setdefault(output_of(position), position)
        others = calibration.closeness(self.cosines[[*unscored.values()]])
        nearest = np.concatenate([others, closeness])
        shares = softmax(calibration.knn_weight * nearest)[: len(others)]
        found = dict(zip(unscored.values(), shares.tolist(), strict=True))
        familiarity, scored = nearest.max(), max(1 - float(shares.sum()), 0)
        if (is_allowed := np.isfinite(closeness)).any():
            labels = scored * softmax(self.label_logits(allowed))
            for label in highest(labels, is_allowed, _MOST_OUTPUTS // 2):
                position = int(highest(self.cosines, allowed & (self.places == label), 1)[0])
                position = unscored.get(output_of(position), position)
                found[position] = found.get(position, 0) + float(labels[label])
            best = self.predicted[self.tuning.forms.shape[1] :][is_allowed].max()
            familiarity += _SCORE_SHARE * scored * (best - familiarity)
        ordered = sorted(found.items(), key=lambda item: -item[1])
        return dict(ordered), float(np.clip(familiarity, 0, 1))

    def seats(self, allowed: Mask) -> Iterator[int]:
        """Yield positions, best first. The caller takes what it has used out of `allowed`."""
        labels, forms = self._label_seats(allowed), self._form_seats(allowed)
        # The lookup goes through the examples once, whichever of them are chosen.
        for position in descending(self.cosines, allowed.copy()):
            place = self.places[position]
            if place != BY_COSINE:
                position = next(forms if place == BY_FORM else labels, position)
            if allowed[position]:
                yield position

    def _label_seats(self, allowed: Mask) -> Iterator[int]:
        logits = self.label_logits(allowed)
        held, members = np.zeros(len(logits)), dict[int, Iterator[int]]()
        while logits[label := int(np.argmax(logits - np.log1p(_LABEL_CROWDING * held)))] > -np.inf:
            if label not in members:
                nearest_first = descending(self.cosines, allowed & (self.places == label))
                members[label] = filter(allowed.item, nearest_first)
            if (position := next(members[label], None)) is None:
                logits[label] = -np.inf
            else:
                held[label] += 1
                yield position

    def _form_seats(self, allowed: Mask) -> Iterator[int]:
        scores = self._form_scores(allowed & (self.places == BY_FORM))
        while len(best := highest(scores, allowed & (self.places == BY_FORM), _FORM_CANDIDATES)):
            forms, held = self.tuning.forms[self.rows[best]], np.zeros(len(best))
            # The best score is about the cosine that is expected with the right form.
            logits = scores[best] / np.clip(_DOUBT * (_SURE - scores[best[0]]), *_TEMPERATURES)
            while (is_open := allowed[best]).any():
                claims = logits - np.log1p(_FORM_CROWDING * held)
                chosen = np.argmax(np.where(is_open, claims, -np.inf))
                held += np.maximum(np.vecdot(forms, forms[chosen]), 0) ** 4
                yield int(best[chosen])

    def _form_scores(self, members: Mask) -> Floats:
        forms = self.tuning.forms
        wanted = self.predicted[: forms.shape[1]]
        scores = np.vecdot(forms, wanted)[self.rows] + _COSINE_WEIGHT * self.cosines
        neighbours = highest(self.cosines, members, _NEIGHBOURS)
        calibration = self.tuning.calibration
        if (calibration.closeness(self.cosines[neighbours]) < calibration.unfamiliar).all():
            # A question unlike the pool's may get a wild form. Its neighbours know better.
            usual = unit(forms[self.rows[neighbours]].sum(axis=0))
            if np.vecdot(unit(wanted), usual) < _AGREEMENT:
                scores -= np.vecdot(forms, usual)[self.rows] < 0
        return np.asarray(scores)


def likeliest_ids(tuning: Tuning, predicted: Floats, count: int) -> list[str]:
    """Return the examples of the likeliest forms, which a lookup by cosine may not find."""
    scores = np.vecdot(tuning.forms, predicted[: tuning.forms.shape[1]])
    return [each.decode() for each in tuning.ids[highest(scores, tuning.places == BY_FORM, count)]]
