"""Tell whether a pool needs the multilingual encoder."""

import random
import re
from collections.abc import Sequence
from functools import cache

from langchain_icat.encoders.checkpoint import find_checkpoint
from langchain_icat.encoders.transformer import DEFAULT_ENCODER

# About where the other languages gain what English loses. English pools measure 1% or less.
_FOREIGN_SHARE = 0.05
_MOST_TEXTS = 2000
_CHARACTERS_READ = 500
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff][^\s\x00-\u036f]+")
_WORD = re.compile(r"(?<![^\s¿¡])(?:\w{1,2}['’])?([^\W\d_]+)(?=[,.;:?!]?(?:\s|$))")
_CODE = re.compile(r"[=_{}<>|\\]|\s--?\w|\w\(")


def needs_multilingual(texts: Sequence[str]) -> bool:
    """Return whether enough texts are foreign. One alone decides only among five or fewer."""
    sample = random.Random(0).sample(sorted(texts), min(len(texts), _MOST_TEXTS))
    least = max(_FOREIGN_SHARE * len(sample), 2 if len(sample) > 5 else 1)
    return sum(map(is_foreign, sample)) >= least


def is_foreign(text: str) -> bool:
    """Return whether a text is surely not English. About half of short Latin ones are missed."""
    text = text[:_CHARACTERS_READ]
    if not text.isascii():
        others = sum(map(len, _NOT_LATIN.findall(text)))
        if 10 * others > sum(map(str.isalpha, text)):
            return True
    if _CODE.search(text):
        return False
    text = text.lower() if text.isupper() else text[:1].lower() + text[1:]
    # Capitalised words may be names, which say nothing of the language around them.
    words = {word for word in _WORD.findall(text) if word.islower()}
    unknown = [word for word in words if not _is_english(word)]
    if all(map(str.isascii, unknown)):
        # A list of drugs or commands is unknown too, but a sentence has some short words.
        is_suspect = len(unknown) >= 3 and min(map(len, words)) <= 4
    else:
        is_suspect = len(unknown) >= 2
    return is_suspect and len(unknown) >= 0.4 * len(words) and _language(text) != "en"


def _is_english(word: str) -> bool:
    return any(word.removesuffix(ending) in _vocabulary() for ending in ("", "s", "ed", "ing"))


@cache
def _vocabulary() -> frozenset[str]:
    tokenizer = find_checkpoint(DEFAULT_ENCODER, None).options("tokenizer.json")
    return frozenset(tokenizer["model"]["vocab"])


def _language(text: str) -> str | None:
    import chardet

    return chardet.detect(text.encode(errors="replace"))["language"]
