"""What an evaluation compares, on which questions."""

import hashlib
import json
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, TypedDict

from langchain_icat.datasets.sources import Source
from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.evaluation.methods.baselines import Example, built_in_demonstrations
from langchain_icat.evaluation.methods.held_out import hold_out
from langchain_icat.evaluation.methods.task_files import Reader
from langchain_icat.examples.compared_text import checked_question
from langchain_icat.examples.record import read_example
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.cases import Case, example_cases
from langchain_icat.scoring.leaks import example_key, question_key
from langchain_icat.selectors.base import StoreSelector
from langchain_icat.store.example_store import ExampleStore

DEFAULT_METHODS = ("ftd", "knn", "zero-shot-cot")
# For a pool that is of the very task, where the question is which selector to use.
SELECTOR_METHODS = ("tuned", "ftd", "knn", "random")
PROMPTS = ("icat", "plain")


class ExperimentOptions(TypedDict, total=False):
    """The options that `evaluate` and `estimate_cost` share."""

    pool: Source | None
    methods: Sequence[str] | None
    limit: int | None
    seed: int
    k: int
    split: str | None
    columns: Mapping[str, str] | None
    encoders: Mapping[str, TokenEncoder] | None
    demonstrations: Source | None
    input_keys: Sequence[str] | None
    output_keys: Sequence[str] | None
    prompt: str | None
    instruction: str


class Experiment:
    """The questions, examples and settings that every method shares."""

    def __init__(
        self,
        target: Source | None,
        *,
        pool: Source | None = None,
        methods: Sequence[str] | None = None,
        limit: int | None = None,
        seed: int = 0,
        k: int = 6,
        split: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoders: Mapping[str, TokenEncoder] | None = None,
        demonstrations: Source | None = None,
        input_keys: Sequence[str] | None = None,
        output_keys: Sequence[str] | None = None,
        prompt: str | None = None,
        instruction: str = "",
    ) -> None:
        if prompt not in (None, *PROMPTS):
            raise ValueError(f"prompt={prompt!r:.60} must be one of {', '.join(PROMPTS)}.")
        self.seed, self.k = whole_number(seed, "seed"), whole_number(k, "k", 1)
        self._limit = None if limit is None else whole_number(limit, "limit", 1)
        asking = checked_keys(input_keys, "input_keys") or []
        self._reader = Reader(
            split, columns, asking, checked_keys(output_keys, "output_keys") or []
        )
        target, pool = _rereadable(target), _rereadable(pool)
        is_usual = self._load(target, pool, wants_plain=prompt == "plain")
        if methods is None:
            methods = DEFAULT_METHODS if is_usual else SELECTOR_METHODS
        names = methods.split(",") if isinstance(methods, str) else methods
        self.methods = list(dict.fromkeys(n.strip().lower() for n in names if n.strip()))
        if "tuned" in self.methods:
            self._keep_cases_from_tuning()
        is_bare = not is_usual and not any(read_example(each).reasoning for each in self.pool)
        self.is_plain = prompt == "plain" if prompt else is_bare
        self.instruction = instruction
        self.encoders = dict(encoders or {})
        self._demonstrations = demonstrations
        self._default_encoder = TransformerEncoder()
        self._stores: dict[int, ExampleStore] = {}

    @cached_property
    def demonstrations(self) -> list[Example]:
        """The first k of the user's demonstrations, or else of the built-in ones."""
        if self._demonstrations is None:
            return built_in_demonstrations(self.questions)[: self.k]
        return self._reader.examples(self._demonstrations, "demonstrations")[: self.k]

    def encoder(self, method: str) -> TokenEncoder:
        """Return a method's own encoder, or the default."""
        return self.encoders.get(method, self._default_encoder)

    def selector(self, kind: type[StoreSelector], method: str, **options: Any) -> StoreSelector:
        """Return a selector over the pool. Methods that share an encoder share a store."""
        encoder = self.encoder(method)
        if id(encoder) in self._stores:
            return kind(self._stores[id(encoder)], **options)
        selector = kind.from_examples(self.pool, encoder=encoder, **options)
        self._stores[id(encoder)] = selector.store
        return selector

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
            "prompt": "plain" if self.is_plain else None,
            "instruction": self.instruction or None,
        }

    def _load(self, target: Source | None, pool: Source | None, wants_plain: bool) -> bool:
        """Read the data, and return whether it is questions and answers beside a separate pool."""
        if target is None:
            if pool is None:
                raise ValueError("Give a target, or a pool of which a part can be held out.")
            self._hold_out(self._reader.pool_as_cases(pool))
            return False
        cases, is_usual = self._reader.target(target)
        if pool is None and (wants_plain or not is_usual):
            # The starter pool has nothing to show such a task.
            self._hold_out(cases)
            return False
        self._ask(cases)
        self.pool = self._reader.examples("starter" if pool is None else pool, "pool")
        return is_usual and not wants_plain

    def _hold_out(self, examples: Sequence[Case]) -> None:
        cases, rest = hold_out(examples, self._limit, self.seed)
        self._ask(cases)
        self.pool = [case.example() for case in rest]
        self.name = "Held-out examples"

    def _ask(self, cases: Sequence[Case]) -> None:
        if not cases:
            raise ValueError("The target has no questions. Give at least one, with its answer.")
        # Shuffled whole, so that a larger limit extends a smaller one's sample.
        cases = random.Random(self.seed).sample(cases, len(cases))
        self.questions = [case.gold for case in cases]
        self.cases, self.sample = cases[: self._limit], self.questions[: self._limit]
        for question in self.questions:
            checked_question(question.question)
        sources = sorted({question.source for question in self.questions})
        self.name = " + ".join(sources) if len(sources) <= 3 else f"{len(sources)} sources"

    def _keep_cases_from_tuning(self) -> None:
        """Take the cases out of every method's pool, since `tuned` would learn their outputs."""
        asked = {question_key(each.question) for each in self.sample}
        rest = [example for example in self.pool if example_key(example) not in asked]
        if not rest:
            self._hold_out(example_cases(self.pool, (), (), "Example {} of the pool"))
        elif len(rest) < len(self.pool):
            warnings.warn(
                f"{len(self.pool) - len(rest)} of the pool's {len(self.pool)} examples ask the "
                "target's questions. They are left out, so that tuned cannot learn their answers.",
                stacklevel=5,
            )
            self.pool = rest


def _rereadable(source: Any) -> Any:
    return list(source) if isinstance(source, Iterator) else source


def _digest(records: Sequence[object]) -> str:
    digest = hashlib.sha256(json.dumps(records, sort_keys=True).encode()).hexdigest()
    return f"({len(records)} records, digest {digest[:12]})"


def _describe(encoder: TokenEncoder) -> object:
    return getattr(encoder, "settings", None) or getattr(encoder, "name", type(encoder).__name__)
