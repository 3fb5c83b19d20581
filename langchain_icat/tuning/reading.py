"""All that the tuned space reads of a question, or of an example's input."""

from typing import NamedTuple

import numpy as np

from langchain_icat.tuning.terms import Floats, counted, outline, singles_and_pairs, tokens, unit

_MOST_MEANING = 160


class Reading(NamedTuple):
    """A text, summed up.

    Attributes:
        moments: Shape (2, layers × dimensions): the mean and the deviation of its token vectors.
            They are FTD's Gaussian, with a diagonal covariance.
        meaning: The last layer's mean, which is what KNN compares, shortened.
        terms: Its words and signs, and their pairs.
    """

    moments: Floats
    meaning: Floats
    terms: list[str]

    @classmethod
    def of(cls, text: str, encoded: Floats) -> "Reading":
        """Read a text and its (tokens, layers, dimensions) vectors."""
        mean, deviation = _moments(encoded)
        # Folding a vector onto itself roughly keeps its cosines, and a search reads less.
        folded = np.bincount(np.arange(mean.shape[1]) % _MOST_MEANING, mean[-1])
        return cls(
            np.array([mean.ravel(), deviation.ravel()]),
            unit(folded.astype(np.float32)),
            counted(singles_and_pairs(tokens(outline(text)))),
        )


def condensed(encoded: Floats) -> Floats:
    """Return two token vectors that read as all of a text's do, for a caller to keep instead."""
    mean, deviation = _moments(encoded)
    return np.array([mean - deviation, mean + deviation])


def _moments(encoded: Floats) -> tuple[Floats, Floats]:
    encoded = np.asarray(encoded, dtype=np.float32)
    mean = encoded.mean(axis=0)
    return mean, np.sqrt(np.square(encoded - mean).mean(axis=0))
