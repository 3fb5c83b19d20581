"""Choose the nearest examples as a set, so that each adds something to those before it."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import pairwise

from langchain_icat.tuning.terms import abridged

_COVERAGE = 4.0
_REPETITION = 0.45
# After so many places, the rest follow by distance.
_ARRANGED = 8


def by_distance(question: str, inputs: Sequence[str], distances: Sequence[float]) -> list[int]:
    """Return the candidates' positions, nearest first, but the question itself before all."""
    return sorted(range(len(inputs)), key=lambda i: (inputs[i] != question, distances[i]))


def as_a_set(
    question: str, inputs: Sequence[str], outputs: Sequence[str], distances: Sequence[float]
) -> list[int]:
    """Return the candidates' positions, greedily, with the nearest first.

    A candidate gains by the share of the question's wording that it is first to show, and loses
    by repeating an output that is already chosen. Both count in proportion to the least distance:
    near examples need no help, but where none is near, their parts have to be combined.
    """
    if not inputs:
        return []
    first, *others = by_distance(question, inputs, distances)
    doubt, asked = max(distances[first], 0), set(_wording(question))
    worth = doubt * _COVERAGE / max(len(asked), 1)
    unshown = asked.difference(_wording(inputs[first]))
    shows = {i: unshown.intersection(_wording(inputs[i])) for i in others}
    chosen, parts = [first], {first: set(abridged(outputs[first]).split())}

    def cost(i: int) -> float:
        own = parts[i] = parts.get(i) or set(abridged(outputs[i]).split())
        repetition = 0.0
        for other in map(parts.__getitem__, chosen):
            repetition += (len(own & other) ** 2 / (len(own) * len(other) or 1)) ** 2
        return distances[i] + doubt * _REPETITION * repetition - worth * len(unshown & shows[i])

    # Costs only rise, so a candidate is costed again only when its last cost is the least.
    queue = sorted((distances[i] - worth * len(shows[i]), i, 0) for i in others)
    while queue and len(chosen) < _ARRANGED:
        _, i, costed_after = heappop(queue)
        if costed_after == len(chosen):
            chosen.append(i)
            unshown -= shows[i]
        else:
            heappush(queue, (cost(i), i, len(chosen)))
    return chosen + [i for i in others if i not in chosen]


def _wording(text: str) -> list[str | tuple[str, str]]:
    # Split at spaces alone, which is several times quicker than finding words.
    words = abridged(text).lower().split()
    return [*words, *pairwise(words)]
