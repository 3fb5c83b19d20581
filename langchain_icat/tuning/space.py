"""A space in which a question lies near the examples whose output has the form that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.tuning.forms import Forms
from langchain_icat.tuning.reading import Reading
from langchain_icat.tuning.terms import Floats, Vocabulary, unit

# The share of a distance that is plain meaning. It orders the examples of one form, and finds
# those of a form that was added after tuning.
_MEANING_SHARE = 0.15
_MAP_PARTS = ("levels", "scales", "offset")


@dataclass(frozen=True, eq=False)
class LinearMap:
    """A matrix in eight bits with a scale for each row, and an offset."""

    levels: NDArray[np.int8]
    scales: Floats
    offset: Floats

    @classmethod
    def centred(cls, matrix: Floats, centre: Floats, image: Floats | float = 0) -> "LinearMap":
        """Return the map x ↦ (x − centre) · matrix + image."""
        scales = np.maximum(np.abs(matrix).max(axis=1, initial=0), 1e-12) / 127
        levels = np.rint(matrix / scales[:, None]).astype(np.int8)
        return cls(levels, scales, image - (centre * scales) @ levels)

    @property
    def matrix(self) -> Floats:
        return np.asarray(self.levels * self.scales[:, None])

    def of_sparse(self, columns: NDArray[np.intp], values: Floats) -> Floats:
        """Map the vector that has `values` in `columns`, and zeros elsewhere."""
        rows = self.levels[columns].astype(np.float32)
        return np.asarray((values * self.scales[columns]) @ rows + self.offset)


@dataclass(frozen=True, eq=False)
class Inputs:
    """Turns a reading into features: a dense part, then ones in the columns of its terms.

    The means, the deviations and the terms each have unit length.
    """

    vocabulary: Vocabulary
    centre: Floats
    spread: Floats

    def dense(self, reading: Reading) -> Floats:
        if reading.moments.shape != self.centre.shape:
            raise ValueError(
                f"The encoder gives {reading.moments.shape[1]} numbers a token, but the tuning "
                f"was made with {self.centre.shape[1]}. Use that encoder, or tune again."
            )
        return unit((reading.moments - self.centre) / self.spread).ravel()

    def sparse(self, reading: Reading) -> tuple[NDArray[np.intp], Floats]:
        columns = self.vocabulary.columns(reading.terms)
        return columns, unit(np.ones(len(columns), dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Space:
    """Places a text by its form and its meaning, on the unit sphere.

    Attributes:
        predict: From the features of an input to the form that its output is likely to have.
        describe: From the terms of an output to its form.
        common_meaning: What the pool's inputs share, which tells none from another.
    """

    inputs: Inputs
    forms: Forms
    predict: LinearMap
    describe: LinearMap
    common_meaning: Floats

    @property
    def dimensions(self) -> int:
        return len(self.predict.offset) + len(self.common_meaning)

    @cached_property
    def _dense_weights(self) -> Floats:
        return np.ascontiguousarray(self.predict.matrix[: self.inputs.centre.size].T)

    def vector(self, reading: Reading, form_terms: Sequence[str] = ()) -> Floats:
        """Place a question or, given the terms of its output, an example."""
        dense = self.inputs.dense(reading)
        columns, values = self.inputs.sparse(reading)
        # Unlike a matrix product, vecdot wakes no BLAS threads to spin against the encoder's.
        form = np.vecdot(self._dense_weights, dense)
        form = unit(form + self.predict.of_sparse(len(dense) + columns, values))
        columns, values = self.forms.row(form_terms)
        if len(columns):
            own = self.describe.of_sparse(columns, values)
            # An output unlike those that were learned from, such as a new label, says little.
            form = unit(form + (len(columns) / len(set(form_terms))) ** 2 * unit(own))
        meaning = unit(reading.meaning - self.common_meaning)
        return np.concatenate([(1 - _MEANING_SHARE) ** 0.5 * form, _MEANING_SHARE**0.5 * meaning])

    def parts(self) -> tuple[dict[str, list[str]], dict[str, NDArray[Any]]]:
        """Return the space as lists of terms and arrays, which `from_parts` takes."""
        terms = {"inputs": self.inputs.vocabulary.terms, "forms": self.forms.vocabulary.terms}
        arrays: dict[str, NDArray[Any]] = {
            "centre": self.inputs.centre,
            "spread": self.inputs.spread,
            "form_weights": self.forms.weights,
            "common_meaning": self.common_meaning,
        }
        for name, each in (("predict", self.predict), ("describe", self.describe)):
            arrays |= {f"{name}_{part}": getattr(each, part) for part in _MAP_PARTS}
        return terms, arrays

    @classmethod
    def from_parts(
        cls, terms: Mapping[str, list[str]], arrays: Mapping[str, NDArray[Any]]
    ) -> "Space":
        """Undo `parts`."""
        return cls(
            Inputs(Vocabulary(terms["inputs"]), arrays["centre"], arrays["spread"]),
            Forms(terms["forms"], arrays["form_weights"]),
            LinearMap(*(arrays[f"predict_{part}"] for part in _MAP_PARTS)),
            LinearMap(*(arrays[f"describe_{part}"] for part in _MAP_PARTS)),
            arrays["common_meaning"],
        )
