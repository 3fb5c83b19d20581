"""Prompt templates that leave the braces in examples alone."""

import re
from typing import Any, Self

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableConfig
from pydantic import model_validator

from langchain_icat.examples.record import read_example
from langchain_icat.examples.rendering import example_turns, render_question
from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.examples.values import as_text, choices_text
from langchain_icat.selectors.any_selector import (
    answer_keys,
    check_selector,
    compared_keys,
    question_variables,
    scored_examples,
    within_callers_filter,
)

INSTRUCTION = f"Answer the question, reasoning as the worked examples do.\n{FORMAT_INSTRUCTIONS}"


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
        text = super().format(**kwargs)
        if self.template_format == "jinja2":
            return re.sub(r"[{\r]", lambda found: "{{ " + repr(found[0]) + " }}", text)
        return text.replace("{", "{{").replace("}", "}}")

    @classmethod
    def lc_id(cls) -> list[str]:
        """Name this class, so that a saved prompt is not read back as a plain one."""
        return ["langchain_icat", "prompts", "ExamplePromptTemplate"]


def create_few_shot_prompt(selector: BaseExampleSelector) -> FewShotPromptTemplate:
    """Return a text prompt: the instruction, the examples with the nearest last, the question.

    It takes `question`, and optionally `context` and `choices`. Read the reply with
    `DecompositionOutputParser`.
    """
    return _QuestionPromptTemplate(
        example_selector=_RenderedExamples(check_selector(selector)),
        example_prompt=ExamplePromptTemplate.from_template("{text}"),
        input_variables=["question"],
        prefix=INSTRUCTION,
        suffix="{posed_question}\n",
    )


class _QuestionPromptTemplate(FewShotPromptTemplate):
    """Writes the context and choices only where there are any, which a suffix cannot."""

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
        posed = render_question(
            as_text(variables["question"]),
            as_text(variables.get("context")),
            choices_text(variables.get("choices")),
        )
        return {**variables, "posed_question": posed}


class _RenderedExamples(BaseExampleSelector):
    """Gives each example as one text, because a template cannot have optional keys."""

    def __init__(self, selector: BaseExampleSelector) -> None:
        self._selector = selector

    def __repr__(self) -> str:
        return repr(self._selector)

    def add_example(self, example: dict[str, str]) -> Any:
        return self._selector.add_example(example)

    def select_examples(self, input_variables: dict[str, str]) -> list[dict[str, Any]]:
        variables = question_variables(self._selector, input_variables["question"], input_variables)
        chosen = scored_examples(self._selector, variables)
        keys = compared_keys(self._selector), answer_keys(self._selector)
        shown = (read_example(each, *keys) for each, _ in reversed(chosen))
        return [{"text": "\n".join(example_turns(each))} for each in shown]
