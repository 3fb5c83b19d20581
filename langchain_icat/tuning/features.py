"""Inputs and outputs as numbers. Terms are hashed, so nothing here keeps anyone's words."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Each is the number of a view, and then a hash.
Terms = NDArray[np.uint32]
_Hashes = NDArray[np.uint64]

_HEAD, _TAIL = 1500, 500
# Thai, kana and Han have no spaces between words, so each of their characters stands alone.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_TOKEN = re.compile(rf"[^\W\d_{_UNSPACED}]+|\S")
_HASH_BITS = 20
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_TERMS_A_VIEW = 10_000
_ROWS_AT_ONCE = 500


class View(NamedTuple):
    """One way to look at a text: its weight, and the power of rarity that weighs its terms."""

    weight: float
    rarity: float


def input_views(label_share: float) -> list[View]:
    """Return the views of `input_terms`. Rare terms tell of a label, but no more of a form."""
    form_share = 1 - label_share
    return [
        View(0.5 + 0.8 * form_share, label_share),
        View(form_share / 2, 0),
        View(label_share, 1),
    ]


def input_terms(text: str, *, spelling: bool) -> Terms:
    """Return an input's words and pairs, its longer phrases, and perhaps its runs of letters."""
    outlined = _outline(text)
    words = _hashed(["", *_TOKEN.findall(outlined), ""])
    views = [_counted(_grams(words, (0,), (0, 1))), _grams(words, (0, 1, 2), (0, 2))]
    if spelling:
        spaced = f" {' '.join(outlined.split())} ".encode("utf-32-le", "replace")
        letters = np.frombuffer(spaced, np.uint32).astype(np.uint64)
        views.append(_grams(letters, (0, 1), (0, 1, 2), (0, 1, 2, 3)))
    return _joined(views)


# Common terms weigh a little more than rare ones, which tell of a topic and not of a form.
FORM_VIEWS = [View(weight, -0.25) for weight in (0.8, 1, 0.5, 0.7, 0.7, 0.15)]


def form_terms(text: str, output: str) -> Terms:
    """Return the terms of the six views that make up the form of an example's output."""
    written, given = _outline(output), set(_TOKEN.findall(_outline(text)))
    parts = _TOKEN.findall(written)
    uncopied = ["_" if part in given and part.isalpha() else part for part in parts]
    return _joined(
        [
            _counted(_singles_and_pairs(parts)),
            # Split at spaces only, so that `-name` and `t1.id` stay whole.
            _counted(_singles_and_pairs(written.split())),
            _singles_and_pairs(uncopied),
            _hashed([part for part in parts if not part.isalpha()]),
            _hashed(parts[:1]),
            _hashed([*{*_NUMBER.findall(_abridged(output))} - {*_NUMBER.findall(_abridged(text))}]),
        ]
    )


class Sparse(NamedTuple):
    """The cells of a matrix that are not zero."""

    values: Floats
    rows: Positions
    columns: Positions
    shape: tuple[int, int]


@dataclass(frozen=True)
class Vocabulary:
    """The commonest terms that several texts share. It gives each view of a text a fixed length."""

    terms: Terms
    term_weights: Floats
    view_weights: Floats

    @classmethod
    def of(cls, texts: Sequence[Terms], views: Sequence[View]) -> "Vocabulary":
        """Return the vocabulary of some texts' terms."""
        terms, counts = np.unique(np.concatenate(texts), return_counts=True)
        kept = np.zeros(len(terms), dtype=bool)
        for number, view in enumerate(views):
            own = np.flatnonzero((terms >> _HASH_BITS == number) & (counts > 1) & (view.weight > 0))
            kept[own[np.argsort(-counts[own], kind="stable")[:_MOST_TERMS_A_VIEW]]] = True
        weights, powers = np.array(views, dtype=np.float32).T
        rarity = np.log1p(len(texts) / counts[kept]) ** powers[terms[kept] >> _HASH_BITS]
        return cls(terms[kept], rarity.astype(np.float32), weights)

    def matrix(self, texts: Sequence[Terms]) -> Sparse:
        """Return a row for each text, with a column for each term of the vocabulary."""
        terms = np.concatenate(texts)
        rows = np.repeat(np.arange(len(texts)), [len(each) for each in texts])
        columns = np.searchsorted(self.terms, terms)
        is_known = columns < np.searchsorted(self.terms, terms, "right")
        rows, columns, views = rows[is_known], columns[is_known], terms[is_known] >> _HASH_BITS
        weights, parts = self.term_weights[columns], rows * len(self.view_weights) + views
        lengths = np.bincount(parts, np.square(weights))[parts]
        values = weights * np.sqrt(self.view_weights[views] / lengths)
        return Sparse(values.astype(np.float32), rows, columns, (len(texts), len(self.terms)))


