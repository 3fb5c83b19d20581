"""Prompt templates under which the text of an example stays text."""

import re
from typing import Any, Self

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import run_in_executor
from pydantic import BaseModel

from langchain_icat.examples.rendering import example_turns
from langchain_icat.parsing.output_parser import FORMAT_INSTRUCTIONS
from langchain_icat.prompts.question import Question, paragraphs, read_question
from langchain_icat.records import ScoredExample
from langchain_icat.selectors.any_selector import (
    ascored_examples,
    check_selector,
    read_examples,
    scored_examples,
    within_callers_filter,
)

INSTRUCTION = f"Answer the question, reasoning as the worked examples do.\n{FORMAT_INSTRUCTIONS}"
# The start of {{name}}, as against {{{name}}}, {{#section}} and mustache's other tags.
_ESCAPING_TAG = re.compile(r"(?<!\{)\{\{(?![{&#^/!>=])")
_TEMPLATE_FIELDS = ("template", "messages", "prompt", "example_prompt")


class ExamplePromptTemplate(PromptTemplate):
    """An `example_prompt` for `FewShotPromptTemplate` under which braces stay text.

    That class formats its examples twice, so `\\frac{3}{4}` or JSON in one would raise, and
    `{question}` would be replaced. This template escapes its output for the second pass. Give
    both the same `template_format`.

    ```python
    FewShotPromptTemplate(
        example_selector=selector,
        example_prompt=ExamplePromptTemplate.from_template("Q: {input}\\nSQL: {query}"),
        suffix="Q: {input}\\nSQL:",
    )
    ```
    """

    def format(self, **kwargs: Any) -> str:
        """Return the example as a template that prints it."""
        text = PromptTemplate.format(without_html_escaping(self), **kwargs)
        if self.template_format == "jinja2":
            return re.sub(r"[{\r]", lambda found: "{{ " + repr(found[0]) + " }}", text)
        return text.replace("{", "{{").replace("}", "}}")

    def __add__(self, other: Any) -> Self:
        return type(self)(**dict(super().__add__(other)))

    def __radd__(self, other: Any) -> Self:
        if isinstance(other, str):
            other = self.from_template(other, template_format=self.template_format)
        return type(self)(**dict(PromptTemplate.__add__(other, self)))

    @classmethod
    def lc_id(cls) -> list[str]:
        """Name this class, so that a saved prompt is not read back as a plain one."""
        return ["langchain_icat", "prompts", "ExamplePromptTemplate"]


def without_html_escaping(part: Any, is_mustache: bool = False) -> Any:
    """Return a copy of any template in which mustache does not write `<` as `&lt;`."""
    if isinstance(part, list):
        return [without_html_escaping(each, is_mustache) for each in part]
    if isinstance(part, dict):
        return {key: without_html_escaping(each, is_mustache) for key, each in part.items()}
    if not isinstance(part, BaseModel):
        return _ESCAPING_TAG.sub("{{&", part) if is_mustache and isinstance(part, str) else part
    inner = {name: value for name, value in part if name in _TEMPLATE_FIELDS}
    is_mustache = getattr(part, "template_format", None) == "mustache"
    return part.model_copy(update=without_html_escaping(inner, is_mustache))


def create_few_shot_prompt(selector: BaseExampleSelector) -> FewShotPromptTemplate:
    """Return a text prompt: the instruction, the examples with the nearest last, the question.

    It takes `question`, and optionally `context` and `choices`. Any other variable is shown with
    the context. Read the reply with `DecompositionOutputParser`.
    """
    return _ChainPrompt(
        example_selector=check_selector(selector),
        example_prompt=ExamplePromptTemplate.from_template("{question}"),
        input_variables=["question"],
        optional_variables=["context", "choices"],
        input_types={"context": Any, "choices": list[Any] | dict[str, Any] | str | None},
        prefix=INSTRUCTION,
        suffix="{question}",
    )


class _ChainPrompt(FewShotPromptTemplate):
    """Writes its own text, since a template cannot leave out the parts that an example lacks."""

    example_selector: BaseExampleSelector

    def format(self, **kwargs: Any) -> str:
        selector, question = self.example_selector, self._question(kwargs)
        return self._text(question, scored_examples(selector, question.for_selector(selector)))

    async def aformat(self, **kwargs: Any) -> str:
        selector = self.example_selector
        question = await run_in_executor(None, self._question, kwargs)
        nearest = await ascored_examples(selector, question.for_selector(selector))
        return await run_in_executor(None, self._text, question, nearest)

    def _question(self, given: dict[str, Any]) -> Question:
        variables = self._merge_partial_and_user_variables(**given)
        question = read_question(variables, self.example_selector)
        if question.attachments:
            raise ValueError(
                "The question has an image or a file, which a text prompt cannot hold. "
                "Use create_icat_chain with a chat model."
            )
        return question

    def _text(self, question: Question, nearest: list[ScoredExample]) -> str:
        examples = read_examples(self.example_selector, [row for row, _ in nearest])
        shown = ("\n".join(example_turns(example)) for example in reversed(examples))
        return paragraphs(self.prefix, *shown, question.system, question.rendered) + "\n"

    def invoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return super().invoke(input, within_callers_filter(config), **kwargs)

    async def ainvoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return await super().ainvoke(input, within_callers_filter(config), **kwargs)
