"""Learn a space from a pool, and keep it if it beats the fixed distances on held-out examples."""

from collections.abc import Callable, Sequence

import numpy as np

from langchain_icat.tuning.bm25 import BM25
from langchain_icat.tuning.forms import all_form_terms
from langchain_icat.tuning.report import NAMES, Method, Score, TuningReport
from langchain_icat.tuning.result import Tuning
from langchain_icat.tuning.space import Floats, Space
from langchain_icat.tuning.terms import Vocabulary, unit

FEWEST_EXAMPLES = 30
MOST_EXAMPLES = 2000
_K = 6


def tune(
    inputs: Sequence[str],
    outputs: Sequence[str],
    encode: Callable[[list[str]], Sequence[Floats]],
    *,
    seed: int = 0,
) -> Tuning:
    """Return the best way to select from a pool.

    Args:
        inputs: The text of each example that questions are compared with.
        outputs: What to learn from: each example's output, empty where it has none.
        encode: Gives one (tokens, layers, dimensions) array for each text.
        seed: Decides which examples are sampled and held out.
    """
    pairs = sorted({pair for pair in zip(inputs, outputs, strict=True) if pair[1].strip()})
    if len(pairs) < FEWEST_EXAMPLES or len({output for _, output in pairs}) < 2:
        reason = (
            f"Tuning needs {FEWEST_EXAMPLES} examples with outputs that differ, so FTD selects."
        )
        return Tuning(TuningReport("ftd", reason, {}, len(inputs), 0))
    sample = np.random.default_rng(seed).permutation(len(pairs))[:MOST_EXAMPLES]
    texts, answers = ([pairs[i][side] for i in sample] for side in (0, 1))
    encoded = encode(texts)
    scores = _compare(texts, encoded, answers)
    winner = max(scores, key=lambda method: scores[method].mean)
    if scores[winner].low <= 0:
        winner = "ftd"
    reason = f"{NAMES[winner]} selects: nothing did better on held-out examples."
    report = TuningReport(winner, reason, scores, len(inputs), len(texts) // 5)
    return Tuning(report, Space.fit(texts, encoded, answers) if winner == "tuned" else None)


def _compare(
    texts: list[str], encoded: Sequence[Floats], outputs: list[str]
) -> dict[Method, Score]:
    from langchain_icat.frechet.fit import fit_gaussian
    from langchain_icat.frechet.index import FrechetIndex
    from langchain_icat.frechet.search import Search

    n = len(texts) - len(texts) // 5
    forms = all_form_terms(texts, outputs)
    rows = unit(Vocabulary.common(forms, 2, 4000).matrix(forms))
    rows = unit(rows - rows.mean(axis=0))
    space = Space.fit(texts[:n], encoded[:n], outputs[:n])
    pool = np.array([space.vector(texts[i], encoded[i], outputs[i]) for i in range(n)])
    means = unit(np.array([tokens[:, -1].mean(axis=0) for tokens in encoded]))
    index = FrechetIndex().extended(fit_gaussian(tokens[:, -1]) for tokens in encoded[:n])
    lexical = BM25(texts[:n])
    values: dict[Method, list[float]] = {method: [] for method in NAMES}
    for i in range(n, len(texts)):
        found = Search(index, fit_gaussian(encoded[i][:, -1])).nearest(_K, np.ones(n, dtype=bool))
        chosen = [
            np.argsort(-pool @ space.vector(texts[i], encoded[i]))[:_K],
            np.array([position for position, _ in found]),
            np.argsort(-means[:n] @ means[i])[:_K],
            np.argsort(-lexical.scores(texts[i]))[:_K],
        ]
        for method, positions in zip(NAMES, chosen, strict=True):
            values[method].append(100 * float(np.mean(rows[positions] @ rows[i])))
    scores = {}
    for method, each in values.items():
        mean, margin = float(np.mean(each)), float(2 * np.std(each) / np.sqrt(len(each)))
        scores[method] = Score(mean, mean - margin, mean + margin)
    return scores
