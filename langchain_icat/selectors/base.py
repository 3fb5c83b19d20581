"""What every selector shares: the store, the options, and LangChain's interface."""

import json
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, ClassVar, Never, Self

import numpy as np
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import run_in_executor
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.examples.keys import checked_question
from langchain_icat.examples.layout import Layout
from langchain_icat.examples.rendering import value_text
from langchain_icat.options import checked_keys, estimate_tokens, whole_number
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.picking import EncodedQuestion, Mask, Picker, Picks, Request
from langchain_icat.selectors.tracing import traced_selection
from langchain_icat.store.chroma_backend import ChromaBackend
from langchain_icat.store.encoding import fit_texts
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.filters import Filter, Group, mismatches, parse_filter
from langchain_icat.store.pool import Pool

# What `SemanticSimilarityExampleSelector.from_examples` takes, and its callers may leave in.
_VECTOR_STORE_OPTIONS = ("embeddings", "vectorstore", "vectorstore_cls", "vectorstore_kwargs")


class StoreSelector(BaseExampleSelector):
    """Chooses examples from a store.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        k: How many examples to select. A call's `configurable["k"]` overrides it.
        example_keys: Return only these keys of each example.
        filter: Select only among examples that pass, such as `{"kind": "table"}`. A call's
            `configurable["filter"]` must hold as well.
        max_distance: Leave out examples that are farther than this, even if fewer than k remain.
        max_tokens: A budget for the selected examples together. One that does not fit is
            skipped, and the selection goes on.
        count_tokens: Counts a text's tokens for the budget, such as `model.get_num_tokens`.
            By default four bytes count as a token.
        exclude_question: Leave out examples that ask the very question, in any letter case.
        escape_braces: Double the braces in what `select_examples` returns. Only for a
            `FewShotPromptTemplate` with a plain `example_prompt`, which formats twice.
    """

    _has_distances: ClassVar[bool] = True

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        k: int = 6,
        example_keys: Sequence[str] | None = None,
        filter: Filter | None = None,
        max_tokens: int | None = None,
        count_tokens: Callable[[str], int] | None = None,
        exclude_question: bool = False,
        escape_braces: bool = False,
        max_distance: float | None = None,
    ) -> None:
        if not isinstance(store, ExampleStore | None):
            raise TypeError(
                f"store={store!r:.60} is not a store. Pass ChromaExampleStore(folder), or build "
                f"from a list with {type(self).__name__}.from_examples(examples)."
            )
        parse_filter(filter)
        if max_distance is not None and not self._has_distances:
            raise ValueError(
                f"{type(self).__name__} gives no distances, so max_distance={max_distance!r} "
                "cannot hold. Leave it out, or use TunedExampleSelector."
            )
        is_number = isinstance(max_distance, Real) and not isinstance(max_distance, bool)
        if max_distance is not None and not (is_number and max_distance >= 0):
            raise ValueError(f"max_distance={max_distance!r} must be a number, 0 or more.")
        self.store = ExampleStore() if store is None else store
        self.k = whole_number(k, "k")
        self.example_keys = checked_keys(example_keys, "example_keys")
        self.filter = filter
        self.max_tokens = None if max_tokens is None else whole_number(max_tokens, "max_tokens")
        self.count_tokens = count_tokens or estimate_tokens
        self.exclude_question = exclude_question
        self.escape_braces = escape_braces
        self.max_distance = max_distance

    @classmethod
    def from_examples(
        cls,
        examples: Iterable[Mapping[str, Any] | Sequence[Any]],
        *not_needed: Never,
        k: int = 6,
        input_keys: Sequence[str] | None = None,
        encoder: TokenEncoder | None = None,
        **options: Any,
    ) -> Self:
        """Return a selector over its own pool in memory.

        Args:
            examples: Dicts of JSON values and messages, or pairs of question and answer.
            *not_needed: LangChain's embeddings and vector store, which raise a `TypeError`.
            k: How many examples to select.
            input_keys: The keys whose text is compared, in examples and in prompt variables.
                By default `question`, `input`, `query`, the user's message or the only text.
            encoder: Makes the token vectors. By default `TransformerEncoder()`.
            **options: The class's other arguments.
        """
        if not_needed or options.keys() & {"store", *_VECTOR_STORE_OPTIONS}:
            raise TypeError(
                f"{cls.__name__}.from_examples needs no embeddings or vector store, and takes its "
                "options by name: from_examples(examples, k=6). To keep the pool on disk, call "
                f"add_examples on a ChromaExampleStore and pass {cls.__name__}(store=store)."
            )
        selector = cls(ExampleStore(encoder=encoder, input_keys=input_keys), k=k, **options)
        selector.store.add_examples(examples)
        cls._prepare(selector)
        return selector

    @classmethod
    async def afrom_examples(
        cls,
        examples: Iterable[Mapping[str, Any] | Sequence[Any]],
        *not_needed: Never,
        **options: Any,
    ) -> Self:
        """The async twin of `from_examples`."""
        return await run_in_executor(None, cls.from_examples, examples, *not_needed, **options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(store={self.store!r}, k={self.k})"

    @property
    def input_keys(self) -> list[str] | None:
        """The keys whose text is compared, which the store decides."""
        return self.store.input_keys

    def add_example(self, example: Mapping[str, Any]) -> str:
        """Add an example to the store and return its id."""
        return self.store.add_examples([example])[0]

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return copies of the best examples for a prompt's variables, best first."""
        examples = [example for example, _ in self.select_with_scores(input_variables)]
        if not self.escape_braces:
            return examples
        return [{key: _escaped(value) for key, value in example.items()} for example in examples]

    def select_with_scores(
        self,
        question: str | Mapping[str, Any] | EncodedQuestion,
        *,
        k: int | None = None,
        filter: Filter | None = None,
    ) -> list[ScoredExample]:
        """Return (example, distance) pairs, best first. Each also has the example's `id`.

        Args:
            question: A text, or a prompt's variables.
            k: Overrides the selector's own.
            filter: Must hold as well as the selector's own and the call's.
        """
        config = ensure_config()
        if k is None:
            k = config["configurable"].get("k")
        k = whole_number(self.k if k is None else k, "k")
        filters = [self.filter, filter, config["configurable"].get("filter")]
        condition = Group("$and", [parse_filter(each) for each in filters])
        asked = question.text if isinstance(question, EncodedQuestion) else self._text(question)
        inputs = {"question": asked, "k": k, "filters": [each for each in filters if each]}
        with traced_selection(self, inputs, config) as chosen:
            if not isinstance(question, EncodedQuestion):
                [question] = self.encode_questions([asked])
            farthest = math.inf if self.max_distance is None else self.max_distance
            chosen += self._select(Request(question, k, condition, farthest)) if k else []
        return chosen

    def warm_up(self) -> None:
        """Load the encoder, the pool and its index now, so that no request waits for them."""
        self.select_with_scores("Which examples are nearest to this question?", k=self.k or 1)

    def encode_questions(
        self, questions: Sequence[str | Mapping[str, Any]]
    ) -> list[EncodedQuestion]:
        """Encode questions together, which is quicker than one by one, for `select_with_scores`."""
        texts = [self._text(question) for question in questions]
        if not self._depends_on_question():
            return [EncodedQuestion(text) for text in texts]
        return list(map(EncodedQuestion, texts, self._encode(texts)))

    @abstractmethod
    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        """Yield allowed positions, best first."""

    def _prepare(self) -> None:
        """Do for a new pool what its first selection should not have to."""
        self.store.backend.frechet_pool()

    def _search(self, request: Request) -> tuple[Pool, Picker]:
        """Return the examples to choose from, and the way to choose."""
        return self.store.backend.frechet_pool(), self._picks

    def _checked_shortlist(self, size: int | None) -> int | None:
        if size is None:
            return None
        self._chroma()
        return whole_number(size, "shortlist", 1)

    def _chroma(self) -> ChromaBackend:
        if not isinstance(self.store.backend, ChromaBackend):
            raise ValueError("shortlist= uses Chroma's index. Pass store=ChromaExampleStore(...).")
        return self.store.backend

    def _encode(self, texts: Sequence[str]) -> Sequence[Any]:
        return fit_texts(self.store.encoder, texts)

    def _select(self, request: Request) -> list[ScoredExample]:
        pool, picker = self._search(request)
        allowed = pool.matching(request.condition)
        is_empty = bool(pool.entries) and not allowed.any()
        for problem in mismatches(request.condition, pool.column, of_names=is_empty):
            effect = "lets no example pass" if is_empty else "may not do what you mean"
            warnings.warn(f"The filter {effect}. {problem}", stacklevel=3)
        if self.exclude_question:
            allowed[pool.asking(request.question.text)] = False
        budget, costs = self.max_tokens or 0, self._costs(pool)
        allowed &= costs <= budget
        chosen: list[ScoredExample] = []
        if not allowed.any():
            return chosen
        picks = picker(pool, request, allowed)
        with suppress(StopIteration):
            while len(chosen) < request.k and allowed.any():
                position, distance = picks.send(allowed) if chosen else next(picks)
                shown = self._shown(pool, position)
                chosen.append(ScoredExample(shown, distance, pool.entries[position].id))
                budget -= int(costs[position])
                allowed = allowed & (costs <= budget)
                allowed[position] = False
        return chosen

    def _text(self, question: str | Mapping[str, Any]) -> str:
        if isinstance(question, str):
            return checked_question(question)
        if not isinstance(question, Mapping):
            raise TypeError(f"The question is {question!r:.60}. Give a string or a dict.")
        if not (self.exclude_question or self._depends_on_question()):
            return ""
        rows = [entry.example() for entry in self.store.backend.first()]
        return Layout.of(rows, self.input_keys).question(question)

    def _depends_on_question(self) -> bool:
        return True

    def _shown(self, pool: Pool, position: int) -> dict[str, Any]:
        example = pool.entries[position].example()
        if self.example_keys is None:
            return example
        if not any(key in example for key in self.example_keys):
            raise ValueError(
                f"example_keys names {self.example_keys}, but an example has only "
                f"{list(example)}. Name keys that the examples have."
            )
        return {key: example[key] for key in self.example_keys if key in example}

    def _costs(self, pool: Pool) -> NDArray[np.integer[Any]]:
        if self.max_tokens is None:
            return np.zeros(len(pool.entries), dtype=np.int8)

        def count_all() -> NDArray[np.int64]:
            shown = (self._shown(pool, position).values() for position in range(len(pool.entries)))
            counts = [self.count_tokens("\n".join(map(value_text, values))) for values in shown]
            return np.array(counts, dtype=np.int64)

        # The counter is kept beside the counts, so that its id cannot pass to another.
        key = ("costs", id(self.count_tokens), json.dumps(self.example_keys))
        return pool.derived(key, lambda: (count_all(), self.count_tokens))[0]


def _escaped(value: Any) -> Any:
    # A template prints a dict or a list with str(), and that text has braces too.
    text = str(value)
    return text.replace("{", "{{").replace("}", "}}") if "{" in text or "}" in text else value
