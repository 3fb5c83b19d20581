"""Tune on a store's entries, and remember what the result was learned from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder, layered_vectors
from langchain_icat.examples.record import learned_text
from langchain_icat.store.entries import Entry
from langchain_icat.tuning.reading import condensed
from langchain_icat.tuning.result import Tuning

Vectors = NDArray[np.float32]


class Lesson(NamedTuple):
    """All that decides a tuning, beside the store's encoder. `pool` is a digest of the ids."""

    pool: str
    input_keys: list[str] | None
    output_keys: list[str] | None
    seed: int

    def output_of(self, entry: Entry) -> str:
        """Return the text of an example that tuning learns from."""
        return learned_text(entry.example(), self.input_keys or (), self.output_keys or ())


@dataclass(frozen=True, eq=False)
class PoolTuning:
    """What was learned from a lesson, and the name under which Chroma keeps it, if it does."""

    learned: Tuning
    lesson: Lesson
    name: str = ""

    @property
    def has_vectors(self) -> bool:
        """Whether a space was learned. Otherwise a fixed distance selects."""
        return self.learned.method == "tuned"


@dataclass
class Tuner:
    """Learns a tuning and makes its vectors, encoding each text once for both."""

    encoder: TokenEncoder
    _sample: dict[str, Vectors] = field(default_factory=dict)

    def learn(self, entries: Sequence[Entry], lesson: Lesson) -> PoolTuning:
        """Return the best way to select from these entries, whatever their order."""
        from langchain_icat.tuning.learning import tune

        entries = sorted(entries)
        outputs = [lesson.output_of(entry) for entry in entries]
        unread = list(entries[0].example()) if entries and not any(outputs) else None
        for key in lesson.output_keys or ():
            if entries and not any(map(lesson._replace(output_keys=[key]).output_of, entries)):
                raise ValueError(
                    f"output_keys names {key!r}, which no example fills. The first has the keys "
                    f"{list(entries[0].example())}."
                )
        learned = tune([entry.text for entry in entries], outputs, self._kept, seed=lesson.seed)
        if unread:
            reason = (
                f"No output to learn from was found among the keys {unread}, so FTD selects. "
                "Name it with output_keys=[...] (for the command, --output-key)."
            )
            learned = replace(learned, report=replace(learned.report, reason=reason))
        return PoolTuning(learned, lesson)

    def vectors(self, tuning: PoolTuning, entries: Sequence[Entry]) -> Vectors:
        """Return a row for each of a batch of entries."""
        texts = [entry.text for entry in entries]
        known = {**self._encoded(texts), **self._sample}
        outputs = [tuning.lesson.output_of(entry) for entry in entries]
        return tuning.learned.vectors(texts, [known[text] for text in texts], outputs)

    def _kept(self, texts: list[str]) -> list[Vectors]:
        encoded = layered_vectors(self.encoder, texts)
        self._sample |= zip(texts, map(condensed, encoded), strict=True)
        return encoded

    def _encoded(self, texts: Sequence[str]) -> dict[str, Vectors]:
        new = [text for text in dict.fromkeys(texts) if text not in self._sample]
        return dict(zip(new, layered_vectors(self.encoder, new), strict=True)) if new else {}


def pool_digest(entries: Sequence[Entry]) -> str:
    """Return a short name that two pools share only if they hold the same examples."""
    return hashlib.sha256(" ".join(sorted(entry.id for entry in entries)).encode()).hexdigest()
