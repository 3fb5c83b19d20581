"""How the tuned selector compares with KNN on examples held out of a pool."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

Method = Literal["tuned", "knn"]
_NAMES = {"tuned": "Tuned", "knn": "KNN"}


class Score(NamedTuple):
    """In per cent, how often the first of six examples is right, and how often any is."""

    first: float
    any: float


@dataclass(frozen=True, repr=False)
class TuningReport:
    """The tuned selector against KNN, on examples held out of a pool. Print it for a table.

    Attributes:
        winner: What selects: `"tuned"`, or `"knn"` where the pool taught nothing.
        reason: Why, in a sentence.
        scores: Each method's score. Empty if the pool gave nothing to compare.
        rare_scores: The same for rare outputs alone, if there are any.
        held_out: The number of examples that `scores` averages, and `rare_held_out` the other.
        examples: The size of the pool that was tuned on.
        pool: A digest of that pool's examples.
        added: How many examples have come since. The scores say nothing of them.
        deleted: How many have gone since.
    """

    winner: Method
    reason: str
    scores: dict[Method, Score]
    rare_scores: dict[Method, Score]
    held_out: int = 0
    rare_held_out: int = 0
    examples: int = 0
    pool: str = ""
    added: int = 0
    deleted: int = 0

    @property
    def changed(self) -> bool:
        """Whether the pool has changed since it was tuned on."""
        return bool(self.added or self.deleted)

    def __repr__(self) -> str:
        paragraphs = []
        if self.pool:
            paragraphs.append(f"Tuned on pool {self.pool}, of {self.examples:,} examples.")
        if self.pool and self.changed:
            paragraphs.append(
                f"The pool has changed since: {self.added:,} added and {self.deleted:,} deleted. "
                "This report describes the old pool. Call tune() again."
            )
        if self.scores:
            paragraphs.append(_table(f"{self.held_out:,} held out", self.scores))
        if self.rare_scores:
            paragraphs.append(_table(f"{self.rare_held_out:,} of rare outputs", self.rare_scores))
        return "\n\n".join([*paragraphs, self.reason])

    def as_dict(self) -> dict[str, Any]:
        """Return the report in a form that JSON takes."""
        fields = {**asdict(self), "changed": self.changed}
        for name in ("scores", "rare_scores"):
            fields[name] = {method: score._asdict() for method, score in fields[name].items()}
        return fields

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "TuningReport":
        """Undo `as_dict`."""
        own = {name: value for name, value in fields.items() if name != "changed"}
        for name in ("scores", "rare_scores"):
            own[name] = {method: Score(**score) for method, score in own[name].items()}
        return cls(**own)


def _table(title: str, scores: dict[Method, Score]) -> str:
    rows = (f"{_NAMES[method]:<22}{s.first:>13.1f}%{s.any:>14.1f}%" for method, s in scores.items())
    return "\n".join([f"{title:<22}First is right  Any of six is", *rows])
