"""A pool of examples as its owner sees it."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, Self

from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.options import checked_keys
from langchain_icat.store.backend import Backend
from langchain_icat.store.entries import Entry, make_entries
from langchain_icat.store.filters import Filter, is_unconditional, mismatches, parse_filter


class ExampleStore:
    """Examples in memory. Any number of threads may read while one writes."""

    def __init__(
        self, *, encoder: TokenEncoder | None = None, input_keys: Sequence[str] | None = None
    ) -> None:
        if isinstance(encoder, str) or not (encoder is None or hasattr(encoder, "encode")):
            raise TypeError(
                f"encoder={encoder!r:.80} gives no token vectors. Pass TransformerEncoder(name), "
                "or an object whose encode(texts) returns a (tokens, dimensions) array for each."
            )
        self.encoder: TokenEncoder = TransformerEncoder() if encoder is None else encoder
        self.input_keys = checked_keys(input_keys, "input_keys")
        self.backend = Backend(self.encoder, self.input_keys)

    def __repr__(self) -> str:
        return f"<{self.count()} examples in memory>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Pools never change, so the copy is independent without copying one.
        twin = copy.copy(self)
        twin.backend = copy.copy(self.backend)
        return twin

    def add_examples(self, examples: Iterable[Mapping[str, Any] | Sequence[Any]]) -> list[str]:
        """Add examples and return their ids. Adding one again changes nothing.

        All are checked before any is added.
        """
        entries = make_entries(examples, self.input_keys)
        _warn_of_missing_reasoning(entries)
        unique: dict[str, Entry] = {}
        for entry in entries:
            unique.setdefault(entry.id, entry)
        self.backend.add(list(unique.values()))
        return [entry.id for entry in entries]

    def update(self, id: str, example: Mapping[str, Any]) -> str:
        """Put `example` in the place of the one with this id, and return its own id.

        Ids come from content, so the old id ends here.
        """
        self.get_examples([id])
        # In this order, a failure between the two loses neither.
        [new_id] = self.add_examples([example])
        self.backend.delete({id} - {new_id})
        return new_id

    def delete(self, ids: Iterable[str] | None = None, *, filter: Filter | None = None) -> int:
        """Delete the examples that have these ids and pass this filter. Give either or both.

        Unknown ids are ignored. It returns how many examples went.
        """
        condition = parse_filter(filter)
        if ids is None and is_unconditional(condition):
            raise ValueError(
                f"delete was given no ids and filter={filter!r}, which names no example. Give "
                "ids, or a filter such as {'tenant': 'a'}."
            )
        doomed = set() if ids is None else set(_listed_ids(ids))
        if not is_unconditional(condition):
            pool = self.backend.latest()
            passed = {entry.id for entry in compress(pool.entries, pool.matching(condition))}
            if pool.entries and (problems := mismatches(condition, pool.column)):
                # With `$ne`, a misspelt field would pass every example.
                if passed:
                    raise ValueError(f"Nothing was deleted. {problems[0]}")
                warnings.warn(f"The filter lets no example pass. {problems[0]}", stacklevel=2)
            doomed = passed if ids is None else doomed & passed
        found = len(self.backend.get(doomed))
        self.backend.delete(doomed)
        return found

    def count(self) -> int:
        """Return the number of examples."""
        return self.backend.count()

    @property
    def is_tuned(self) -> bool:
        """Whether the store holds a tuning."""
        return self.backend.tuning() is not None

    def ids(self) -> list[str]:
        """Return the ids of all examples, in the order they were added."""
        return [entry.id for entry in self.backend.latest().entries]

    def get_examples(self, ids: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Return copies of the examples with these ids, or of all in the order they were added."""
        if ids is None:
            return [entry.example() for entry in self.backend.pool().entries]
        listed = _listed_ids(ids)
        found = {entry.id: entry for entry in self.backend.get(set(listed))}
        if unknown := [each for each in listed if each not in found]:
            raise ValueError(
                f"No example has the id {unknown[0]!r:.80}. An update gives an example a new id: "
                "use the one that it returned, or the id of a result of select_with_scores."
            )
        return [found[each].example() for each in listed]


def _listed_ids(ids: Iterable[str]) -> list[str]:
    listed: list[Any] = [ids] if isinstance(ids, str | Mapping) else list(ids)
    if strays := [value for value in listed if not isinstance(value, str)]:
        raise TypeError(
            f"{strays[0]!r:.80} is not an id. Each result of select_with_scores has its id, and a "
            "filter goes in filter=. To delete a whole example, with all its keys, use "
            "store.delete(store.add_examples([example]))."
        )
    return listed


def _warn_of_missing_reasoning(entries: Sequence[Entry]) -> None:
    suspects = (entry.example() for entry in entries if '"reasoning":""' in entry.payload)
    bare = [example for example in suspects if example.get("reasoning") == ""]
    if bare:
        sources = ", ".join(sorted({str(e["source"]) for e in bare if "source" in e})[:3])
        warnings.warn(
            f"{len(bare)} examples{f' from {sources}' if sources else ''} have no reasoning, so "
            "they show a model only answers. Have a model write it with bootstrap_examples, or "
            "use a transfer set as the pool.",
            stacklevel=3,
        )
