"""Encode many texts in little memory."""

import ctypes
import sys
from collections.abc import Iterator, Sequence

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.environment import progress_bar
from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.store.entries import Entry

# Enough texts to batch them by length, few enough that their token vectors take little memory.
_TEXTS_AT_ONCE = 300
_TEXTS_WORTH_A_TRIM = 100


def in_batches(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Yield as many entries at a time as should be encoded together, showing progress."""
    with progress_bar("Indexing", len(entries)) as bar:
        for start in range(0, len(entries), _TEXTS_AT_ONCE):
            batch = entries[start : start + _TEXTS_AT_ONCE]
            yield batch
            bar.update(len(batch))


def fit_texts(encoder: TokenEncoder, texts: Sequence[str]) -> list[PackedGaussian]:
    """Return each text's Gaussian."""
    from langchain_icat.frechet.gaussian import fit_gaussian

    # Once each, so that equal texts tie exactly.
    unique = list(dict.fromkeys(texts))
    encoded = encoder.encode(unique)
    if len(encoded) != len(unique):
        raise ValueError(
            f"The encoder returned {len(encoded)} arrays for {len(unique)} texts. "
            "It must return one (tokens, dimensions) array for each text."
        )
    fitted = dict(zip(unique, map(fit_gaussian, encoded), strict=True))
    if len(unique) >= _TEXTS_WORTH_A_TRIM:
        del encoded
        trim_heap()
    return [fitted[text] for text in texts]


def trim_heap() -> None:
    """glibc does not reuse the holes that torch's aligned buffers leave, hundreds of MB of them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
