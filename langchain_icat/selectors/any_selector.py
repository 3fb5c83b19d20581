"""Ask any `BaseExampleSelector`, ours or not, for the examples nearest to a question."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import run_in_executor

from langchain_icat.examples.fields import QUESTION_KEYS
from langchain_icat.examples.layout import Example, Layout
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.picking import EncodedQuestion
from langchain_icat.selectors.tracing import traced_selection
from langchain_icat.store.filters import Column, comparisons, parse_filter, passing

# Questions that were encoded ahead of their selections, by the `repr` of their variables.
Encoded = Mapping[str, EncodedQuestion]
# About 40 MB of Gaussians. A larger batch encodes the rest one by one.
_MAX_ENCODED_AHEAD = 1024


def check_selector(selector: object) -> BaseExampleSelector:
    """Return `selector`, if it is one."""
    if not isinstance(selector, BaseExampleSelector):
        raise TypeError(
            f"selector={selector!r:.60} is not an example selector. Make one with "
            "TunedExampleSelector.from_examples(examples) or FTDExampleSelector(store=store)."
        )
    return selector


def compared_keys(selector: BaseExampleSelector | None) -> list[str]:
    """Return the keys that the selector has been told to compare, if any."""
    return list(getattr(selector, "input_keys", None) or ())


def answer_keys(selector: BaseExampleSelector | None) -> list[str]:
    """Return the keys that the selector has been told are outputs, if any."""
    return list(getattr(selector, "output_keys", None) or ())


def read_examples(
    selector: BaseExampleSelector | None, examples: Sequence[Mapping[str, Any]]
) -> list[Example]:
    """Return the records of a selector's examples, read as its whole pool is."""
    return list(map(_layout(selector).extended(examples).answered, examples))


def question_keys(selector: BaseExampleSelector | None, variables: Mapping[str, Any]) -> list[str]:
    """Return the keys of the question among a call's variables, or none if that is unclear."""
    return _layout(selector).question_keys(variables)


def _layout(selector: BaseExampleSelector | None) -> Layout:
    is_ours = isinstance(selector, StoreSelector)
    rows = selector.store.get_examples() if is_ours else []
    return Layout.of(rows, compared_keys(selector), answer_keys(selector))


def within_callers_filter(config: RunnableConfig | None) -> RunnableConfig:
    """Return a call's config, with the filter of the call around it too.

    LangChain drops the outer `configurable` as soon as an inner call has one of its own.
    """
    outer, config = ensure_config()["configurable"].get("filter"), ensure_config(config)
    inner = config["configurable"].get("filter")
    if outer and inner != outer:
        config["configurable"]["filter"] = {"$and": [outer, inner]} if inner else outer
    return config


def question_variables(
    selector: BaseExampleSelector, question: str, others: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the question under the key that the selector compares, and only what else it names.

    LangChain's own selectors embed every variable that they are given.
    """
    keys = compared_keys(selector) or ["question"]
    variables = {key: (others or {}).get(key) or "" for key in keys}
    usual = [key for key in QUESTION_KEYS if key in keys]
    unsupplied = [key for key in keys if not variables[key]]
    return {**variables, **dict.fromkeys([*usual, *unsupplied][:1], question)}


def encode_ahead(selector: BaseExampleSelector, questions: Sequence[dict[str, Any]]) -> Encoded:
    """Encode a batch's questions together, if the selector can."""
    # A subclass with its own `select_with_scores` expects a question's variables.
    is_ours = (
        getattr(type(selector), "select_with_scores", None) is StoreSelector.select_with_scores
    )
    first = questions[:_MAX_ENCODED_AHEAD]
    if isinstance(selector, StoreSelector) and is_ours and first:
        # A bad question raises in its own call, where `return_exceptions` can catch it.
        with suppress(ValueError):
            return dict(zip(map(repr, first), selector.encode_questions(first), strict=True))
    return {}


def scored_examples(
    selector: BaseExampleSelector, variables: dict[str, Any], encoded: Encoded | None = None
) -> list[ScoredExample]:
    """Return the selector's examples, nearest first, with distances if it gives any."""
    if _gives_distances(selector) and isinstance(selector, StoreSelector):
        return selector.select_with_scores((encoded or {}).get(repr(variables), variables))
    with traced_selection(selector, variables, _config_to_trace(selector)) as chosen:
        chosen += _narrowed(selector, selector.select_examples(variables))
    return chosen


async def ascored_examples(
    selector: BaseExampleSelector, variables: dict[str, Any], encoded: Encoded | None = None
) -> list[ScoredExample]:
    """The async twin of `scored_examples`."""
    if _gives_distances(selector):
        return await run_in_executor(None, scored_examples, selector, variables, encoded)
    with traced_selection(selector, variables, _config_to_trace(selector)) as chosen:
        chosen += _narrowed(selector, await selector.aselect_examples(variables))
    return chosen


def _config_to_trace(selector: BaseExampleSelector) -> RunnableConfig:
    # A subclass of ours is traced where it selects.
    return {} if isinstance(selector, StoreSelector) else ensure_config()


def _narrowed(selector: BaseExampleSelector, examples: list[dict[str, Any]]) -> list[ScoredExample]:
    """Apply the call's filter to the examples of a selector that knows nothing of it."""
    if not isinstance(selector, StoreSelector):
        condition = parse_filter(ensure_config()["configurable"].get("filter"))
        shown = getattr(selector, "example_keys", None)
        for field, *_ in comparisons(condition):
            if shown and field not in shown and field.partition(".")[0] not in shown:
                raise ValueError(
                    f"The call filters on {field!r}, which the selector's example_keys hide. "
                    "Add it to them, or use one of langchain-icat's selectors."
                )
        passed = passing(condition, partial(Column.of, examples), len(examples))
        examples = list(compress(examples, passed))
    return [ScoredExample(example, None) for example in examples]


def _gives_distances(selector: BaseExampleSelector) -> bool:
    # A subclass that overrides `select_examples` expects it to be called.
    return type(selector).select_examples is StoreSelector.select_examples
