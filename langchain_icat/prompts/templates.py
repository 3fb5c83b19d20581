"""Prompt templates under which the text of an example stays text."""

import re
from typing import Any, Self

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableConfig
from pydantic import model_validator

from langchain_icat.examples.rendering import example_turns
from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.prompts.question import Question, paragraphs, read_question
from langchain_icat.selectors.any_selector import (
    check_selector,
    question_variables,
    read_examples,
    scored_examples,
    within_callers_filter,
)

INSTRUCTION = f"Answer the question, reasoning as the worked examples do.\n{FORMAT_INSTRUCTIONS}"
# The start of {{name}}, as against {{{name}}}, {{#section}} and mustache's other tags.
_ESCAPING_TAG = re.compile(r"(?<!\{)\{\{(?![{&#^/!>=])")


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


def without_html_escaping(part: Any) -> Any:
    """Return a copy of any template in which mustache does not write `<` as `&lt;`."""
    if isinstance(part, list):
        return [without_html_escaping(each) for each in part]
    fields = vars(part)
    inner = fields.keys() & {"messages", "prompt", "example_prompt"}
    update = {name: without_html_escaping(fields[name]) for name in inner}
    if fields.get("template_format") == "mustache" and "template" in fields:
        update["template"] = _with_raw_tags(fields["template"])
    return part.model_copy(update=update) if update else part


def _with_raw_tags(template: Any) -> Any:
    """The template of a content block is a dict of texts."""
    if isinstance(template, dict):
        return {key: _with_raw_tags(value) for key, value in template.items()}
    return _ESCAPING_TAG.sub("{{&", template) if isinstance(template, str) else template


def create_few_shot_prompt(selector: BaseExampleSelector) -> FewShotPromptTemplate:
    """Return a text prompt: the instruction, the examples with the nearest last, the question.

    It takes `question`, and optionally `context` and `choices`. Any other variable is shown with
    the context. Read the reply with `DecompositionOutputParser`.
    """
    return _QuestionPromptTemplate(
        example_selector=_RenderedExamples(check_selector(selector)),
        example_prompt=ExamplePromptTemplate.from_template("{text}"),
        input_variables=["question"],
        input_types={"context": Any, "choices": list[Any] | dict[str, Any] | str | None},
        prefix=INSTRUCTION,
        suffix="{posed_question}\n",
    )


class _RenderedExamples(BaseExampleSelector):
    """Gives each example as one text, because a template cannot have optional keys."""

    def __init__(self, selector: BaseExampleSelector) -> None:
        self.selector = selector

    def __repr__(self) -> str:
        return repr(self.selector)

    def add_example(self, example: dict[str, str]) -> Any:
        return self.selector.add_example(example)

    def select_examples(self, input_variables: dict[str, str]) -> list[dict[str, Any]]:
        variables = question_variables(self.selector, input_variables["question"], input_variables)
        nearest = [example for example, _ in scored_examples(self.selector, variables)]
        shown = reversed(read_examples(self.selector, nearest))
        return [{"text": "\n".join(example_turns(example))} for example in shown]


class _QuestionPromptTemplate(FewShotPromptTemplate):
    """Writes the context and choices only where there are any, which a suffix cannot."""

    example_selector: _RenderedExamples

    @model_validator(mode="after")
    def _name_the_users_variables(self) -> Self:
        self.input_variables = [] if "question" in self.partial_variables else ["question"]
        self.optional_variables = ["context", "choices"]
        return self

    def invoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return super().invoke(input, within_callers_filter(config), **kwargs)

    async def ainvoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> PromptValue:
        return await super().ainvoke(input, within_callers_filter(config), **kwargs)

    def _merge_partial_and_user_variables(self, **kwargs: Any) -> dict[str, Any]:
        variables = super()._merge_partial_and_user_variables(**kwargs)
        question = read_question(variables, self.example_selector.selector)
        return {**variables, "question": question.text, "posed_question": _as_text(question)}


def _as_text(question: Question) -> str:
    if question.attachments:
        raise ValueError(
            "The question has an image or a file, which a text prompt cannot hold. "
            "Use create_icat_chain with a chat model."
        )
    return paragraphs(question.system, question.rendered)
