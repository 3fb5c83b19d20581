"""Compare two answers word by word."""

import re
from collections import Counter

from langchain_icat.scoring.normalisation import answer_words


def covers(answer: str, reference: str) -> bool:
    """Return whether the reference's words stand together, whole, among the answer's."""
    wanted = " ".join(answer_words(reference))
    readings = {answer, re.sub(r"['’]s\b", "", answer)}
    return bool(wanted) and any(f" {wanted} " in f" {' '.join(answer_words(r))} " for r in readings)


def token_f1(answer: str, reference: str) -> float:
    """Return the harmonic mean of the precision and the recall of words."""
    given, wanted = Counter(answer_words(answer)), Counter(answer_words(reference))
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0
