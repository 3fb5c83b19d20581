"""Decide which questions `evaluate` asks, and which examples its methods may show."""

import os
import random
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from langchain_icat.datasets import load_examples
from langchain_icat.datasets.loading import Case, Source, load_cases
from langchain_icat.datasets.rows import key_named
from langchain_icat.encoders.language import needs_multilingual
from langchain_icat.encoders.transformer import MULTILINGUAL_ENCODER, Encoder, TransformerEncoder
from langchain_icat.evaluation.leaks import Row, asked, question_key, transfer_example
from langchain_icat.examples.keys import checked_question
from langchain_icat.examples.values import value_at
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.scoring.normalisation import is_numeric

_USUAL_METHODS = ("ftd", "knn", "zero-shot-cot")
# For a pool that is of the very task, where the question is which selector to use.
_SELECTOR_METHODS = ("tuned", "ftd", "knn", "random")


class Experiment:
    """The options of `evaluate`, read and checked. It encodes nothing, so it fails quickly.

    Attributes:
        name: What the report calls the target.
        questions: All of the target's cases, shuffled.
        sample: The first of those, which are asked.
        is_plain: Whether a selector's examples are shown as bare inputs and outputs.
        stores: The pool's store for each encoder's `id`, which methods share.
    """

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
        encoders: Mapping[str, Encoder] | None = None,
        demonstrations: Source | None = None,
        input_keys: Sequence[str] | None = None,
        output_keys: Sequence[str] | None = None,
        prompt: str | None = None,
        instruction: str = "",
    ) -> None:
        if prompt not in (None, "icat", "plain"):
            raise ValueError(f"prompt={prompt!r:.60} must be one of icat, plain.")
        if target is None and pool is None:
            raise ValueError("Give a target, or a pool of which a part can be held out.")
        self.seed, self.k = whole_number(seed, "seed"), whole_number(k, "k", 1)
        limit = None if limit is None else whole_number(limit, "limit", 1)
        keys = named_keys(input_keys, output_keys)
        reading = {"split": split, "columns": columns, "as_pool": target is None, **keys}
        cases = answered_cases(pool if target is None else target, "the target", **reading)
        has_answers = any(c.public or {"question", "answer"} <= c.row.keys() for c in cases)
        is_usual = has_answers and not (target is None or prompt == "plain" or any(keys.values()))
        if methods is None:
            methods = _USUAL_METHODS if is_usual else _SELECTOR_METHODS
        typed = methods.split(",") if isinstance(methods, str) else methods
        self.methods = list(dict.fromkeys(name.strip().lower() for name in typed if name.strip()))

        # The starter pool has nothing to show a task that is not the usual one.
        is_held_out = target is None or (pool is None and not is_usual)
        examples = cases if is_held_out else _read_pool(pool, "pool", keys)
        if "tuned" in self.methods and not is_held_out:
            rest = _without_questions(examples, shuffled(cases, seed)[:limit])
            examples, is_held_out = rest or examples, not rest
        if is_held_out:
            cases, examples = hold_out(examples, limit, seed)
        self.questions = shuffled(cases, seed)
        self.sample = self.questions[:limit]
        for case in self.sample:
            checked_question(case.gold.question)
        self.pool = [_flat(case) if is_held_out else case.row for case in examples]
        self.demonstrations = _demonstrations(demonstrations, cases, keys)[:k]

        sources = " + ".join(sorted({case.gold.source for case in cases})[:3])
        self.name = "Held-out examples" if is_held_out else sources
        is_bare = not is_usual and not any(case.example.reasoning for case in examples)
        self.is_plain = prompt == "plain" if prompt else is_bare
        self.instruction = instruction
        self.encoders = encoders or {}
        self._texts = [[case.gold.question for case in each] for each in (examples, cases)]
        self.stores: dict[int, Any] = {}

    def encoder(self, method: str) -> Encoder:
        """Return a method's own encoder, or the default."""
        return self.encoders.get(method) or self._default_encoder

    @cached_property
    def _default_encoder(self) -> TransformerEncoder:
        is_foreign = any(map(needs_multilingual, self._texts))
        return TransformerEncoder(MULTILINGUAL_ENCODER) if is_foreign else TransformerEncoder()


def shuffled(items: Sequence[Any], seed: int) -> list[Any]:
    """Return all the items in a seed's order, so that a larger sample extends a smaller one."""
    return random.Random(seed).sample(items, len(items))


