"""Find the labels that the rest of a pool disagrees with, and the questions that it lacks."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.features import Floats, Mask, Positions, in_blocks, softmax
from langchain_icat.tuning.model import Calibration
from langchain_icat.tuning.regression import fit
from langchain_icat.tuning.sample import Sample
from langchain_icat.tuning.trial import calibrated

# An audit judges every example, so it learns from fewer to cost no more than a tuning.
AUDIT_ANCHORS = 2500
# A label is suspect under this chance, or under this share of an even chance.
_SUSPECT = 0.04
_SUSPECT_SHARE = 0.4
_MOST_DOUBTED = 0.7
_CONFUSED_SHARE = 0.15
_LEAST_CONFUSIONS = 3
# In closeness: a question is covered by an example, or belongs with another question.
_COVERED = 0.45
_ALIKE = 0.4


class Doubt(NamedTuple):
    """An example that would have been given another label, had it been left out.

    Attributes:
        rival: An example that has that other label.
        chance: The chance of its own label, and `rival_chance` that of the other.
        is_suspect: Whether its own is so unlikely that it is probably wrong.
    """

    position: int
    rival: int
    chance: float
    rival_chance: float
    is_suspect: bool


def doubts(pool: Sample) -> list[Doubt] | None:
    """Return the doubts about labels, the gravest first. Rivals are a tenant's own labels.

    Where most are in doubt, the inputs do not tell them, and it returns `None`.
    """
    if not pool.is_enough or (labels := pool.label_places()).max() < 1:
        return []
    anchors, tenants = pool.anchors, pool.tenants
    is_label = pool.label_columns(labels)
    targets = is_label.astype(np.float32)
    regression, left_out, norms = fit(pool.inputs(anchors), targets, pool.groups, 1, pool.spread)
    norms /= np.median(norms)
    judged = np.flatnonzero((labels >= 0) & ~pool.dissenters(labels, left_out / norms))
    anchor_of = {pool.cases[n]: number for number, n in enumerate(anchors)}
    members = [np.flatnonzero(column) for column in is_label.T]
    is_used = np.zeros((tenants.max() + 1, len(members)), dtype=bool)
    is_used[tenants[judged], labels[judged]] = True

    usual, weights, found = Calibration(pool.spread), None, []
    # In random order, so that the first block can stand for all.
    for block in in_blocks(np.random.default_rng(pool.seed).permutation(judged)):
        own = np.array([anchor_of.get(pool.cases[n], -1) for n in block])
        scores = left_out[own]
        if (own < 0).any():
            scores[own < 0] = regression.predict(pool.inputs(block[own < 0]))
        scores /= norms
        cosines = pool.means[block] @ pool.means[anchors].T
        cosines[pool.are_twins(block, anchors, cosines)] = -np.inf
        nearest = np.stack([cosines[:, each].max(axis=1) for each in members], axis=1)
        closeness = usual.closeness(np.where(is_used[tenants[block]], nearest, -np.inf))
        is_judged = np.isfinite(closeness[np.arange(len(block)), labels[block]])
        block, scores, closeness = block[is_judged], scores[is_judged], closeness[is_judged]
        weights = weights or calibrated(usual, scores, closeness, labels[block])
        logits = weights.score_weight * scores + weights.closeness_weight * closeness
        chances = softmax(logits)
        for row in np.flatnonzero(chances.argmax(axis=1) != labels[block]):
            label, best = labels[block[row]], chances[row].argmax()
            chance, rival_chance = float(chances[row, label]), float(chances[row, best])
            limit = max(_SUSPECT, _SUSPECT_SHARE / np.isfinite(logits[row]).sum())
            doubt = Doubt(
                int(block[row]),
                int(anchors[members[best][0]]),
                chance,
                rival_chance,
                is_suspect=bool(chance < min(limit, rival_chance / 4)),
            )
            # A hard example loses to a rival too, but a wrong one is also far from its own label.
            found.append((2 * logits[row, label] - logits[row, best], doubt))
    return (
        [doubt for _, doubt in sorted(found)] if len(found) <= _MOST_DOUBTED * len(judged) else None
    )


def confusions(pool: Sample, found: list[Doubt]) -> list[list[Doubt]]:
    """Return the doubts between each two labels that are often taken for each other."""
    pairs: dict[frozenset[int], list[Doubt]] = {}
    for doubt in found:
        pairs.setdefault(frozenset(pool.outputs[[doubt.position, doubt.rival]]), []).append(doubt)
    sizes = Counter(pool.outputs.tolist())
    shares = {pair: len(pairs[pair]) / sum(sizes[label] for label in pair) for pair in pairs}
    return [
        pairs[pair]
        for pair in sorted(pairs, key=lambda pair: -shares[pair])
        if len(pairs[pair]) >= _LEAST_CONFUSIONS and shares[pair] >= _CONFUSED_SHARE
    ]


def uncovered(questions: Floats, examples: Floats, scale: Calibration) -> list[list[int]]:
    """Group the questions that no example is close to: the largest group first, its centre first.

    Both are given as mean vectors at unit length.
    """
    blocks = in_blocks(np.arange(len(questions)))
    nearest = np.concatenate([(questions[b] @ examples.T).max(axis=1, initial=-1) for b in blocks])
    left = np.flatnonzero(scale.closeness(nearest) < _COVERED)

    def are_alike(rows: Positions, columns: Positions) -> Mask:
        return scale.closeness(questions[rows] @ questions[columns].T) >= _ALIKE

    company = [count for block in in_blocks(left) for count in are_alike(block, left).sum(axis=1)]
    left, groups = left[np.argsort(np.negative(company), kind="stable")], []
    while len(left):
        is_member = are_alike(left[:1], left)[0]
        is_member[0] = True
        groups.append(left[is_member].tolist())
        left = left[~is_member]
    return sorted(groups, key=len, reverse=True)
