"""What is wrong in a pool, as findings that its owner can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from langchain_icat.examples.layout import Layout
from langchain_icat.selectors.prediction import held_output
from langchain_icat.store.pool import Pool
from langchain_icat.tuning.features import Floats, Positions
from langchain_icat.tuning.mistakes import AUDIT_ANCHORS, confusions, doubts, uncovered
from langchain_icat.tuning.model import Calibration
from langchain_icat.tuning.sample import Sample

Kind = Literal["conflict", "suspect", "confused", "uncovered", "thin", "duplicate"]
_THIN = 3
_PRINTED_OF_A_KIND = 20


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong in a pool.

    Attributes:
        kind: `"conflict"` is one input with several outputs, `"suspect"` an output that is likely
            wrong, `"confused"` two labels that are taken for each other, `"uncovered"` questions
            that no example is near, `"thin"` a label with too few examples, and `"duplicate"` one
            example several times.
        ids: The examples concerned, in the order they were added. A suspect has one.
        suggestion: For a suspect the likelier output, and for a conflict the latest, as the pool
            holds them. For uncovered questions the one to write an example for. Otherwise, advice.
        message: What was found, in a sentence.
        questions: The uncovered questions.
    """

    kind: Kind
    ids: list[str]
    suggestion: Any
    message: str
    questions: Sequence[str] = ()


class Audit(list[Finding]):
    """A pool's findings, the gravest first. Print it for a table."""

    def __str__(self) -> str:
        counts, printed = Counter(finding.kind for finding in self), Counter[str]()
        lines = [f"{'Kind':<11}Finding"]
        for finding in self:
            printed[finding.kind] += 1
            if printed[finding.kind] <= _PRINTED_OF_A_KIND:
                lines.append(f"{finding.kind:<11}{finding.message}")
            elif printed[finding.kind] == counts[finding.kind]:
                more = counts[finding.kind] - _PRINTED_OF_A_KIND
                lines.append(f"{finding.kind:<11}There are {more:,} more.")
        return "\n".join(lines) if self else "The audit found nothing wrong."


def audit(
    pool: Pool, layout: Layout, tenants: Positions, questions: Sequence[str], vectors: Floats
) -> Audit:
    """Return the findings for a pool that has its means.

    Args:
        pool: The examples.
        layout: Their layout.
        tenants: A number for each example's tenant. Tenants may repeat and contradict each other.
        questions: Real questions, and `vectors` their means at unit length.
    """
    cases = [entry.case(layout) for entry in pool.entries]
    if not any(case.output for case in cases) and any(e.read(layout).unclear for e in pool.entries):
        raise ValueError(
            f"Cannot tell which of the keys {[*pool.entries[0].row()]} is the output to audit. "
            "Name it with output_keys=[...] (for the command, --output-key)."
        )
    means = pool.vectors(range(len(cases))) if cases else vectors[:0]
    sample = Sample(cases, means, tenants, size=AUDIT_ANCHORS)
    found = [*_repeats(pool, layout, tenants), *_labels(pool, layout, sample)]
    scale = Calibration(sample.spread) if sample.is_enough else Calibration()
    for group in uncovered(vectors, means, scale) if questions else ():
        asked = [questions[each] for each in group]
        others = f", nor {len(asked) - 1:,} more like it" if asked[1:] else ""
        message = f"No example covers {_quoted(asked[0])}{others}."
        found.append(Finding("uncovered", [], asked[0], message, asked))
    return Audit(sorted(found, key=lambda finding: get_args(Kind).index(finding.kind)))


def _repeats(pool: Pool, layout: Layout, tenants: Positions) -> Iterator[Finding]:
    """Yield the inputs that a tenant has more than once."""
    inputs: dict[tuple[object, ...], dict[str, list[int]]] = {}
    for position, entry in enumerate(pool.entries):
        if len(pool.asking(entry.text)) > 1:
            example = entry.read(layout)
            key = (
                pool.asking(entry.text)[0],
                tenants[position],
                example.context,
                *example.choices.values(),
            )
            output = example.output.strip() or repr([entry.row()[k] for k in example.unclear])
            inputs.setdefault(key, {}).setdefault(output, []).append(position)
    for outputs in inputs.values():
        entries = [pool.entries[n] for n in sorted(n for each in outputs.values() for n in each)]
        asked = _quoted(entries[0].text)
        if len(outputs) > 1:
            message = f"{asked} has the outputs {' and '.join(map(_quoted, outputs))}."
            latest = held_output(entries[-1], layout)
            yield Finding("conflict", [entry.id for entry in entries], latest, message)
        for copies in (each for each in outputs.values() if len(each) > 1):
            ids = [pool.entries[n].id for n in copies]
            message = f"{asked} is there {len(copies)} times."
            yield Finding("duplicate", ids, "Keep one, and delete the others.", message)


def _labels(pool: Pool, layout: Layout, sample: Sample) -> Iterator[Finding]:
    """Yield the labels that are likely wrong, confused or too rare."""
    entries, names = pool.entries, [_quoted(case.output) for case in sample.cases]
    if (found := doubts(sample)) is None:
        return
    for position, rival, chance, rival_chance, is_suspect in found:
        if is_suspect:
            message = (
                f"{_quoted(entries[position].text)} has {names[position]} ({chance:.0%} likely), "
                f"but reads as {names[rival]} ({rival_chance:.0%})."
            )
            likelier = held_output(entries[rival], layout)
            yield Finding("suspect", [entries[position].id], likelier, message)
    for mixed in confusions(sample, found):
        both = f"{names[mixed[0].position]} and {names[mixed[0].rival]}"
        yield Finding(
            "confused",
            [entries[position].id for position in sorted(doubt.position for doubt in mixed)],
            f"Merge {both}, or add examples that tell them apart.",
            f"{both} are taken for each other in {len(mixed):,} examples.",
        )
    thin: dict[int, list[int]] = {}
    is_thin = (sample.label_uses > 0) & (sample.label_uses <= _THIN)
    for position in np.flatnonzero(is_thin).tolist():
        thin.setdefault(sample.outputs[position], []).append(position)
    for members in sorted(thin.values(), key=len):
        name, uses = names[members[0]], sample.label_uses[members[0]]
        yield Finding(
            "thin",
            [entries[position].id for position in members],
            f"Write more examples of {name}, or mend it if it is misspelt.",
            f"{name} has only {uses} example{'s' if uses > 1 else ''}.",
        )


def _quoted(text: str) -> str:
    """Return a short form of a text, in which no control code can reach a terminal."""
    return repr(text if len(text) <= 60 else f"{text[:59]}…")