def named_keys(inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> dict[str, list[str]]:
    """Return the options `input_keys` and `output_keys`, checked."""
    given = {"input_keys": inputs, "output_keys": outputs}
    return {name: checked_keys(keys, name) or [] for name, keys in given.items()}


def answered_cases(source: Source | None, role: str, **reading: Any) -> list[Case]:
    """Return cases that all have an answer, so that none stops a run halfway."""
    cases = [case for each in _sources(source) for case in load_cases(each, **reading)]
    if not cases:
        raise ValueError(f"There are no examples in {role}. Give at least one, with its answer.")
    for case in cases:
        case.check_answered()
    return cases


def _sources(source: Any) -> list[Source]:
    """Return the names and files in a list of them, or else the one source."""
    is_listed = isinstance(source, list | tuple) and source
    return list(source) if is_listed and isinstance(source[0], str | os.PathLike) else [source]


def _read_pool(source: Source | None, role: str, keys: Mapping[str, list[str]]) -> list[Case]:
    """Return a pool. If it has the keys that were named, its rows are cut down to those."""
    named, cases = [key for listed in keys.values() for key in listed], []
    for rows in map(load_examples, _sources("starter" if source is None else source)):
        first = rows[0] if rows else {}
        if named and all(value_at(first, key_named(key, first)) is not None for key in named):
            rows = [_flat(case) for case in answered_cases(rows, role, **keys)]
        cases += answered_cases(rows, role, as_pool=True)
    return cases


def _flat(case: Case) -> Row:
    """Return a case as a transfer example, with one answer of those that count as right."""
    reasoning = {"reasoning": case.example.reasoning} if case.example.reasoning else {}
    return {**asked(case.gold), **reasoning, "answer": case.gold.answer}


def _demonstrations(
    source: Source | None, cases: Sequence[Case], keys: Mapping[str, list[str]]
) -> list[Row]:
    """Return the user's own, or six model-written ones of the task that most cases are."""
    if source is not None:
        return [transfer_example(c.example) for c in _read_pool(source, "demonstrations", keys)]
    kinds = [
        "table" if c.gold.context else "arithmetic" if is_numeric(c.gold.answer) else "multi-hop"
        for c in cases
    ]
    kind = max(sorted(set(kinds)), key=kinds.count)
    built_in = load_examples(Path(__file__).with_name("demonstrations.jsonl"))
    return [example for example in built_in if example["kind"] == kind]


def _without_questions(pool: Sequence[Case], sample: Sequence[Case]) -> list[Case]:
    """Return the pool less the sample's questions, since `tuned` would learn their outputs."""
    taken = {question_key(case.gold.question) for case in sample}
    rest = [case for case in pool if question_key(case.gold.question) not in taken]
    if 0 < len(rest) < len(pool):
        warnings.warn(
            f"{len(pool) - len(rest)} of the pool's {len(pool)} examples ask the target's "
            "questions. They are left out, so that tuned cannot learn their answers.",
            stacklevel=5,
        )
    return rest


def hold_out(pool: Sequence[Case], limit: int | None, seed: int) -> tuple[list[Case], list[Case]]:
    """Return the cases and the rest of the pool. The cases are a fifth, or `limit` up to a half.

    A case's copies are in neither: those with the same words in any order, and those with the
    same answer and one word more or less.
    """
    words = [frozenset(question_key(example.gold.question).split()) for example in pool]
    distinct = list(dict(zip(words, pool, strict=True)).items())
    size = min(limit or max(len(distinct) // 5, 1), len(distinct) // 2)
    cases = dict(shuffled(distinct, seed)[:size])
    whole = {(own, case.gold.answer.casefold()) for own, case in cases.items()}
    shortened = {(fewer, answer) for own, answer in whole for fewer in _less_a_word(own)}

    def is_copy(own: frozenset[str], example: Case) -> bool:
        answer = example.gold.answer.casefold()
        is_longer = any((fewer, answer) in whole for fewer in _less_a_word(own))
        return own in cases or is_longer or (own, answer) in shortened

    rest = [example for own, example in zip(words, pool, strict=True) if not is_copy(own, example)]
    if not cases or not rest:
        raise ValueError(
            f"The pool has {len(pool)} examples, and too few that differ to hold some out. "
            "Give more, or give a separate target."
        )
    return list(cases.values()), rest


def _less_a_word(words: frozenset[str]) -> list[frozenset[str]]:
    # In a short question one word makes it another, and past a hundred this would cost too much.
    return [words - {word} for word in words] if 4 < len(words) <= 100 else []
