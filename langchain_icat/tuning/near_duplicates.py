"""Find examples that are one example written twice."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from langchain_icat.tuning.sparse_rows import inner_products, stacked
from langchain_icat.tuning.terms import Floats, Vocabulary, abridged, unit, words

# Likeness is the mean of two cosines: of words, weighted by rarity, and of meanings.
_COPY = 0.9
_PARAPHRASE = 0.7
_SAME_WORDS = 0.99
# An output that more of the pool has is a label, and sharing it is no sign of a paraphrase.
_LABEL_SHARE = 0.1


def duplicate_groups(
    texts: Sequence[str], meanings: Floats, outputs: Sequence[str]
) -> NDArray[np.intp]:
    """Number the examples so that near-duplicates, and theirs in turn, have one number."""
    worded = [set(words(abridged(text))) for text in texts]
    counts = Counter(word for own in worded for word in own)
    vocabulary = Vocabulary(sorted(counts))
    rarity = np.log1p(len(texts) / np.array([counts[w] for w in vocabulary.terms], np.float32))
    rows = ((columns, unit(rarity[columns])) for columns in map(vocabulary.columns, worded))
    directions = unit(meanings - meanings.mean(axis=0))
    wording = inner_products(stacked(rows, len(vocabulary)))
    likeness = (wording + directions @ directions.T) / 2
    copies = (likeness >= _COPY) | (wording >= _SAME_WORDS)

    numbered = {output: number for number, output in enumerate(outputs)}
    kinds = np.array([numbered[output] for output in outputs])
    is_rare = np.bincount(kinds)[kinds] <= _LABEL_SHARE * len(outputs)
    paraphrases = (kinds[:, None] == kinds) & is_rare & (likeness >= _PARAPHRASE)
    _, groups = connected_components(csr_array(copies | paraphrases), directed=False)
    return np.asarray(groups, dtype=np.intp)
