"""Answer a question from the pool alone, with the chance that the answer is right."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from langchain_icat.examples.layout import Example, Layout
from langchain_icat.selectors.base import Selection
from langchain_icat.store.pool import Entry, Pool
from langchain_icat.tuning.choice import Scores
from langchain_icat.tuning.features import highest
from langchain_icat.tuning.sample import Case, labels_among

# So many examples, spread over the pool, tell which outputs are labels.
_SURVEYED = 4000
_MOST_ALTERNATIVES = 10
_CORRECTED = 50


@dataclass(frozen=True)
class Prediction:
    """What the pool says that a question's output is.

    Attributes:
        output: The likeliest output, as the pool holds it, or `None` where the pool cannot say.
        confidence: The chance that it is right, if the question is of a kind that the pool has.
        familiarity: From 0 to 1, how like the pool's inputs the question is. Messages of
            another kind mostly fall under 0.4, and so do some of its own kind in a small pool.
        alternatives: Up to ten outputs with their chances, likeliest first. `output` is the first.
    """

    output: Any = None
    confidence: float = 0.0
    familiarity: float = 0.0
    alternatives: list[tuple[Any, float]] = field(default_factory=list)


def predict(
    text: str, asked: Example, selection: Selection, scores: Scores, sample: Pool
) -> Prediction:
    """Return the prediction for a question.

    Args:
        text: The question as it is compared.
        asked: Its record, which may have a context and choices.
        selection: The examples that may answer it.
        scores: What the tuning says of them.
        sample: The whole pool, or enough to show what it is like.
    """
    pool, layout = selection.pool, selection.layout()
    chances, familiarity = _of_the_very_question(text, asked, selection), 1.0
    if not chances:
        chances, familiarity = _of_labels(selection, scores, sample)
    likeliest = Counter(chances).most_common(_MOST_ALTERNATIVES)
    alternatives = [(held_output(pool.entries[n], layout), float(p)) for n, p in likeliest]
    output, confidence = alternatives[0] if alternatives else (None, 0.0)
    return Prediction(output, confidence, familiarity, alternatives)


def _of_the_very_question(text: str, asked: Example, selection: Selection) -> dict[int, float]:
    """Return the chance of each output that the same input has, by an example with it."""
    positions: dict[str, int] = {}
    chances: dict[int, float] = {}
    for position in filter(selection.allowed.item, selection.pool.asking(text)):
        example = selection.pool.entries[position].read(selection.layout())
        if example.output and (example.context, example.choices) == (asked.context, asked.choices):
            # A correction outweighs all that came before it.
            chances = {earlier: chance / 3 for earlier, chance in chances.items()}
            own = positions.setdefault(example.output, position)
            chances[own] = chances.get(own, 0) + 1 - sum(chances.values())
    return chances


def _of_labels(
    selection: Selection, scores: Scores, sample: Pool
) -> tuple[dict[int, float], float]:
    """Return each label's chance by an example with it, and the question's familiarity.

    There are no chances if the likeliest output is no label.
    """
    pool, layout, current = selection.pool, selection.layout(), selection.allowed.copy()
    # Of examples with one input, the latest has corrected the others.
    for position in highest(selection.cosines, current, _CORRECTED):
        current[[*filter(current.item, pool.asking(pool.entries[position].text))][:-1]] = False
    found, familiarity = scores.chances(current, lambda n: pool.entries[n].case(layout).output)
    unscored = {n: pool.entries[n].case(layout) for n in found if scores.places[n] < 0}
    labels = _labels(sample, layout, [*unscored.values()])
    others = {n for n, case in unscored.items() if case.output not in labels}
    if next(iter(found)) in others or not scores.tuning.calibration.trust:
        return {}, familiarity
    # As often as a label has been seen only once, the next question will need a new one.
    seen_before = sum(uses for uses in labels.values() if uses > 1) / (labels.total() + 1)
    trust = scores.tuning.calibration.trust * seen_before
    return {n: trust * chance for n, chance in found.items() if n not in others}, familiarity


def held_output(entry: Entry, layout: Layout) -> Any:
    """Return an example's output as it was added: its value, or a dict of several."""
    outputs = dict(layout.read(entry.example()).outputs)
    return outputs if len(outputs) != 1 else outputs.popitem()[1]


def _labels(sample: Pool, layout: Layout, also: list[Case]) -> Counter[str]:
    def survey() -> tuple[set[Case], Counter[str]]:
        step = int(np.ceil(len(sample.entries) / _SURVEYED)) or 1
        cases = {entry.case(layout) for entry in sample.entries[::step]}
        return cases, labels_among(cases)

    cases, labels = sample.derived(("labels", layout), survey)
    return labels if cases.issuperset(also) else labels_among(cases.union(also))
