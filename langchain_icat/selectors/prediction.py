"""Answer a question from the pool alone, with the chance that the answer is right."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from langchain_icat.examples.layout import Example, Layout
from langchain_icat.selectors.base import Selection
from langchain_icat.store.pool import Entry, Pool, normalised
from langchain_icat.tuning.choice import Scores
from langchain_icat.tuning.sample import Case, labels_among

# So many examples, spread over the pool, tell which outputs are labels.
_SURVEYED = 4000
_MOST_ALTERNATIVES = 10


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


def predict(selection: Selection, scores: Scores, sample: Pool, asked: Example) -> Prediction:
    """Return the prediction for a question, which may have a context and choices.

    Args:
        selection: The question, and the examples that may answer it.
        scores: What the tuning says of them.
        sample: The whole pool, or enough to show what it is like.
        asked: The question's record.
    """
    pool, layout = selection.pool, selection.layout()
    entries: dict[str, Entry] = {}
    chances: dict[str, float] = {}
    same = [pool.entries[n] for n in pool.asking(selection.reading.text) if selection.allowed[n]]
    for entry in same:
        example = entry.read(layout)
        if example.output and (example.context, example.choices) == (asked.context, asked.choices):
            # A correction outweighs all that came before it.
            chances = {key: chance / 3 for key, chance in chances.items()}
            chances[example.output] = chances.get(example.output, 0) + 1 - sum(chances.values())
            entries[example.output] = entry
    familiarity = 1.0
    if not chances:
        found, familiarity = scores.chances(
            selection.allowed, lambda position: case_of(pool.entries[position], layout).output
        )
        near = {position: case_of(pool.entries[position], layout) for position in found}
        labels = _labels(sample, layout, [near[n] for n in near if scores.places[n] < 0])
        # As often as a label has been seen only once, the next question will need a new one.
        known = sum(uses for uses in labels.values() if uses > 1) / (labels.total() + 1)
        for position, case in near.items():
            if case.output in labels or scores.places[position] >= 0:
                entries[case.output] = pool.entries[position]
                chances[case.output] = known * found[position]
            elif not chances:
                return Prediction(familiarity=familiarity)
    likeliest = Counter(chances).most_common(_MOST_ALTERNATIVES)
    alternatives = [(held_output(entries[key], layout), float(p)) for key, p in likeliest]
    return Prediction(*alternatives[0], familiarity, alternatives)


def case_of(entry: Entry, layout: Layout) -> Case:
    """Return what tuning reads of an example. Where outputs are named, only those count."""
    example = entry.read(layout)
    reasoning = "" if layout.output_keys else example.reasoning
    return Case(normalised(entry.text), reasoning, example.output.strip())


def held_output(entry: Entry, layout: Layout) -> Any:
    """Return an example's output as it was added: its value, or a dict of several."""
    outputs = dict(layout.read(entry.example()).outputs)
    return outputs if len(outputs) != 1 else outputs.popitem()[1]


def _labels(sample: Pool, layout: Layout, also: list[Case]) -> Counter[str]:
    def survey() -> tuple[set[Case], Counter[str]]:
        step = int(np.ceil(len(sample.entries) / _SURVEYED)) or 1
        cases = {case_of(entry, layout) for entry in sample.entries[::step]}
        return cases, labels_among(cases)

    cases, labels = sample.derived(("labels", layout), survey)
    return labels if cases.issuperset(also) else labels_among(cases.union(also))
