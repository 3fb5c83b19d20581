"""A pool as tuning sees it: which outputs are labels, which examples are twins, and their forms."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.features import (
    FORM_VIEWS,
    Floats,
    Mask,
    Positions,
    Terms,
    Vocabulary,
    form_terms,
    highest,
    in_blocks,
    unit,
)
from langchain_icat.tuning.model import BY_COSINE
from langchain_icat.tuning.regression import Inputs, as_matrix

MOST_ANCHORS = 4000
FEWEST_ANCHORS = 10
_MOST_LABELS = 500
_FORM_AXES = 128
_NAME = re.compile(r"[\w.:/&'+-]+(?: [\w.:/&'+-]+){0,3}")
# Inputs this close are one example written twice. So are less close ones with one long output.
_COPY = 0.95
_PARAPHRASE = 0.75


class Case(NamedTuple):
    """What tuning reads of an example. `text` is equal for inputs that count as the same."""

    text: str
    reasoning: str
    output: str


def sample_key(text: str, seed: int = 0) -> bytes:
    """Return a text's rank in the random order in which a large pool is sampled."""
    return hashlib.blake2b(f"{seed} {text}".encode(errors="replace"), digest_size=8).digest()


def labels_among(distinct: Collection[Case]) -> Counter[str]:
    """Count the outputs that are labels: one of a fixed set, and not written for their input.

    Short names are labels if half of them recur. Longer outputs must recur more, since two
    paraphrases often share a query. After reasoning nearly all must, since answers recur by chance.
    """

    def recur(counts: Counter[str], times: int, share: float) -> bool:
        return sum(n for n in counts.values() if n >= times) >= share * counts.total()

    is_closed = recur(Counter(case.output for case in distinct if case.reasoning), 3, 0.9)
    counts = Counter(c.output for c in distinct if c.output and (is_closed or not c.reasoning))
    names = Counter({output: n for output, n in counts.items() if _NAME.fullmatch(output)})
    longer = counts - names
    least = 2 if recur(longer, 3, 0.5) else math.inf
    labels = Counter({output: n for output, n in longer.items() if n >= least})
    return labels + names if recur(names, 2, 0.5) else labels