def moments_of(vectors: Floats) -> NDArray[np.float16]:
    """Return the means and the deviations of (tokens, layers, dimensions) vectors, in two rows."""
    return np.array([vectors.mean(axis=0).ravel(), vectors.std(axis=0).ravel()], dtype=np.float16)


def unit(rows: Floats) -> Floats:
    """Return vectors at unit length along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return np.asarray(rows / np.maximum(lengths, 1e-9), dtype=np.float32)


def highest(scores: Floats, allowed: Mask, count: int) -> Positions:
    """Return the `count` allowed positions of highest score, best first."""
    positions = np.flatnonzero(allowed)
    if len(positions) > count:
        positions = np.sort(positions[np.argpartition(scores[positions], -count)[-count:]])
    return positions[np.argsort(-scores[positions], kind="stable")]


def descending(scores: Floats, unseen: Mask) -> Iterator[int]:
    """Yield the marked positions from the highest score down, and unmark them."""
    count = 16
    while len(best := highest(scores, unseen, count)):
        unseen[best] = False
        yield from best.tolist()
        count *= 4


def softmax(logits: Floats) -> Floats:
    """Return chances along the last axis. At least one logit must be finite."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def in_blocks(positions: Positions) -> Iterator[Positions]:
    """Yield a few hundred positions at a time, so that their rows of a matrix take little room."""
    for start in range(0, len(positions), _ROWS_AT_ONCE):
        yield positions[start : start + _ROWS_AT_ONCE]


def _abridged(text: str) -> str:
    """Keep a long text's beginning and end, so that a huge example costs little."""
    return text[:_HEAD] + text[_HEAD:][-_TAIL:]


def _outline(text: str) -> str:
    return _NUMBER.sub("0", _abridged(text).casefold())


def _hashed(parts: Sequence[str]) -> _Hashes:
    return np.array([zlib.crc32(part.encode(errors="replace")) for part in parts], dtype=np.uint64)


def _singles_and_pairs(parts: Sequence[str]) -> _Hashes:
    return _grams(_hashed(["", *parts, ""]), (0,), (0, 1))


def _grams(units: _Hashes, *patterns: tuple[int, ...]) -> _Hashes:
    """Hash the units that stand at each pattern's offsets, from every start."""
    found = []
    for offsets in patterns:
        starts = max(len(units) - offsets[-1], 0)
        hashes = np.full(starts, offsets[-1] + 1, dtype=np.uint64)
        for offset in offsets:
            hashes = hashes * _MIXER + units[offset : offset + starts]
        found.append(hashes)
    return np.concatenate(found)


def _counted(hashes: _Hashes) -> _Hashes:
    """Make another term of each repetition, so that two joins differ from one."""
    ordered = np.sort(hashes)
    repeats = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    return ordered + (repeats.astype(np.uint64) << np.uint64(32))


def _joined(views: Sequence[_Hashes]) -> Terms:
    hashes = (np.concatenate(views) * _MIXER) >> np.uint64(64 - _HASH_BITS)
    numbers = np.repeat(np.arange(len(views), dtype=np.uint32), [len(view) for view in views])
    return np.unique(numbers << _HASH_BITS | hashes.astype(np.uint32))
