"""Learn a space from a pool, and keep it if it beats the fixed distances on held-out examples."""

from collections.abc import Sequence

from langchain_icat.tuning.report import NAMES, Method, TuningReport
from langchain_icat.tuning.result import Tuning
from langchain_icat.tuning.sample import Encode, draw_sample

FEWEST_EXAMPLES = 20
# Four methods each have a try at passing chance, so each must pass it clearly.
_PAST_CHANCE = 0.998
_USES_OF_A_LABEL = 3
_DEFAULT: Method = "ftd"


def tune(inputs: Sequence[str], outputs: Sequence[str], encode: Encode, *, seed: int = 0) -> Tuning:
    """Return the best way to select from a pool. The order of the examples does not matter.

    Args:
        inputs: The text of each example that questions are compared with.
        outputs: What to learn from: each example's output, empty where it has none.
        encode: Gives one (tokens, layers, dimensions) array for each text. Its last layer is
            the one that FTD and KNN read.
        seed: Decides which examples are sampled and held out.
    """
    # These import SciPy, which using a stored tuning does not need.
    from langchain_icat.tuning.comparison import Comparison, estimate
    from langchain_icat.tuning.regression import fit_space

    def untuned(cause: str) -> Tuning:
        reason = f"{cause}, so {NAMES[_DEFAULT]} selects."
        return Tuning(TuningReport(_DEFAULT, reason, {}, len(inputs), 0))

    too_few = f"Tuning needs at least {FEWEST_EXAMPLES} distinct examples with outputs"
    pairs = sorted({pair for pair in zip(inputs, outputs, strict=True) if pair[1].strip()})
    if inputs and not pairs:
        return untuned("No example has an output to learn from")
    if len(pairs) < FEWEST_EXAMPLES:
        return untuned(f"{too_few}, and the pool has {len(pairs)}")
    sample = draw_sample(pairs, encode, seed)
    comparison = Comparison(sample)
    if not comparison.outputs_differ:
        return untuned("The outputs are all alike or all unrelated, which teaches nothing")
    if comparison.distinct < FEWEST_EXAMPLES:
        return untuned(
            f"{too_few}, and apart from near-duplicates the pool has {comparison.distinct}"
        )

    likenesses = comparison.likenesses(seed)
    scores = {method: estimate(values) for method, values in likenesses.items()}
    # Where all are perfect the first wins, for BM25 would fail on the first new wording.
    winner = max(scores, key=lambda method: scores[method].mean)
    if estimate(likenesses[winner], _PAST_CHANCE).low <= 0:
        winner = _DEFAULT
        reason = "The outputs seem unrelated to the inputs: no method clearly beat chance"
    elif winner == "tuned":
        reason = "Nothing beat tuning on held-out examples"
    else:
        reason = f"Tuning did less well than {NAMES[winner]} on held-out examples"
    reason += f", so {'the tuned distance' if winner == 'tuned' else NAMES[winner]} selects."
    report = TuningReport(winner, reason, scores, len(inputs), len(likenesses[winner]))
    space = fit_space(sample.readings, sample.forms, seed) if winner == "tuned" else None
    uses = len(sample.outputs) / len(set(sample.outputs))
    return Tuning(report, space, outputs_are_labels=uses >= _USES_OF_A_LABEL)
