"""How the ways of selecting compare on examples held out of a pool."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Method = Literal["tuned", "ftd", "knn", "bm25"]
NAMES: dict[Method, str] = {"tuned": "Tuned", "ftd": "FTD", "knn": "KNN", "bm25": "BM25"}


class Score(NamedTuple):
    """A mean over the held-out examples, with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class TuningReport:
    """Tuned selection against FTD, KNN and BM25. Print it for a table.

    Attributes:
        winner: The method that selects: `"tuned"`, `"ftd"`, `"knn"` or `"bm25"`.
        reason: Why, in a sentence.
        scores: For each method, how alike a held-out example's output is to those of the six
            examples selected for it: 0 is chance and 100 the same form. Empty if the pool gave
            nothing to compare.
        examples: The size of the pool.
        held_out: The number of examples that the scores average.
    """

    winner: Method
    reason: str
    scores: dict[Method, Score]
    examples: int
    held_out: int

    def __repr__(self) -> str:
        if not self.scores:
            return self.reason
        rows = [
            f"{NAMES[method]:<8}{mean:>6.1f}  {low:>5.1f} to {high:>5.1f}"
            + ("  <- in use" if method == self.winner else "")
            for method, (mean, low, high) in self.scores.items()
        ]
        return "\n".join(
            [
                f"{self.held_out:,} examples were held out in turn, from a pool of "
                f"{self.examples:,}.",
                "The score is how alike their outputs are to those of the examples selected for",
                "them: 0 is chance, and 100 the same form.",
                "",
                f"{'Method':<8}{'Score':>6}  {'95% interval':>14}",
                *rows,
                "",
                self.reason,
            ]
        )

    def as_dict(self) -> dict[str, Any]:
        """Return the report in a form that JSON takes."""
        scores = {method: score._asdict() for method, score in self.scores.items()}
        return {**vars(self), "scores": scores}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "TuningReport":
        """Undo `as_dict`."""
        scores = {method: Score(**score) for method, score in fields["scores"].items()}
        return cls(**{**fields, "scores": scores})
