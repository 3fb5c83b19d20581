"""The part of a pool that tuning learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from langchain_icat.environment import progress_bar
from langchain_icat.tuning.forms import form_terms
from langchain_icat.tuning.reading import Reading
from langchain_icat.tuning.terms import Floats, abridged

Encode = Callable[[list[str]], Sequence[Floats]]
MOST_LEARNED = 4000
MOST_COMPARED = 2000
# Long texts make for a smaller sample, so that time and memory stay bounded.
_LEARNED_CHARACTERS = 2_000_000
_COMPARED_TOKENS = 50_000
_TOKENS_EACH = 128
_BATCH = 256


@dataclass(frozen=True)
class Sample:
    """Examples in random order.

    Attributes:
        forms: The terms of each output.
        tokens: The last layer's token vectors of the first examples, on which the methods are
            compared. FTD is too slow for all, and for more than an even spread of a long text.
    """

    texts: list[str]
    outputs: list[str]
    forms: list[list[str]]
    readings: list[Reading] = field(default_factory=list)
    tokens: list[Floats] = field(default_factory=list)


def draw_sample(pairs: Sequence[tuple[str, str]], encode: Encode, seed: int) -> Sample:
    """Draw from (input, output) pairs, and encode only what was drawn."""
    drawn = [pairs[i] for i in np.random.default_rng(seed).permutation(len(pairs))[:MOST_LEARNED]]
    sizes = np.array([[len(abridged(side)) for side in pair] for pair in drawn])
    drawn = drawn[: np.sum(sizes.sum(axis=1).cumsum() <= _LEARNED_CHARACTERS)]
    sample = Sample(
        [text for text, _ in drawn],
        [output for _, output in drawn],
        [form_terms(text, output) for text, output in drawn],
    )
    room = _COMPARED_TOKENS
    with progress_bar("Reading the pool", len(drawn)) as bar:
        for start in range(0, len(drawn), _BATCH):
            texts = sample.texts[start : start + _BATCH]
            for text, encoded in zip(texts, encode(texts), strict=True):
                sample.readings.append(Reading.of(text, encoded))
                if room > 0 and len(sample.tokens) < MOST_COMPARED:
                    step = -(-len(encoded) // _TOKENS_EACH)
                    sample.tokens.append(np.array(encoded[::step, -1], dtype=np.float32))
                    room -= len(sample.tokens[-1])
            bar.update(len(texts))
    return sample
