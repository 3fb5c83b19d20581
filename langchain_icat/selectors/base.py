"""The one path through every selector: question, candidates, scores, choice."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import get_callback_manager_for_config, run_in_executor
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import Encoder
from langchain_icat.examples.keys import ALL_KEYS, checked_question, compared_text
from langchain_icat.examples.layout import Layout
from langchain_icat.examples.rendering import value_text
from langchain_icat.examples.values import as_rows
from langchain_icat.options import checked_keys, estimate_tokens, whole_number
from langchain_icat.records import ScoredExample
from langchain_icat.selectors import drop_in
from langchain_icat.selectors.question import Question, Reading, earlier_turns
from langchain_icat.selectors.scope import TENANT_KEY, Scope, call_filters
from langchain_icat.store.chroma import ChromaExampleStore
from langchain_icat.store.encoding import SentenceEncoding
from langchain_icat.store.filters import Filter, parse_filter
from langchain_icat.store.pool import Pool, Vectors
from langchain_icat.store.store import ExampleStore
from langchain_icat.tuning.features import Mask

SELECTION_TAG = "icat:selection"
Asked = TypeVar("Asked", bound=str | Mapping[str, Any] | Question)


@dataclass
class Selection:
    """A selection in progress.

    Attributes:
        allowed: Which examples can still be taken. It shrinks in place.
        layout: Gives the pool's layout, by which copies of an example are told.
        costs: Each example's tokens, if there is a `budget`.
        chosen: The distance of each position that has been taken, best first.
    """

    reading: Reading
    pool: Pool
    scope: Scope
    allowed: Mask
    k: int
    layout: Callable[[], Layout]
    costs: NDArray[np.int64] | None = None
    budget: int = 0
    chosen: dict[int, float | None] = field(default_factory=dict)

    @cached_property
    def cosines(self) -> Vectors:
        """Each example's cosine with the question."""
        return self.pool.cosines(self.reading.mean)

    @property
    def is_open(self) -> bool:
        """Whether another example is wanted, and there is one."""
        return len(self.chosen) < self.k and bool(self.allowed.any())

    def take(self, position: int, distance: float | None) -> None:
        """Choose an example, after any later one with the same input. Its copies are left out."""
        same_input = self.pool.asking(self.pool.entries[position].text)
        # From the latest back to this one.
        for each in reversed(same_input):
            if each >= position and self.allowed[each] and len(self.chosen) < self.k:
                self.chosen[each], self.allowed[each] = distance, False
                if others := [other for other in same_input if self.allowed[other]]:
                    self.allowed[self.pool.copies(each, others, self.layout())] = False
                if self.costs is not None:
                    self.budget -= int(self.costs[each])
                    self.allowed &= self.costs <= self.budget

    def take_by_cosine(self, positions: Iterable[int]) -> None:
        """Take those that are allowed, with their cosine distances, until there are enough."""
        for position in positions:
            if self.allowed[position]:
                self.take(position, max(1 - float(self.cosines[position]), 0.0))
            if not self.is_open:
                return


