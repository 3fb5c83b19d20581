"""The typed results that the parser and the chain return."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple, Self

from langchain_core.documents import Document
from langchain_core.messages.ai import UsageMetadata
from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, field_serializer
from pydantic_core import CoreSchema, core_schema, to_jsonable_python


class Step(BaseModel):
    """One sub-question and what the model made of it.

    Attributes:
        question: The sub-question.
        answer: Its answer, or `None` if the model gave none.
        sources: The documents retrieved for it, in a chain with a retriever.
        nothing_retrieved: Whether a retriever was asked and found nothing.
        supported_by: The positions in `sources` of the documents that hold the answer's words.
    """

    model_config = ConfigDict(frozen=True)

    question: str
    answer: str | None = None
    sources: list[Document] = Field(default_factory=list)
    nothing_retrieved: bool = False
    supported_by: list[int] = Field(default_factory=list)

    @property
    def supporting_sources(self) -> list[Document]:
        """The documents that hold the answer."""
        return [self.sources[position] for position in self.supported_by]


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
        structured_response: The answer as a value of the chain's `response_format`.
        choice: The one of the question's `choices` that the answer picks, if any.
        asked: The question, its context and its choices, under the keys of the selector's pool,
            and the tenant if the call named one.
        reasoning: The reply up to its final answer.
        text: The model's raw reply.
        examples: The examples in the prompt with their distances, nearest first.
        usage: Tokens summed over every request, or `None` if the model reports none. With a
            `base_url`, `ChatOpenAI` reports them in a stream only if it has `stream_usage=True`.
        used_follow_up: Whether a second request was made for the final answer.
        used_sub_answer: Whether `answer` is the last sub-answer, for want of a final one.
        agreement: With `samples` above 1, the share of samples that gave `answer`.
        stopped_early: Why a chain with a retriever made the model conclude, if it did:
            `"step_limit"` or `"repeated_question"`.
        has_unsupported_step: Whether, with a retriever, a step's answer is in none of its sources.
    """

    structured_response: Any = None
    choice: str | None = None
    asked: dict[str, Any] = Field(default_factory=dict)
    reasoning: str = ""
    text: str = ""
    examples: list[ScoredExample] = Field(default_factory=list)
    usage: UsageMetadata | None = None
    used_follow_up: bool = False
    used_sub_answer: bool = False
    agreement: float | None = None
    stopped_early: str | None = None
    has_unsupported_step: bool = False

    def to_example(self) -> dict[str, Any]:
        """Return the question, reasoning and answer as an example, ready for `add_example`."""
        if not (self.asked and self.answer):
            raise ValueError(
                "This result lacks its question or its answer. Take what the chain's invoke "
                "returns, or the last chunk of its stream."
            )
        if self.asked.get("attachments"):
            raise ValueError("The question has an image or a file, which an example cannot show.")
        return {**deepcopy(self.asked), "reasoning": self.reasoning, "answer": self.answer}

    @field_serializer("structured_response")
    def _as_plain_data(self, value: Any) -> Any:
        # A checkpointer restores the user's own classes only if they are registered with it.
        return to_jsonable_python(value, fallback=str)
