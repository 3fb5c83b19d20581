"""Learn a tuning from a pool, and keep only what beats a cosine lookup on held-out examples."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.choice import Scores, highest, softmax
from langchain_icat.tuning.features import (
    FORM_VIEWS,
    Floats,
    Mask,
    Positions,
    Vocabulary,
    form_terms,
    labels_among,
    unit,
)
from langchain_icat.tuning.model import BY_COSINE, BY_FORM, Calibration, Tuning
from langchain_icat.tuning.regression import Inputs, as_matrix, fit
from langchain_icat.tuning.report import Method, Score, TuningReport

MOST_ANCHORS = 4000
_FEWEST_ANCHORS = 10
_MOST_LABELS = 500
_FORM_AXES = 96
_MOST_HELD_OUT = 500
_MOST_RARE_HELD_OUT = 100
_RARE = 5
_SEATS = 6
_ROWS_AT_ONCE = 500
# Inputs this close are one example written twice. So are less close ones with one long output.
_COPY = 0.95
_PARAPHRASE = 0.75
# The share of the way from chance to perfect that labels must be predicted, or else they are noise.
_LEAST_SKILL = 0.15
_CLOSED_SHARE = 0.9
_LEAST_FORM_LEAD = 0.035
_UNFAMILIAR_SHARE = 0.25


class Case(NamedTuple):
    """What tuning reads of an example. `text` is equal for inputs that count as the same."""

    id: str
    text: str
    reasoning: str
    output: str


def sample_key(text: str, seed: int = 0) -> bytes:
    """Return a text's rank in the random order in which a large pool is sampled."""
    return hashlib.blake2b(f"{seed} {text}".encode(errors="replace"), digest_size=8).digest()


def learn(
    cases: Sequence[Case],
    means: Floats,
    moments: Callable[[Positions], Floats | None],
    seed: int = 0,
) -> Tuning:
    """Return a tuning for a pool.

    Args:
        cases: The examples, in order of id.
        means: Their mean vectors at unit length.
        moments: Gives the moments of the examples at some positions, if the encoder has any.
        seed: Decides which examples are learned from, and which are held out.
    """
    pool = Sample(cases, means, seed)
    digest = hashlib.sha256(" ".join(case.id for case in cases).encode()).hexdigest()[:8]
    tuning = Tuning(
        TuningReport("knn", "", {}, {}, examples=len(cases), pool=digest),
        ids=np.array([case.id for case in cases], dtype=np.bytes_),
        places=np.full(len(cases), BY_COSINE),
        forms=np.zeros((len(cases), 0), dtype=np.float32),
        label_norms=np.zeros(0, dtype=np.float32),
        calibration=Calibration(),
    )
    if len(pool.anchors) < _FEWEST_ANCHORS or pool.groups.max() < _FEWEST_ANCHORS - 1:
        reason = f"Tuning needs {_FEWEST_ANCHORS} different examples with outputs, so KNN selects."
        return replace(tuning, report=replace(tuning.report, reason=reason))

    places, forms = pool.label_places(), pool.forms()
    labels = np.arange(places.max() + 1) == places[pool.anchors, None]
    inputs = pool.inputs(moments(pool.anchors) if forms.size else None)
    targets = np.hstack([forms[pool.anchors], labels], dtype=np.float32)
    label_share = 1 - float(pool.has_form[pool.anchors].mean())
    regression, left_out, norms = fit(inputs, targets, pool.groups, label_share, pool.spread)
    tuning = replace(
        tuning,
        forms=forms,
        label_norms=norms[forms.shape[1] :]
        / np.median(norms[forms.shape[1] :] if labels.size else 1),
        calibration=Calibration(pool.spread),
        regression=regression,
    )
    trial = _Trial(pool, left_out)
    tuning = replace(tuning, calibration=trial.calibration(replace(tuning, places=places)))
    places = trial.useful_places(tuning, places)
    tuning = replace(tuning, places=places)
    report = trial.report(tuning)
    if report.winner == "knn":
        tuning = replace(tuning, forms=forms[:, :0], label_norms=norms[:0], regression=None)
    # As it will be read from a store, so that all who use it choose alike.
    return Tuning.from_bytes(replace(tuning, report=report).to_bytes())