class StoreSelector(BaseExampleSelector):
    """Chooses examples from a store.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        k: How many examples to select. A call's `configurable["k"]` overrides it.
        example_keys: Return only these keys of each example.
        filter: Select only among examples that pass, such as `{"kind": "table"}`. A filter in a
            call's `configurable` or an agent's `context` must hold as well.
        tenant_key: An example that has this field, at the top or in its `metadata` or `inputs`, is
            selected only where a filter names its tenant. `None` switches that boundary off.
        max_distance: Leave out examples that are farther than this, even if fewer than k remain.
        max_tokens: A budget for the selected examples together. One that does not fit is
            skipped, and the selection goes on.
        count_tokens: Counts a text's tokens for the budget, such as `model.get_num_tokens`.
            By default four bytes count as a token.
        exclude_question: Leave out examples that ask the very question, in any letter case.
        escape_braces: Double the braces in what `select_examples` returns. Only for a
            `FewShotPromptTemplate` with a plain `example_prompt`, which formats twice.
    """

    # Whether it measures the question against the examples, and so has distances.
    _ranks: ClassVar[bool] = True
    _needs_vectors: ClassVar[bool] = True
    _long_question: ClassVar[int] = 200
    # What LangChain's `from_examples` takes by position after `input_keys`, and its defaults.
    _langchain_positions: ClassVar[Sequence[str]] = ()
    _langchain_defaults: ClassVar[Mapping[str, Any]] = {"k": 4}
    # Whether a prompt's variables are compared together where none is evidently the question.
    _joins_variables = False

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        k: int = 6,
        example_keys: Sequence[str] | None = None,
        filter: Filter | None = None,
        tenant_key: str | None = TENANT_KEY,
        max_tokens: int | None = None,
        count_tokens: Callable[[str], int] | None = None,
        exclude_question: bool = False,
        escape_braces: bool = False,
        max_distance: float | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise TypeError(
                f"{type(self).__name__} has no equal of {', '.join(unknown)}. Leave that out. For "
                "a pool on disk or on a server, add the examples to a ChromaExampleStore and pass "
                "it as store=; for a threshold, use max_distance=."
            )
        if not isinstance(store, ExampleStore | None):
            raise TypeError(
                f"store={store!r:.60} is not a store. Pass ChromaExampleStore(folder), or build "
                f"from a list with {type(self).__name__}.from_examples(examples)."
            )
        parse_filter(filter)
        if tenant_key is not None and not (isinstance(tenant_key, str) and tenant_key):
            raise TypeError(f"tenant_key={tenant_key!r} must name a field, or be None.")
        if max_distance is not None and not self._ranks:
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
        self.tenant_key = tenant_key
        self.max_tokens = None if max_tokens is None else whole_number(max_tokens, "max_tokens")
        self.count_tokens = count_tokens or estimate_tokens
        self.exclude_question = exclude_question
        self.escape_braces = escape_braces
        self.max_distance = max_distance
        if self._needs_vectors:
            self.store.expect_vectors()

    @classmethod
    def from_examples(
        cls,
        examples: Iterable[Mapping[str, Any] | Sequence[Any]],
        embeddings: Embeddings | None = None,
        vectorstore_cls: object = None,
        k: int | None = None,
        input_keys: Sequence[str] | None = None,
        *more: Any,
        **options: Any,
    ) -> Self:
        """Return a selector over its own pool in memory. LangChain's call works as it stands.

        Args:
            examples: Dicts of JSON values and messages, or pairs of question and answer.
            embeddings: LangChain's `Embeddings`, as the encoder and with LangChain's defaults.
            vectorstore_cls: Accepted, and not needed.
            k: How many examples to select: 6, or LangChain's 4 if `embeddings` are given.
            input_keys: The keys whose text is compared, in examples and in prompt variables.
                By default `question`, `input`, `query`, the user's message or the only text.
                Failing those, a call with `embeddings` compares all values, as LangChain does.
            *more: What else LangChain's MMR selector takes by position.
            **options: The class's other arguments, also within `vectorstore_kwargs`. `encoder`
                is by default an English or a multilingual model, as the examples need. Chroma's
                `persist_directory` or `client` keeps the pool there, under `collection_name`.
        """
        rows = as_rows(examples)
        selector = cls._empty(rows, embeddings, vectorstore_cls, k, input_keys, more, options)
        selector.store.add_examples(rows)
        cls._prepare(selector)
        return selector

    @classmethod
    async def afrom_examples(
        cls,
        examples: Iterable[Mapping[str, Any] | Sequence[Any]],
        embeddings: Embeddings | None = None,
        vectorstore_cls: object = None,
        k: int | None = None,
        input_keys: Sequence[str] | None = None,
        *more: Any,
        **options: Any,
    ) -> Self:
        """The async twin of `from_examples`."""
        rows = await run_in_executor(None, as_rows, examples)
        given = rows, embeddings, vectorstore_cls, k, input_keys, more, options
        selector = await run_in_executor(None, cls._empty, *given)
        await selector.store.aadd_examples(rows)
        await run_in_executor(None, cls._prepare, selector)
        return selector

    @classmethod
    def _empty(
        cls,
        rows: Sequence[Mapping[str, Any]],
        embeddings: Embeddings | None,
        vectorstore_cls: object,
        k: int | None,
        input_keys: Sequence[str] | None,
        more: Sequence[Any],
        named: dict[str, Any],
    ) -> Self:
        is_in_order = isinstance(vectorstore_cls, type | None)
        if not is_in_order or more[len(cls._langchain_positions) :] or "store" in named:
            raise TypeError(
                "from_examples takes examples, embeddings, a class of vector store, k and "
                f"input_keys, and other options by name. For a store, call {cls.__name__}(store)."
            )
        positional = dict(zip(cls._langchain_positions, more, strict=False))
        options = drop_in.merged(
            named, positional, {"encoder": embeddings}, {} if k is None else {"k": k}
        )
        encoder: Encoder | None = options.pop("encoder", None)
        if embeddings is not None:
            options = {**cls._langchain_defaults, **options}
            input_keys = input_keys or drop_in.compared_keys(rows, options.get("output_keys"))
        store = drop_in.take_store(options, encoder=encoder, input_keys=input_keys)
        selector = cls(store, **options)
        selector._joins_variables = embeddings is not None and not input_keys
        return selector

    def __repr__(self) -> str:
        return f"{type(self).__name__}(store={self.store!r}, k={self.k})"

    @property
    def input_keys(self) -> list[str] | None:
        """The keys whose text is compared, which the store decides."""
        return self.store.input_keys

    def add_example(self, example: Mapping[str, Any]) -> str:
        """Add an example to the store and return its id."""
        return self.store.add_examples([example])[0]

    async def aadd_example(self, example: Mapping[str, Any]) -> str:
        """The async twin of `add_example`."""
        if not inherits(self, "add_example"):
            return await run_in_executor(None, self.add_example, example)
        return (await self.store.aadd_examples([example]))[0]

    def select_examples(
        self, input_variables: Mapping[str, Any] | Question
    ) -> list[dict[str, Any]]:
        """Return copies of the best examples for a prompt's variables, best first."""
        examples = [example for example, _ in self.select_with_scores(input_variables)]
        if not self.escape_braces:
            return examples
        return [{key: _escaped(value) for key, value in example.items()} for example in examples]

    async def aselect_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The async twin of `select_examples`."""
        asked = await self.aembed_question(input_variables)
        return await run_in_executor(None, self.select_examples, asked)

    def select_with_scores(
        self,
        question: str | Mapping[str, Any] | Question,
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
        scope, asked = self._scope(filter), self._read(question)
        inputs = {"question": asked.text, "k": k, "filters": scope.filters}
        with traced_selection(self, inputs, config) as chosen:
            selection = self._selection(asked, scope, k)
            if selection.is_open:
                self._choose(selection)
            for position, distance in selection.chosen.items():
                entry = selection.pool.entries[position]
                chosen.append(ScoredExample(self.shown(entry.example()), distance, entry.id))
        return chosen

    def warm_up(self) -> None:
        """Load the encoder, the pool and its index now, so that no request waits for them."""
        question = self._read("Which examples are nearest to this question?")
        self.layout()
        if isinstance(self.store.encoding, SentenceEncoding) and self._ranks:
            if getattr(self, "shortlist", None) or not self._pool().entries:
                return
            # An example's vector serves, so that a start pays for none.
            question = question.encoded(self.store.encoder, repeat(self._pool().vectors([0])[None]))
        selection = self._selection(question, Scope([], None), 1)
        # The tenants are read now too.
        selection.pool.matching(Scope([self.filter], self.tenant_key).condition)
        if selection.is_open:
            self._choose(selection)

    def encode_questions(
        self, questions: Sequence[str | Mapping[str, Any] | Question]
    ) -> list[Question]:
        """Encode questions together, which is quicker than one by one, for `select_with_scores`."""
        asked = [*map(self._read, questions)]
        if not self._ranks:
            return asked
        encoding = self.store.encoding
        vectors = iter(encoding.questions([each.text for q in asked for each in q.readings]))
        return [question.encoded(encoding.encoder, vectors) for question in asked]

    async def aembed_question(self, question: Asked) -> Asked | Question:
        """Return a question for the sync methods, with any `Embeddings` awaited already."""
        encoding = self.store.encoding
        # A subclass with its own way to select expects a question's variables.
        is_ours = inherits(self, "select_examples") and inherits(self, "select_with_scores")
        if not (isinstance(encoding, SentenceEncoding) and self._ranks and is_ours):
            return question
        asked = await run_in_executor(None, self._read, question)
        if asked.encoder is encoding.encoder:
            return asked
        vectors = await encoding.aquestions([each.text for each in asked.readings])
        return asked.encoded(encoding.encoder, iter(vectors))

    def layout(self, *, as_shown: bool = False) -> Layout:
        """Return which keys of the pool hold what, or of the examples as they are returned."""
        inputs, outputs = self.input_keys or (), getattr(self, "output_keys", None) or ()
        kept = self.example_keys or () if as_shown else ()
        return self._sample().layout(tuple(inputs), tuple(outputs), tuple(kept))

    def shown(self, example: dict[str, Any]) -> dict[str, Any]:
        """Return as much of an example as `example_keys` lets through."""
        if self.example_keys is None:
            return example
        if not any(key in example for key in self.example_keys):
            raise ValueError(
                f"example_keys names {self.example_keys}, but an example has only "
                f"{list(example)}. Name keys that the examples have."
            )
        return {key: example[key] for key in self.example_keys if key in example}

    def _scope(self, filter: Filter | None) -> Scope:
        return Scope([self.filter, filter, *call_filters()], self.tenant_key)

    def _read(self, question: str | Mapping[str, Any] | Question) -> Question:
        if isinstance(question, Question):
            return question
        if isinstance(question, str):
            text, earlier = checked_question(question), []
        elif not isinstance(question, Mapping):
            raise TypeError(f"The question is {question!r:.60}. Give a string or a dict.")
        elif self.exclude_question or self._depends_on_question():
            layout = self.layout()
            if self._joins_variables and not layout.question_keys(question):
                text = compared_text(question, ALL_KEYS, is_example=False)
            else:
                text = layout.question(question)
            earlier = earlier_turns(question, text)
        else:
            text, earlier = "", []
        if not self._ranks:
            return Question(text, [Reading(text)])
        return Question.of(text, earlier, self._sample().usual_length, self._long_question)

    def _selection(self, question: Question, scope: Scope, k: int) -> Selection:
        """Begin a selection by the reading of the question that the pool knows best."""
        if question.encoder is not self.store.encoder:
            [question] = self.encode_questions([question])
        selections = [self._candidates(reading, scope, k) for reading in question.readings]
        if self._ranks and question.encoder is not self.store.encoder:
            # The store has changed to the multilingual encoder meanwhile.
            return self._selection(question, scope, k)
        best = selections[0]
        if selections[1:] and not best.allowed[best.pool.asking(question.text)].any():
            best = max(selections, key=_familiarity)
        if self.exclude_question:
            best.allowed[best.pool.asking(question.text)] = False
        return best

    def _candidates(self, reading: Reading, scope: Scope, k: int) -> Selection:
        pool = self._shortlist(reading, scope, k) or self._pool()
        if self._ranks and pool.entries:
            _check_dimensions(pool, reading)
        allowed = scope.allowed(pool.column, len(pool.entries))
        selection = Selection(reading, pool, scope, allowed, k, self.layout)
        if self.max_tokens is not None:
            selection.costs, selection.budget = self._costs(pool), self.max_tokens
            allowed &= selection.costs <= selection.budget
        return selection

    def _costs(self, pool: Pool) -> NDArray[np.int64]:
        def count_all() -> NDArray[np.int64]:
            shown = (self.shown(entry.example()).values() for entry in pool.entries)
            counts = [self.count_tokens("\n".join(map(value_text, values))) for values in shown]
            return np.array(counts, dtype=np.int64)

        # The counter is kept beside the counts, so that its id cannot pass to another.
        key = ("costs", id(self.count_tokens), *(self.example_keys or ()))
        return pool.derived(key, lambda: (count_all(), self.count_tokens))[0]

    def _limit_cosines(self, selection: Selection) -> None:
        if self.max_distance is not None:
            selection.allowed &= 1 - selection.cosines.astype(float) <= self.max_distance

    def _checked_shortlist(self, size: int | None) -> int | None:
        if size is not None and not isinstance(self.store, ChromaExampleStore):
            raise ValueError("shortlist= uses Chroma's index. Pass store=ChromaExampleStore(...).")
        return None if size is None else whole_number(size, "shortlist", 1)

    # What each selector decides.

    @abstractmethod
    def _choose(self, selection: Selection) -> None:
        """Take examples, best first, while the selection is open."""

    def _pool(self) -> Pool:
        """Return the whole pool, with the indexes that `_choose` reads."""
        return self.store.pool(means=True)

    def _shortlist(self, reading: Reading, scope: Scope, k: int) -> Pool | None:
        """Return the candidates from Chroma's index, if the pool is not to be held."""
        return None

    def _sample(self) -> Pool:
        return self.store.sample() if getattr(self, "shortlist", None) else self.store.pool()

    def _prepare(self) -> None:
        """Do for a new pool what its first selection should not have to."""
        self._pool()

    def _depends_on_question(self) -> bool:
        return True


