"""Fit the tuned space in closed form: a ridge regression from inputs to the forms of outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from langchain_icat.tuning.forms import Forms
from langchain_icat.tuning.reading import Reading
from langchain_icat.tuning.space import Inputs, LinearMap, Space
from langchain_icat.tuning.sparse_rows import inner_products, stacked
from langchain_icat.tuning.terms import Floats, Vocabulary, shared_terms, unit

_FORM_AXES = 160
_RIDGE = 0.8


def fit_space(
    readings: Sequence[Reading], outputs: Sequence[Sequence[str]], seed: int = 0
) -> Space:
    """Fit the readings of some inputs to the form terms of their outputs."""
    forms = Forms.of(outputs)
    rows = stacked(map(forms.row, outputs), len(forms.vocabulary))
    centre = rows.mean(axis=0)
    describe = LinearMap.centred(_principal_axes(rows, centre, seed), centre)
    targets = unit(rows @ describe.matrix + describe.offset)

    inputs = _standardised(readings)
    dense = np.array([inputs.dense(reading) for reading in readings])
    sparse = stacked(map(inputs.sparse, readings), len(inputs.vocabulary))
    products = inner_products(sparse)
    products += dense @ dense.T
    duals = _ridge(products, targets)
    predict = LinearMap.centred(
        np.concatenate([dense.T @ duals, sparse.T @ duals]),
        np.concatenate([dense.mean(axis=0), sparse.mean(axis=0)]),
        targets.mean(axis=0),
    )
    common_meaning = np.mean([reading.meaning for reading in readings], axis=0)
    return Space(inputs, forms, predict, describe, common_meaning)


def _standardised(readings: Sequence[Reading]) -> Inputs:
    moments = np.array([reading.moments for reading in readings])
    spread = moments.std(axis=0)
    # Layer normalisation leaves a dimension that hardly varies, which must not be blown up.
    spread += 0.01 * spread.mean() + 1e-12
    vocabulary = Vocabulary(shared_terms(reading.terms for reading in readings))
    return Inputs(vocabulary, moments.mean(axis=0), spread)


def _principal_axes(rows: Any, centre: Floats, seed: int) -> Floats:
    """Return orthonormal columns that span the main axes, by randomised subspace iteration."""
    shape = (rows.shape[1], min(_FORM_AXES, *rows.shape))
    axes = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    for _ in range(3):
        scores = rows @ axes - centre @ axes
        axes = np.linalg.qr(rows.T @ scores).Q
    # Labels have fewer axes than were sought, and the rest would only take room.
    scores = (rows @ axes - centre @ axes).astype(np.float64)
    variances, rotation = np.linalg.eigh(scores.T @ scores / len(scores))
    return np.asarray(axes @ rotation[:, variances > 1e-7], dtype=np.float32)


def _ridge(products: Floats, targets: Floats) -> Floats:
    """Return each example's weight in the regression. The inner products are overwritten."""
    means = products.mean(axis=0)
    products -= means
    products -= (means - means.mean())[:, None]
    products[np.diag_indices_from(products)] += _RIDGE
    factor = cho_factor(products.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, targets - targets.mean(axis=0), check_finite=False))