@dataclass(frozen=True)
class Sample:
    """A pool, and the part of it that the regression is fitted to."""

    cases: Sequence[Case]
    means: Floats
    seed: int

    @cached_property
    def distinct(self) -> Positions:
        """One copy of each example that has an output, in random order."""
        firsts = {case[1:]: n for n, case in enumerate(self.cases) if case.output or case.reasoning}
        ordered = sorted(firsts, key=lambda case: (sample_key(case[0], self.seed), case))
        return np.array([firsts[case] for case in ordered], dtype=np.intp)

    @cached_property
    def anchors(self) -> Positions:
        """The examples that the regression is fitted to."""
        return self.distinct[:MOST_ANCHORS]

    @cached_property
    def outputs(self) -> Positions:
        """A number for each example's output."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(case.output, len(numbers)) for case in self.cases])

    @cached_property
    def uses(self) -> Positions:
        """How many different examples have each example's output."""
        return np.bincount(self.outputs[self.distinct], minlength=len(self.cases))[self.outputs]

    @cached_property
    def has_label(self) -> Mask:
        """Whose output is a label."""
        labels = labels_among([self.cases[n].output for n in self.distinct])
        is_label = np.array([case.output in labels for case in self.cases])
        # After reasoning, an answer that happens to recur is no label. Nearly all must.
        reasons = np.array([bool(case.reasoning) for case in self.cases])
        is_closed = ((self.uses > 2) & reasons).sum() >= _CLOSED_SHARE * reasons.sum()
        return np.asarray(is_label & (is_closed | ~reasons))

    @cached_property
    def has_form(self) -> Mask:
        """Who has more to learn from than a label."""
        pairs = zip(self.cases, self.has_label, strict=True)
        return np.array([bool(c.reasoning or (c.output and not is_label)) for c, is_label in pairs])

    @cached_property
    def spread(self) -> float:
        """The usual cosine distance between two inputs."""
        return max(1 - float(np.square(self.means[self.anchors].mean(axis=0)).sum()), 1e-3)

    @cached_property
    def groups(self) -> Positions:
        """Numbers the anchors so that near-duplicates, and theirs in turn, have one number."""
        from scipy.sparse import csr_array, vstack
        from scipy.sparse.csgraph import connected_components

        links, means = [], self.means[self.anchors]
        for start in range(0, len(means), _ROWS_AT_ONCE):
            rows = self.anchors[start : start + _ROWS_AT_ONCE]
            links.append(csr_array(self.are_twins(rows, self.anchors, self.means[rows] @ means.T)))
        return np.asarray(connected_components(vstack(links), directed=False)[1], dtype=np.intp)

    def are_twins(self, rows: Positions, columns: Positions, cosines: Floats) -> Mask:
        """Return which pairs of examples are too alike for one to test the other."""
        is_written = (self.has_form & ~self.has_label)[rows, None]
        is_paraphrase = is_written & (self.outputs[rows, None] == self.outputs[columns])
        least = [1 - (1 - closeness) * self.spread for closeness in (_COPY, _PARAPHRASE)]
        return np.asarray((cosines >= least[0]) | (is_paraphrase & (cosines >= least[1])))

    def inputs(self, moments: Floats | None = None) -> Inputs:
        """Return the anchors' inputs."""
        texts = [self.cases[n].text for n in self.anchors]
        return Inputs(texts, self.means[self.anchors], moments)

    def label_places(self) -> Positions:
        """Number the labels that have enough examples to compete with the others."""
        labelled = self.outputs[self.anchors[self.has_label[self.anchors]]]
        counts = np.bincount(labelled, minlength=len(self.cases))
        least = max(2, np.sqrt(np.median(counts[labelled]))) if len(labelled) else 2
        learned = highest(counts.astype(np.float32), counts >= least, _MOST_LABELS)
        numbers = np.full(len(counts), BY_COSINE)
        numbers[learned] = np.arange(len(learned))
        return numbers[self.outputs]

    def forms(self) -> Floats:
        """Return each output's form along the main axes of the anchors', and zeros for none."""
        fitted = self.anchors[self.has_form[self.anchors]]
        if len(fitted) < _FEWEST_ANCHORS:
            return np.zeros((len(self.cases), 0), dtype=np.float32)
        written = {n: self._form_terms(n) for n in fitted.tolist()}
        vocabulary = Vocabulary.of([*written.values()], FORM_VIEWS)
        width = len(vocabulary.terms)
        rows = as_matrix(vocabulary.matrix([*written.values()]), len(written), width)
        centre = rows.mean(axis=0)
        # Randomised subspace iteration.
        shape = (width, min(_FORM_AXES, *rows.shape))
        axes = np.random.default_rng(self.seed).standard_normal(shape, dtype=np.float32)
        for _ in range(3):
            axes = np.linalg.qr(rows.T @ (rows @ axes - centre @ axes)).Q
        forms, members = (
            np.zeros((len(self.cases), shape[1]), np.float32),
            np.flatnonzero(self.has_form),
        )
        for start in range(0, len(members), _ROWS_AT_ONCE):
            block = members[start : start + _ROWS_AT_ONCE].tolist()
            terms = [written[n] if n in written else self._form_terms(n) for n in block]
            placed = as_matrix(vocabulary.matrix(terms), len(block), width) @ axes - centre @ axes
            # Where all outputs are alike, only rounding is left.
            forms[block] = unit(placed) * (np.linalg.norm(placed, axis=1, keepdims=True) > 1e-3)
        return forms

    def _form_terms(self, position: int) -> "np.ndarray[tuple[int, ...], np.dtype[np.uint32]]":
        case = self.cases[position]
        return form_terms(case.text, f"{case.reasoning}\n{case.output}".strip())