@contextmanager
def traced_selection(
    selector: object, inputs: dict[str, Any], config: RunnableConfig
) -> Iterator[list[ScoredExample]]:
    """Yield a list for the selected examples, which become the output of a child run."""
    chosen: list[ScoredExample] = []
    callbacks = config.get("callbacks")
    if not getattr(callbacks, "handlers", callbacks):
        yield chosen
        return
    manager = get_callback_manager_for_config(config)
    manager.add_tags([SELECTION_TAG], inherit=False)
    run = manager.on_chain_start(None, inputs, name=type(selector).__name__)
    try:
        yield chosen
    except BaseException as error:
        run.on_chain_error(error)
        raise
    shown = [{"id": e.id, "distance": e.distance, "example": e.example} for e in chosen]
    run.on_chain_end({"examples": shown})


def inherits(selector: BaseExampleSelector, method: str) -> bool:
    """Return whether a selector has `StoreSelector`'s own method of this name."""
    return getattr(type(selector), method, None) is getattr(StoreSelector, method)


def _check_dimensions(pool: Pool, reading: Reading) -> None:
    if (held := pool.vectors([0]).size) != (given := reading.vectors.shape[-1]):
        raise ValueError(
            f"The examples' vectors have {held} dimensions, and the question's has {given}. Use "
            "the model that the examples were added with, or add them to a new store."
        )


def _familiarity(selection: Selection) -> float:
    nearest = selection.cosines.max(initial=-1, where=selection.allowed)
    return float(nearest) + selection.reading.preference


def _escaped(value: Any) -> Any:
    # A template prints a dict or a list with str(), and that text has braces too.
    text = str(value)
    return text.replace("{", "{{").replace("}", "}}") if "{" in text or "}" in text else value
