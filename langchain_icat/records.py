"""The typed results that the parser and the chain return."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from langchain_core.documents import Document
from langchain_core.messages.ai import UsageMetadata
from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema


class Step(BaseModel):
    """One sub-question and what the model made of it.

    Attributes:
        question: The sub-question.
        answer: Its answer, or `None` if the model gave none.
        sources: The documents retrieved for it, in a chain with a retriever.
        nothing_retrieved: Whether a retriever was asked and found nothing.
    """

    model_config = ConfigDict(frozen=True)

    question: str
    answer: str | None = None
    sources: list[Document] = Field(default_factory=list)
    nothing_retrieved: bool = False


class Decomposition(BaseModel):
    """A model's reply, read into its parts.

    Attributes:
        steps: The sub-questions, in order.
        rationale: Reasoning that is not a sub-question or its answer.
        answer: The final answer. While streaming it is empty until the last chunk.
    """

    model_config = ConfigDict(frozen=True)

    steps: list[Step] = Field(default_factory=list)
    rationale: str = ""
    answer: str = ""


class _Pair(NamedTuple):
    example: dict[str, Any]
    distance: float | None


class ScoredExample(_Pair):
    """An example and its distance from the question, `None` if the selector gives none.

    It unpacks as that pair. Its `id` is the example's in its store, `None` without one of ours.
    """

    id: str | None = None

    def __new__(
        cls, example: dict[str, Any], distance: float | None, id: str | None = None
    ) -> Self:
        scored = super().__new__(cls, example, distance)
        scored.id = id
        return scored

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        # Pydantic would make the tuple anew, without its id.
        def validate(value: Any, as_pair: Callable[[Any], _Pair]) -> "ScoredExample":
            return value if isinstance(value, cls) else cls(*as_pair(value))

        return core_schema.no_info_wrap_validator_function(validate, handler(_Pair))


class ICATResult(Decomposition):
    """What the chain returns: a `Decomposition` and how it came about.

    Attributes:
        text: The model's raw reply.
        examples: The examples in the prompt with their distances, nearest first.
        usage: Tokens summed over every request, or `None` if the model reports none.
        used_follow_up: Whether a second request was needed to get the final line.
        used_sub_answer: Whether `answer` is the last sub-answer, for want of a final one.
        agreement: With `samples` above 1, the share of samples that gave `answer`.
        stopped_early: Why a chain with a retriever made the model conclude, if it did:
            `"step_limit"` or `"repeated_question"`.
    """

    text: str = ""
    examples: list[ScoredExample] = Field(default_factory=list)
    usage: UsageMetadata | None = None
    used_follow_up: bool = False
    used_sub_answer: bool = False
    agreement: float | None = None
    stopped_early: str | None = None
