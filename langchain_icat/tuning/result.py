"""What tuning produced, and its stored form."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from langchain_icat.tuning.arrangement import as_a_set, by_distance
from langchain_icat.tuning.forms import form_terms
from langchain_icat.tuning.reading import Reading
from langchain_icat.tuning.report import Method, TuningReport
from langchain_icat.tuning.space import Space
from langchain_icat.tuning.terms import Floats

_HEADER = b"icat-tuning 1\n"


@dataclass(frozen=True)
class Tuning:
    """The method that won on a pool and, if that is `"tuned"`, the space that was learned.

    Attributes:
        outputs_are_labels: Whether a few outputs recur. A question then needs one that the
            pool has, and not the parts of several.
    """

    report: TuningReport
    space: Space | None = None
    outputs_are_labels: bool = False

    candidates = 32
    """How many of the nearest examples `arrange` wants to see."""

    @property
    def method(self) -> Method:
        """`"tuned"`, or the fixed distance to fall back on."""
        return self.report.winner

    @property
    def reason(self) -> str:
        """Why `method` was chosen, in a sentence."""
        return self.report.reason

    def vectors(
        self, texts: Sequence[str], encoded: Sequence[Floats], outputs: Sequence[str] | None = None
    ) -> Floats:
        """Return a row for each text. Squared Euclidean distance ranks them.

        Args:
            texts: Questions, or the inputs of examples.
            encoded: One (tokens, layers, dimensions) array for each text.
            outputs: The examples' outputs, empty where there is none. Omit it for questions.
        """
        if self.space is None:
            raise ValueError(f"Nothing was learned, so select by {self.method}. {self.reason}")
        rows = np.empty((len(texts), self.space.dimensions), dtype=np.float32)
        known = [""] * len(texts) if outputs is None else outputs
        for row, text, tokens, output in zip(rows, texts, encoded, known, strict=True):
            terms = form_terms(text, output) if output.strip() else []
            if self.outputs_are_labels and not self.space.forms.knows(terms):
                # What a new label shares with the old ones, such as its JSON keys, would mislead.
                terms = []
            row[:] = self.space.vector(Reading.of(text, tokens), terms)
        return rows

    def arrange(
        self, question: str, inputs: Sequence[str], outputs: Sequence[str], distances: ArrayLike
    ) -> list[int]:
        """Return the positions of all the candidates, in the order in which to take them."""
        listed = np.asarray(distances, dtype=float).tolist()
        if self.outputs_are_labels:
            return by_distance(question, inputs, listed)
        return as_a_set(question, inputs, outputs, listed)

    def to_bytes(self) -> bytes:
        """Return the tuning as JSON and arrays of numbers, under a version and a checksum."""
        terms, arrays = self.space.parts() if self.space else ({}, {})
        fields = {
            "report": self.report.as_dict(),
            "terms": terms,
            "labels": self.outputs_are_labels,
        }
        file = io.BytesIO()
        text = np.frombuffer(json.dumps(fields).encode(), dtype=np.uint8)
        np.savez_compressed(file, allow_pickle=False, fields=text, **arrays)
        return _HEADER + hashlib.sha256(file.getvalue()).digest() + file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tuning":
        """Undo `to_bytes`, or raise a `ValueError`."""
        digest, body = data[len(_HEADER) :][:32], data[len(_HEADER) + 32 :]
        if not data.startswith(_HEADER) or hashlib.sha256(body).digest() != digest:
            raise ValueError("The stored tuning is damaged, or of another version. Tune again.")
        arrays = dict(np.load(io.BytesIO(body), allow_pickle=False))
        fields = json.loads(arrays.pop("fields").tobytes())
        report = TuningReport.from_dict(fields["report"])
        space = Space.from_parts(fields["terms"], arrays) if arrays else None
        return cls(report, space, fields["labels"])