@dataclass(frozen=True)
class Sample:
    """A pool, and the anchors: the part of it that the regression is fitted to.

    Attributes:
        means: The inputs' mean vectors, at unit length.
        size: The most anchors to take.
    """

    cases: Sequence[Case]
    means: Floats
    seed: int = 0
    size: int = MOST_ANCHORS

    @cached_property
    def distinct(self) -> Positions:
        """One copy of each example that has an output, in random order."""
        found = {case: n for n, case in enumerate(self.cases) if case.output or case.reasoning}
        ordered = sorted(found, key=lambda case: (sample_key(case.text, self.seed), case))
        return np.array([found[case] for case in ordered], dtype=np.intp)

    @cached_property
    def anchors(self) -> Positions:
        """The first of those."""
        return self.distinct[: self.size]

    @property
    def is_enough(self) -> bool:
        """Whether there are enough different examples to learn from."""
        return len(self.anchors) >= FEWEST_ANCHORS and self.groups.max() + 1 >= FEWEST_ANCHORS

    @cached_property
    def outputs(self) -> Positions:
        """A number for each example's output."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(case.output, len(numbers)) for case in self.cases])

    @cached_property
    def label_uses(self) -> Positions:
        """How many different examples have each example's label, and 0 where it has none."""
        labels = labels_among([self.cases[n] for n in self.distinct])
        return np.array([labels[case.output] for case in self.cases], dtype=np.intp)

    @cached_property
    def has_form(self) -> Mask:
        """Which examples have more to learn from than a label's name."""
        is_named = (self.label_uses > 0) & [bool(_NAME.fullmatch(c.output)) for c in self.cases]
        return np.array(
            [
                bool(c.reasoning or (c.output and not n))
                for c, n in zip(self.cases, is_named, strict=True)
            ]
        )

    @property
    def label_share(self) -> float:
        """The share of the anchors that have a label. One that has a form too counts half."""
        return float(((self.label_uses > 0) / (1 + self.has_form))[self.anchors].mean())

    @cached_property
    def spread(self) -> float:
        """The usual cosine distance between two inputs."""
        return max(1 - float(np.square(self.means[self.anchors].mean(axis=0)).sum()), 1e-3)

    @cached_property
    def groups(self) -> Positions:
        """Numbers the anchors so that twins, and theirs in turn, have one number."""
        from scipy.sparse import csr_array, vstack
        from scipy.sparse.csgraph import connected_components

        means = self.means[self.anchors]
        links = [
            csr_array(self.are_twins(rows, self.anchors, self.means[rows] @ means.T))
            for rows in in_blocks(self.anchors)
        ]
        return np.asarray(connected_components(vstack(links), directed=False)[1], dtype=np.intp)

    def are_twins(self, rows: Positions, columns: Positions, cosines: Floats) -> Mask:
        """Return which pairs of examples are too alike for one to test the other."""
        is_written = self.label_uses[rows, None] == 0
        is_paraphrase = is_written & (self.outputs[rows, None] == self.outputs[columns])
        copy, paraphrase = (1 - (1 - closeness) * self.spread for closeness in (_COPY, _PARAPHRASE))
        return np.asarray((cosines >= copy) | (is_paraphrase & (cosines >= paraphrase)))

    def inputs(self, positions: Positions, moments: Floats | None = None) -> Inputs:
        """Return some examples' inputs."""
        return Inputs([self.cases[n].text for n in positions], self.means[positions], moments)

    def label_places(self) -> Positions:
        """Return each example's label as a number, or `BY_COSINE` if it is too rare to learn.

        A regression would drown a label that has under the square root of the usual examples.
        """
        labelled = self.outputs[self.anchors[self.label_uses[self.anchors] > 0]]
        counts = np.bincount(labelled, minlength=len(self.cases))
        least = max(2, np.sqrt(np.median(counts[labelled]))) if len(labelled) else 2
        learned = highest(counts.astype(np.float32), counts >= least, _MOST_LABELS)
        numbers = np.full(len(counts), BY_COSINE)
        numbers[learned] = np.arange(len(learned))
        return numbers[self.outputs]

    def forms(self) -> Floats:
        """Return each output's form along the main axes of the anchors', and zeros for none."""
        fitted = {n: self._form_terms(n) for n in self.anchors[self.has_form[self.anchors]]}
        if len(fitted) < FEWEST_ANCHORS:
            return np.zeros((len(self.cases), 0), dtype=np.float32)
        vocabulary = Vocabulary.of([*fitted.values()], FORM_VIEWS)
        rows = as_matrix(vocabulary.matrix([*fitted.values()]))
        centre, shape = rows.mean(axis=0), (rows.shape[1], min(_FORM_AXES, *rows.shape))
        # Randomised subspace iteration, with the QR on the side of the examples, which are fewer.
        axes = np.random.default_rng(self.seed).standard_normal(shape, dtype=np.float32)
        for _ in range(2):
            axes = rows.T @ np.linalg.qr(rows @ axes - centre @ axes).Q
        axes = np.linalg.qr(rows.T @ (rows @ axes - centre @ axes)).Q
        forms = np.zeros((len(self.cases), shape[1]), dtype=np.float32)
        for block in in_blocks(np.flatnonzero(self.has_form)):
            terms = [fitted[n] if n in fitted else self._form_terms(n) for n in block]
            placed = as_matrix(vocabulary.matrix(terms)) @ axes - centre @ axes
            # Where all outputs are alike, only rounding is left.
            forms[block] = unit(placed) * (np.linalg.norm(placed, axis=1, keepdims=True) > 1e-3)
        return forms

    def _form_terms(self, position: int) -> Terms:
        text, reasoning, output = self.cases[position]
        return form_terms(text, f"{reasoning}\n{output}".strip())
