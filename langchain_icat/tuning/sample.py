"""A pool as tuning sees it: which outputs are labels, which examples are twins, and their forms."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from langchain_icat.examples.keys import is_sql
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
_EVIDENT_USES = 6
_MOST_OF_A_KIND = 0.9
_FEWEST_DISSENTS = 3
_NUMERIC = re.compile(r"[\W\d]+")
_LITERAL = re.compile(r"""(?<!\w)(?:"([^"]*)"|'([^']*)'|(\d+(?:\.\d+)?))""")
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

    A query is none, since a near question needs another. Nor is a number after reasoning.
    """
    plain, reasoned = Counter[str](), Counter[str]()
    for _, reasoning, output in distinct:
        (reasoned if reasoning else plain)[output] += 1
    # After reasoning, many an answer recurs by chance.
    names = Counter({output: n for output, n in reasoned.items() if not _NUMERIC.fullmatch(output)})
    counts = plain + names if _recurring(names, 3) >= 0.7 * reasoned.total() else plain
    counts = Counter({each: n for each, n in counts.items() if each and not is_sql(each)})
    names = Counter({output: n for output, n in counts.items() if _NAME.fullmatch(output)})
    longer = counts - names
    # Where most outputs of a sort recur, its rare ones are labels too.
    least_of_names = 1 if 2 * _recurring(names, 2) >= names.total() else _EVIDENT_USES
    least_of_longer = 2 if 2 * _recurring(longer, 3) >= longer.total() else _EVIDENT_USES
    return Counter(
        {
            output: n
            for output, n in counts.items()
            if n >= (least_of_names if output in names else least_of_longer)
        }
    )


def _recurring(counts: Counter[str], times: int) -> int:
    return sum(n for n in counts.values() if n >= times)


@dataclass(frozen=True)
class Sample:
    """A pool, and the anchors: the part of it that the regression is fitted to.

    Attributes:
        means: The inputs' mean vectors, at unit length.
        tenants: A number for each example's tenant.
        size: The most anchors to take.
        are_conclusions_labels: Whether an output that follows reasoning can be a label.
    """

    cases: Sequence[Case]
    means: Floats
    tenants: Positions
    seed: int = 0
    size: int = MOST_ANCHORS
    are_conclusions_labels: bool = True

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

    @cached_property
    def is_copy(self) -> Mask:
        """Which examples say what one of `distinct` says."""
        is_copy = np.array([bool(case.output or case.reasoning) for case in self.cases])
        is_copy[self.distinct] = False
        return is_copy

    @property
    def is_enough(self) -> bool:
        """Whether there are enough different examples to learn from."""
        return len(self.anchors) >= FEWEST_ANCHORS and self.groups.max() + 1 >= FEWEST_ANCHORS

    @cached_property
    def outputs(self) -> Positions:
        """A number for each example's output."""
        return _numbered(case.output for case in self.cases)

    @cached_property
    def label_uses(self) -> Positions:
        """How many different examples have each example's label, and 0 where it has none."""
        distinct = map(self.cases.__getitem__, self.distinct)
        labels = labels_among(
            [c for c in distinct if self.are_conclusions_labels or not c.reasoning]
        )
        return np.array([labels[case.output] for case in self.cases], dtype=np.intp)

    @cached_property
    def has_form(self) -> Mask:
        """Which examples have more to learn from than a label's name."""
        is_named = (self.label_uses > 0) & [bool(_NAME.fullmatch(c.output)) for c in self.cases]
        has_output = np.array([bool(case.output) for case in self.cases])
        return np.asarray((has_output & ~is_named) | [bool(c.reasoning) for c in self.cases])

    @property
    def label_share(self) -> float:
        """The share of the anchors that have a label. One that has a form too counts half."""
        return float(((self.label_uses > 0) / (1 + self.has_form))[self.anchors].mean())

    @cached_property
    def kinds(self) -> Positions:
        """Numbers the labels, and the others by their first step, apart from its arguments."""
        kinds = _numbered(
            case.output if uses else self._blanked(_first_step(case), case.text)
            for case, uses in zip(self.cases, self.label_uses, strict=True)
        )
        # What nearly all share tells none apart.
        is_alike = np.bincount(kinds[self.distinct]).max() > _MOST_OF_A_KIND * len(self.distinct)
        return _numbered(map(repr, (case[1:] for case in self.cases))) if is_alike else kinds

    @cached_property
    def kind_uses(self) -> Positions:
        """How many different examples are of each example's kind."""
        return np.bincount(self.kinds[self.distinct], minlength=len(self.cases))[self.kinds]

    @cached_property
    def has_kind(self) -> Mask:
        """Which examples can be judged by their kind: labels, and the others if most recur."""
        has_label = self.label_uses > 0
        others = self.kind_uses[self.distinct[~has_label[self.distinct]]]
        # Beside labels with a form, an output that stands alone is most likely another.
        is_usual = 2 * (others > 1).sum() >= len(others)
        return np.asarray(has_label | is_usual | ((has_label & self.has_form).sum() > len(others)))

    @cached_property
    def is_rare(self) -> Mask:
        """Which kinds a regression would drown: those with under the root of the usual examples."""
        uses = self.kind_uses[self.distinct[self.has_kind[self.distinct]]]
        return np.asarray(self.has_kind & (self.kind_uses**2 < np.median(uses if len(uses) else 0)))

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
        """Return each example's label as a number, or `BY_COSINE` if it is too rare to learn."""
        labelled = self.outputs[self.anchors[self.label_uses[self.anchors] > 0]]
        counts = np.bincount(labelled, minlength=len(self.cases))
        least = max(2, np.sqrt(np.median(counts[labelled]))) if len(labelled) else 2
        learned = highest(counts.astype(np.float32), counts >= least, _MOST_LABELS)
        numbers = np.full(len(counts), BY_COSINE)
        numbers[learned] = np.arange(len(learned))
        return numbers[self.outputs]

    def label_columns(self, labels: Positions) -> Mask:
        """Return a row for each anchor, in which its label's column is marked."""
        return np.asarray(np.arange(labels.max() + 1) == labels[self.anchors, None])

    def dissenters(self, labels: Positions, scores: Floats) -> Mask:
        """Mark the tenants whose own nearest examples tell their labels better than all do.

        Args:
            labels: Each example's label.
            scores: Each anchor's score for each label, when it is left out.
        """
        tenants, dissenting = self.tenants[self.anchors], []
        for tenant in np.unique(tenants) if self.tenants.any() else ():
            members = np.flatnonzero((tenants == tenant) & (labels[self.anchors] >= 0))
            if len(members) <= _FEWEST_DISSENTS:
                continue
            own, means = labels[self.anchors[members]], self.means[self.anchors[members]]
            cosines = means[:_MOST_LABELS] @ means.T
            cosines[self.groups[members[:_MOST_LABELS], None] == self.groups[members]] = -1
            by_knn = own[cosines.argmax(axis=1)]
            by_all = own[scores[members[:_MOST_LABELS]][:, own].argmax(axis=1)]
            right = own[:_MOST_LABELS]
            if (by_knn == right).sum() - (by_all == right).sum() >= _FEWEST_DISSENTS:
                dissenting.append(tenant)
        return np.isin(self.tenants, dissenting)

    @cached_property
    def forms(self) -> Floats:
        """Each output's form along the main axes of the anchors', and zeros for none."""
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
        case = self.cases[position]
        return form_terms(case.text, f"{case.reasoning}\n{self._blanked(case.output)}".strip())

    @cached_property
    def _shared_literals(self) -> set[str]:
        outputs = (
            f"{_first_step(case)} {case.output}"
            for case in map(self.cases.__getitem__, self.anchors)
        )
        counts = Counter(
            each for text in outputs for each in {*map("".join, _LITERAL.findall(text))}
        )
        return {literal for literal, count in counts.items() if count > 1}

    def _blanked(self, text: str, copied_from: str = "") -> str:
        """Return a text without the quoted values and numbers that are its own, or copied."""

        def kept(found: re.Match[str]) -> str:
            literal = "".join(found.groups(""))
            is_kept = literal in self._shared_literals and literal.casefold() not in copied_from
            return found[0] if is_kept else "0" if found[3] else "''"

        return _LITERAL.sub(kept, text)


def _first_step(case: Case) -> str:
    return case.reasoning.partition("\n")[0] or case.output


def _numbered(texts: Iterable[str]) -> Positions:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], dtype=np.intp)