class _HeldOut(NamedTuple):
    """An example as a question to the rest of the pool."""

    position: int
    predicted: Floats
    cosines: Floats
    allowed: Mask

    def scores(self, tuning: Tuning) -> Scores:
        rows = np.arange(len(self.cosines))
        return Scores(tuning, self.predicted, rows, tuning.places, self.cosines)

    def by_tuning(self, tuning: Tuning) -> list[int]:
        allowed, chosen = self.allowed.copy(), []
        for position in islice(self.scores(tuning).seats(allowed), _SEATS):
            allowed[position] = False
            chosen.append(position)
        return chosen

    def by_knn(self) -> Positions:
        return highest(self.cosines, self.allowed, _SEATS)


class _Trial:
    """Asks the pool about some of its own examples, each without its near-duplicates."""

    def __init__(self, pool: Sample, left_out: Floats) -> None:
        self._pool = pool
        firsts = np.sort(np.unique(pool.groups, return_index=True)[1])
        self._is_rare = pool.has_label & (pool.uses > 1) & (pool.uses <= _RARE)
        rare = firsts[self._is_rare[pool.anchors[firsts]]][:_MOST_RARE_HELD_OUT]
        asked = {n: self._held_out(n, left_out[n]) for n in {*firsts[:_MOST_HELD_OUT], *rare}}
        self._all = [asked[n] for n in firsts[:_MOST_HELD_OUT]]
        self._rare = [asked[n] for n in rare]

    def _held_out(self, anchor: int, predicted: Floats) -> _HeldOut:
        pool, position = self._pool, self._pool.anchors[anchor : anchor + 1]
        cosines = pool.means @ pool.means[position[0]]
        allowed = ~pool.are_twins(position, np.arange(len(cosines)), cosines[None])[0]
        allowed[pool.anchors[pool.groups == pool.groups[anchor]]] = False
        return _HeldOut(int(position[0]), predicted, cosines, allowed)

    def calibration(self, tuning: Tuning) -> Calibration:
        """Return the weights under which the held-out labels are likeliest."""
        usual = tuning.calibration
        nearest = np.array([each.cosines[each.allowed].max() for each in self._all])
        usual = usual._replace(
            unfamiliar=float(np.quantile(usual.closeness(nearest), _UNFAMILIAR_SHARE))
        )
        scores, closeness, right = [], [], []
        for each in self._all:
            own, label = each.scores(tuning), tuning.places[each.position]
            if label >= 0 and np.isfinite((near := own.label_closeness(each.allowed))[label]):
                scores.append(own.labels)
                closeness.append(near)
                right.append(label)
        if not right:
            return usual
        features, asked = np.array([scores, closeness]), np.arange(len(right))

        def cost(score_weight: float, closeness_weight: float) -> float:
            chances = softmax(score_weight * features[0] + closeness_weight * features[1])
            return -float(np.log(chances[asked, right] + _SLIP).sum())

        # The squared steps keep a small pool near the usual weights.
        steps = np.linspace(-1.5, 1.5, 21)
        score, mix = min(
            product(steps, steps[::4]),
            key=lambda s: (
                cost(
                    usual.score_weight * np.exp(s[0]), usual.closeness_weight * np.exp(s[0] + s[1])
                )
                + _PRIOR * (s[0] ** 2 + s[1] ** 2)
            ),
        )
        knn = min(steps, key=lambda s: cost(0, usual.knn_weight * np.exp(s)) + _PRIOR * s**2)
        return usual._replace(
            score_weight=usual.score_weight * float(np.exp(score)),
            closeness_weight=usual.closeness_weight * float(np.exp(score + mix)),
            knn_weight=usual.knn_weight * float(np.exp(knn)),
        )

    def useful_places(self, tuning: Tuning, labels: Positions) -> Positions:
        """Place examples by their label or else by their form, where each is worth it."""
        pool, places = self._pool, np.full(len(labels), BY_COSINE)
        if self._predicts_labels(replace(tuning, places=labels)):
            places, has_form = labels.copy(), pool.has_form & ~pool.has_label
            # One input with two labels may be a correction, or two tenants' differing views.
            outputs = Counter(text for text, _ in {(c.text, c.output) for c in pool.cases})
            places[[outputs[case.text] > 1 for case in pool.cases]] = BY_COSINE
        else:
            has_form = pool.has_form
        with_forms = np.where(has_form, BY_FORM, places)
        return with_forms if self._predicts_forms(replace(tuning, places=with_forms)) else places

    def _predicts_labels(self, tuning: Tuning) -> bool:
        asked = [each for each in self._all if tuning.places[each.position] >= 0]
        if len(asked) < _FEWEST_ANCHORS or len(tuning.label_norms) < 2:
            return False
        right = tuning.places[[each.position for each in asked]]
        tuned = right == [e.scores(tuning).label_logits(e.allowed).argmax() for e in asked]
        labelled = tuning.places >= 0
        knn = right == [
            tuning.places[highest(e.cosines, e.allowed & labelled, 1)].max(initial=-1)
            for e in asked
        ]
        chance = np.square(np.bincount(right) / len(right)).sum()
        is_behind = tuned.sum() < knn.sum() - np.sqrt((tuned != knn).sum())
        return bool(tuned.mean() - chance >= _LEAST_SKILL * (1 - chance) and not is_behind)

    def _predicts_forms(self, tuning: Tuning) -> bool:
        forms = tuning.forms
        leads = [
            np.vecdot(
                forms[each.by_tuning(tuning)].mean(axis=0) - forms[each.by_knn()].mean(axis=0),
                forms[each.position],
            )
            for each in self._all
            if forms.size and tuning.places[each.position] == BY_FORM
        ]
        return len(leads) >= _FEWEST_ANCHORS and np.mean(leads) >= _LEAST_FORM_LEAD

    def report(self, tuning: Tuning) -> TuningReport:
        """Return how the tuning and KNN do."""
        if (tuning.places != BY_COSINE).any():
            winner: Method = "tuned"
            reason = "The tuning selects. Rare labels and later examples are found as by KNN."
        else:
            winner, reason = "knn", "The outputs taught nothing that beats KNN, so KNN selects."
        return replace(
            tuning.report,
            winner=winner,
            reason=reason,
            scores=self._scores(tuning, self._all),
            rare_scores=self._scores(tuning, self._rare),
            held_out=len(self._all),
            rare_held_out=len(self._rare),
        )

    def _scores(self, tuning: Tuning, asked: Sequence[_HeldOut]) -> dict[Method, Score]:
        marks = []
        for each in asked:
            is_right = self._right_for(each, tuning)
            six = [is_right[each.by_tuning(tuning)], is_right[each.by_knn()]]
            marks.append([[hits[:1].any(), hits.any()] for hits in six])
        if not marks:
            return {}
        tuned, knn = (100 * np.mean(marks, axis=0)).round(1).tolist()
        return {"tuned": Score(*tuned), "knn": Score(*knn)}

    def _right_for(self, asked: _HeldOut, tuning: Tuning) -> Mask:
        """Mark the examples with the same label, or else with the same or the most alike form."""
        pool = self._pool
        if tuning.places[asked.position] != BY_FORM:
            return np.asarray(pool.outputs == pool.outputs[asked.position])
        likeness = tuning.forms @ tuning.forms[asked.position]
        return np.asarray(likeness >= min(0.95, np.quantile(likeness[asked.allowed], 0.99)))


_SLIP = 1e-4
_PRIOR = 4.0
