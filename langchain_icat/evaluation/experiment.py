"""What an evaluation compares, on which questions."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, TypedDict

from langchain_icat.datasets import load_examples, load_questions
from langchain_icat.datasets.sources import Source
from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.evaluation.baselines import Example, built_in_demonstrations
from langchain_icat.examples.compared_text import checked_question
from langchain_icat.examples.record import read_example
from langchain_icat.options import whole_number
from langchain_icat.store.example_store import ExampleStore

DEFAULT_METHODS = ("ftd", "knn", "zero-shot-cot")


class ExperimentOptions(TypedDict, total=False):
    """The options that `evaluate` and `estimate_cost` share."""

    pool: Source
    methods: Sequence[str]
    limit: int | None
    seed: int
    k: int
    split: str | None
    columns: Mapping[str, str] | None
    encoders: Mapping[str, TokenEncoder] | None
    demonstrations: Source | None


class Experiment:
    """The questions, examples and settings that every method shares."""

    def __init__(
        self,
        target: Source,
        *,
        pool: Source = "starter",
        methods: Sequence[str] = DEFAULT_METHODS,
        limit: int | None = None,
        seed: int = 0,
        k: int = 6,
        split: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoders: Mapping[str, TokenEncoder] | None = None,
        demonstrations: Source | None = None,
    ) -> None:
        names = methods.split(",") if isinstance(methods, str) else methods
        self.methods = list(dict.fromkeys(n.strip().lower() for n in names if n.strip()))
        self.seed, self.k = whole_number(seed, "seed"), whole_number(k, "k", 1)
        limit = None if limit is None else whole_number(limit, "limit", 1)
        questions = load_questions(target, split=split, columns=columns)
        if not questions:
            raise ValueError("The target has no questions. Give at least one, with its answer.")
        for question in questions:
            checked_question(question.question)
        sources = sorted({question.source for question in questions})
        self.name = " + ".join(sources) if len(sources) <= 3 else f"{len(sources)} sources"
        # Shuffled whole, so that a larger limit extends a smaller one's sample.
        self.questions = random.Random(self.seed).sample(questions, len(questions))
        self.sample = self.questions[:limit]
        self.pool = _worked_examples(pool, "pool")
        self.encoders = dict(encoders or {})
        self._demonstrations = demonstrations
        self._default_encoder = TransformerEncoder()
        self._stores: dict[int, ExampleStore] = {}

    @cached_property
    def demonstrations(self) -> list[Example]:
        """The first k of the user's demonstrations, or else of the built-in ones."""
        if self._demonstrations is None:
            return built_in_demonstrations(self.questions)[: self.k]
        return _worked_examples(self._demonstrations, "demonstrations")[: self.k]

    def encoder(self, method: str) -> TokenEncoder:
        """Return a method's own encoder, or the default."""
        return self.encoders.get(method, self._default_encoder)

    def store(self, method: str) -> ExampleStore:
        """Return the pool in a store, shared by the methods that share an encoder."""
        encoder = self.encoder(method)
        if id(encoder) not in self._stores:
            self._stores[id(encoder)] = ExampleStore(encoder=encoder)
            self._stores[id(encoder)].add_examples(self.pool)
        return self._stores[id(encoder)]

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the prompts. Data stands as a digest of its content."""
        return {
            "target": f"{self.sample[0].source} {_digest([asdict(q) for q in self.questions])}",
            "limit": len(self.sample),
            "seed": self.seed,
            "pool": _digest(self.pool),
            "demonstrations": _digest(self.demonstrations),
            "methods": sorted(self.methods),
            "k": self.k,
            "encoders": {name: _describe(encoder) for name, encoder in self.encoders.items()},
        }


def _worked_examples(source: Source, option: str) -> list[Example]:
    """Return examples that a prompt can show, so that none stops a run that is half paid for."""
    examples = load_examples(source)
    if not examples:
        raise ValueError(f"There are no examples in {option}. Give some, or leave the option out.")
    for example in examples:
        read_example(example)
    return examples


def _digest(records: Sequence[object]) -> str:
    digest = hashlib.sha256(json.dumps(records, sort_keys=True).encode()).hexdigest()
    return f"({len(records)} records, digest {digest[:12]})"


def _describe(encoder: TokenEncoder) -> object:
    return getattr(encoder, "settings", None) or getattr(encoder, "name", type(encoder).__name__)
