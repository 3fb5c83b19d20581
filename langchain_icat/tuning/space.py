"""A space in which a question lies near the examples whose output has the form that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from langchain_icat.tuning.forms import all_form_terms, form_terms
from langchain_icat.tuning.terms import (
    Vocabulary,
    singles_and_pairs,
    unit,
    without_numbers,
    words,
)

Floats = NDArray[np.float32]
_FORM_AXES = 128
_RIDGE = 0.6
_MEANING = 0.3


@dataclass(frozen=True)
class Space:
    input_terms: Vocabulary
    form_terms: Vocabulary
    arrays: dict[str, Floats]

    @classmethod
    def fit(
        cls, texts: Sequence[str], encoded: Sequence[Floats], outputs: Sequence[str]
    ) -> "Space":
        forms = all_form_terms(texts, outputs)
        form_vocabulary = Vocabulary.common(forms, 2, 4000)
        rows = unit(form_vocabulary.matrix(forms))
        form_mean = rows.mean(axis=0)
        rows -= form_mean
        axes = rows.T @ np.random.default_rng(0).normal(size=(len(rows), _FORM_AXES)).astype("f")
        axes = np.linalg.qr(rows.T @ (rows @ axes)).Q
        targets = unit(rows @ axes)
        pooled = np.array([_pooled(tokens) for tokens in encoded])
        mean, deviation = pooled.mean(axis=0), pooled.std(axis=0) + 1e-3
        terms = [_input_terms(text) for text in texts]
        vocabulary = Vocabulary.common(terms, 2, 4000)
        features = np.hstack([unit((pooled - mean) / deviation), unit(vocabulary.matrix(terms))])
        gram = features @ features.T + _RIDGE * np.eye(len(texts), dtype=np.float32)
        weights = features.T @ np.linalg.solve(gram, targets)
        arrays = {
            "mean": mean,
            "deviation": deviation,
            "weights": weights,
            "form_mean": form_mean @ axes,
            "axes": axes,
        }
        return cls(vocabulary, form_vocabulary, arrays)

    def vector(self, text: str, tokens: Floats, output: str = "") -> Floats:
        a = self.arrays
        dense = unit((_pooled(tokens) - a["mean"]) / a["deviation"])
        columns = self.input_terms.columns(_input_terms(text)) + len(dense)
        form = dense @ a["weights"][: len(dense)]
        form = unit(form + a["weights"][columns].sum(axis=0) / max(len(columns), 1) ** 0.5)
        if output.strip():
            columns = self.form_terms.columns(form_terms(text, output))
            own = a["axes"][columns].sum(axis=0) / max(len(columns), 1) ** 0.5 - a["form_mean"]
            form = unit(form + 2 * unit(own))
        return np.concatenate([form, _MEANING * unit(tokens[:, -1].mean(axis=0))[:768]])


def _pooled(tokens: Floats) -> Floats:
    return np.concatenate([tokens.mean(axis=0), tokens.max(axis=0)], axis=None)


def _input_terms(text: str) -> list[str]:
    return singles_and_pairs(without_numbers(words(text)))
