"""Ask any `BaseExampleSelector`, ours or not, for the examples nearest to a question."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import run_in_executor
from pydantic import BaseModel

from langchain_icat.encoders.transformer import is_embeddings
from langchain_icat.examples.keys import QUESTION_KEYS
from langchain_icat.examples.layout import Example, Layout
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.base import StoreSelector, inherits, traced_selection
from langchain_icat.selectors.question import Question
from langchain_icat.selectors.scope import TENANT_KEY, Scope
from langchain_icat.selectors.scope import call_filters as call_filters
from langchain_icat.selectors.scope import within_callers_filter as within_callers_filter
from langchain_icat.store.filters import Column

# Questions that were encoded ahead of their selections, by the `repr` of their variables.
Encoded = Mapping[str, Question]
# About 100 MB of token vectors. A larger batch encodes the rest one by one.
_MOST_ENCODED_AHEAD = 512


def check_selector(selector: object) -> BaseExampleSelector:
    """Return `selector`, if it is one."""
    if not isinstance(selector, BaseExampleSelector):
        raise TypeError(
            f"The selector is a {type(selector).__name__}, not an example selector. Make one with "
            "TunedExampleSelector.from_examples(examples) or FTDExampleSelector(store=store)."
        )
    return selector


def compared_keys(selector: BaseExampleSelector | None) -> list[str]:
    """Return the keys that the selector has been told to compare, if any."""
    return list(getattr(selector, "input_keys", None) or ())


def read_examples(
    selector: BaseExampleSelector | None, examples: Sequence[Mapping[str, Any]]
) -> list[Example]:
    """Return the records of a selector's examples, read as its whole pool is."""
    return list(map(_layout(selector, as_shown=True).extended(examples).answered, examples))


def question_keys(selector: BaseExampleSelector | None, variables: Mapping[str, Any]) -> list[str]:
    """Return the keys of the question among a call's variables, or none if that is unclear."""
    return _layout(selector, as_shown=False).question_keys(variables)


def question_variables(
    selector: BaseExampleSelector,
    question: str,
    others: Mapping[str, Any] | None = None,
    *,
    earlier: str | Sequence[str] = (),
) -> dict[str, Any]:
    """Return the question under the key that the selector compares, and only what else it names.

    LangChain's own selectors embed every variable that they are given. Ours also get what the
    user said `earlier`, with which they read a follow-up.
    """
    keys = compared_keys(selector) or ["question"]
    variables = {key: (others or {}).get(key) or "" for key in keys}
    usual = [key for key in QUESTION_KEYS if key in keys]
    unsupplied = [key for key in keys if not variables[key]]
    variables |= dict.fromkeys([*usual, *unsupplied][:1], question)
    if earlier and isinstance(selector, StoreSelector):
        turns = [earlier] if isinstance(earlier, str) else earlier
        variables.setdefault("chat_history", [("user", turn) for turn in turns])
    return variables


def call_tenant(selector: BaseExampleSelector | None) -> dict[str, Any]:
    """Return the field that keeps a new example to the tenant of the call in progress, if any."""
    key = getattr(selector, "tenant_key", TENANT_KEY) or ""
    tenants = Scope([getattr(selector, "filter", None), *call_filters()], key).named
    named = list(dict.fromkeys(tenants))
    return {key.removeprefix("metadata."): named if named[1:] else named[0]} if named else {}


def encode_ahead(selector: BaseExampleSelector, questions: Sequence[dict[str, Any]]) -> Encoded:
    """Encode a batch's questions together, if the selector can."""
    first = questions[:_MOST_ENCODED_AHEAD]
    # `Embeddings` take one question at a time, so each call had better embed its own.
    if not isinstance(selector, StoreSelector) or is_embeddings(selector.store.encoder):
        return {}
    # A subclass with its own `select_with_scores` expects a question's variables.
    if inherits(selector, "select_with_scores"):
        # A bad question raises in its own call, where `return_exceptions` can catch it.
        with suppress(ValueError):
            return dict(zip(map(repr, first), selector.encode_questions(first), strict=True))
    return {}


def scored_examples(
    selector: BaseExampleSelector, variables: dict[str, Any], encoded: Encoded | None = None
) -> list[ScoredExample]:
    """Return the selector's examples, nearest first, with distances if it gives any."""
    if isinstance(selector, StoreSelector) and inherits(selector, "select_examples"):
        return selector.select_with_scores((encoded or {}).get(repr(variables), variables))
    with traced_selection(selector, variables, _config_to_trace(selector)) as chosen:
        chosen += _narrowed(selector, _unabridged(selector).select_examples(variables))
    return chosen


async def ascored_examples(
    selector: BaseExampleSelector, variables: dict[str, Any], encoded: Encoded | None = None
) -> list[ScoredExample]:
    """The async twin of `scored_examples`."""
    if isinstance(selector, StoreSelector) and inherits(selector, "select_examples"):
        asked = await selector.aembed_question((encoded or {}).get(repr(variables), variables))
        return await run_in_executor(None, selector.select_with_scores, asked)
    with traced_selection(selector, variables, _config_to_trace(selector)) as chosen:
        chosen += _narrowed(selector, await _unabridged(selector).aselect_examples(variables))
    return chosen


def examples_by_id(
    selector: BaseExampleSelector, ids: Iterable[str]
) -> dict[str, dict[str, Any]] | None:
    """Return those of these examples that the store still has, or `None` without a store of ours.

    No filter applies.
    """
    if not isinstance(selector, StoreSelector):
        return None
    return {entry.id: selector.shown(entry.example()) for entry in selector.store.entries(ids)}


def _layout(selector: BaseExampleSelector | None, *, as_shown: bool) -> Layout:
    if isinstance(selector, StoreSelector):
        return selector.layout(as_shown=as_shown)
    return Layout.of([], compared_keys(selector), getattr(selector, "output_keys", None))


def _config_to_trace(selector: BaseExampleSelector) -> RunnableConfig:
    # A subclass of ours is traced where it selects.
    return {} if isinstance(selector, StoreSelector) else ensure_config()


def _unabridged(selector: BaseExampleSelector) -> BaseExampleSelector:
    """Return one of LangChain's selectors without `example_keys`, which could hide a tenant."""
    if isinstance(selector, BaseModel) and getattr(selector, "example_keys", None):
        return selector.model_copy(update={"example_keys": None})
    return selector


def _narrowed(selector: BaseExampleSelector, examples: list[dict[str, Any]]) -> list[ScoredExample]:
    """Apply the call's filters and the tenants' boundary for a selector that knows of neither."""
    if not isinstance(selector, StoreSelector):
        scope = Scope(call_filters(), getattr(selector, "tenant_key", TENANT_KEY))
        allowed = scope.allowed(partial(Column.of, examples), len(examples), is_whole=False)
        examples = list(compress(examples, allowed))
        if shown := getattr(selector, "example_keys", None):
            examples = [{key: example[key] for key in shown} for example in examples]
    return [ScoredExample(example, None) for example in examples]
