"""What tuning learns from a pool, and its stored form: tuning format 2."""

import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_icat.tuning.features import Floats, Positions, Vocabulary
from langchain_icat.tuning.regression import Regression
from langchain_icat.tuning.report import TuningReport

# An example's place is the number of its label, or else one of these.
BY_FORM = -1
BY_COSINE = -2
_HEADER = b"icat-tuning 2\n"
_DIGEST_BYTES = 32


class Calibration(NamedTuple):
    """What turns scores into chances. The defaults serve a pool that has taught nothing.

    Closeness is 1 for the same text, and 0 at the usual distance between two of the pool's.

    Attributes:
        spread: That usual cosine distance.
        score_weight: The weight of a label's predicted score in its logit.
        closeness_weight: The weight there of the closeness of the label's nearest example.
        knn_weight: The weight of that closeness where there is no score.
        unfamiliar: The closeness below which a predicted form is not trusted alone.
        trust: What the chances of a prediction are multiplied by. Until they have been tried on
            held-out examples they are never sure, and where inputs do not tell outputs it is 0.
    """

    spread: float = 0.75
    score_weight: float = 10.0
    closeness_weight: float = 6.0
    knn_weight: float = 18.0
    unfamiliar: float = 0.0
    trust: float = 0.85

    def closeness(self, cosines: Floats) -> Floats:
        """Return cosines on the pool's own scale, which is alike for all encoders."""
        return np.asarray(1 - (1 - cosines) / self.spread)


@dataclass(frozen=True, eq=False)
class Tuning:
    """A regression from an input to its output's form and label, and where each example stands.

    Attributes:
        ids: The ids of the pool, in order.
        labels: Each example's label, or `BY_COSINE` if it has none that was learned.
        places: What each is selected by: that, or `BY_FORM` where forms serve better.
        forms: Shape (examples, f): the form of each output, at unit length.
        regression: Predicts f numbers of a form, and then a score for each label.
        label_norms: What each label's score is divided by, so that rare labels have a chance.
    """

    report: TuningReport
    ids: NDArray[np.bytes_]
    labels: Positions
    places: Positions
    forms: Floats
    label_norms: Floats
    calibration: Calibration
    regression: Regression | None = None

    def rows_of(self, ids: Sequence[str]) -> Positions:
        """Return the row of each example, and -1 for one that was added after tuning."""
        wanted = np.array(ids, dtype=np.bytes_)
        rows = np.searchsorted(self.ids, wanted)
        return np.where(rows < np.searchsorted(self.ids, wanted, "right"), rows, -1)

    def to_bytes(self) -> bytes:
        """Return the tuning as JSON and arrays of numbers, under a version and a checksum."""
        parts = {**vars(self), **(vars(self.regression) if self.regression else {})}
        parts |= vars(parts["vocabulary"]) if self.regression else {}
        arrays: dict[str, Any] = {
            name: _halved(name, part)
            for name, part in parts.items()
            if isinstance(part, np.ndarray)
        }
        fields = [self.report.as_dict(), self.calibration, parts.get("rate")]
        np.savez(file := io.BytesIO(), fields=np.bytes_(json.dumps(fields)), **arrays)
        return _HEADER + hashlib.sha256(file.getvalue()).digest() + file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tuning":
        """Undo `to_bytes`, or raise a `ValueError`."""
        body = data[len(_HEADER) + _DIGEST_BYTES :]
        if not data.startswith(_HEADER + hashlib.sha256(body).digest()):
            raise ValueError("The tuning is damaged, or of another format.")
        stored = np.load(io.BytesIO(body), allow_pickle=False).items()
        arrays = {k: a.astype(np.float32) if a.dtype == np.float16 else a for k, a in stored}
        report, calibration, rate = json.loads(arrays.pop("fields").item())
        own = {
            name: arrays.pop(name) for name in ("ids", "labels", "places", "forms", "label_norms")
        }
        regression = None
        if arrays:
            words = [arrays.pop(name) for name in ("terms", "term_weights", "view_weights")]
            regression = Regression(Vocabulary(*words), rate=rate, **arrays)
        report, calibration = TuningReport.from_dict(report), Calibration(*calibration)
        return cls(report, calibration=calibration, regression=regression, **own)


def pool_digest(ids: Iterable[str]) -> str:
    """Return what identifies a pool's examples, in whatever order they were added."""
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest()


UNTUNED = Tuning(
    TuningReport(
        "knn",
        "The store has not been tuned, so KNN selects. Call selector.tune() once, or run "
        "langchain-icat tune.",
        {},
        {},
    ),
    ids=np.zeros(0, dtype=np.bytes_),
    labels=np.zeros(0, dtype=np.intp),
    places=np.zeros(0, dtype=np.intp),
    forms=np.zeros((0, 0), dtype=np.float32),
    label_norms=np.zeros(0, dtype=np.float32),
    calibration=Calibration(),
)


def _halved(name: str, array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float16) if name in ("forms", "dense", "sparse", "anchors") else array
