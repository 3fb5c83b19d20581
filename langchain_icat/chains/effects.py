"""What a plan asks for.

A plan is a generator that yields these and is sent each outcome. It does no I/O itself, so one
plan serves `invoke`, `stream` and their async twins.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.runnables import Runnable

from langchain_icat.chains.conversation import Conversation
from langchain_icat.records import ICATResult
from langchain_icat.selectors.any_selector import Encoded

T = TypeVar("T")


@dataclass(frozen=True)
class Select:
    """Ask a selector. The outcome is a list of `ScoredExample`."""

    selector: BaseExampleSelector
    variables: dict[str, Any]
    encoded: Encoded | None


@dataclass(frozen=True)
class Call:
    """Invoke a retriever. The outcome is its output."""

    runnable: Runnable[Any, Any]
    input: Any


@dataclass(frozen=True)
class Ask:
    """Prompt the model. The outcome is an `AIMessage`.

    When streaming, `watch` gets each piece of text and may return a result to show.
    """

    prompt: Conversation
    watch: Callable[[str], ICATResult | None] | None = None


@dataclass(frozen=True)
class Show:
    """Hand a partial result to whoever is streaming."""

    result: ICATResult


@dataclass(frozen=True)
class Gather:
    """Run plans at the same time, showing nothing. The outcome is a list of what they return."""

    plans: Sequence["Plan[Any]"]


Effect = Select | Call | Ask | Show | Gather
Plan: TypeAlias = Generator[Effect, Any, T]
