"""Our selector and parser in LlamaIndex's own prompts."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from llama_index.core.types import BaseOutputParser

from langchain_icat.examples.rendering import render_example, render_examples
from langchain_icat.parsing.output_parser import FORMAT_INSTRUCTIONS, parse_reply
from langchain_icat.records import Decomposition
from langchain_icat.selectors.any_selector import (
    check_selector,
    question_variables,
    scored_examples,
)


def create_examples_mapping(
    selector: BaseExampleSelector,
    *,
    variable: str = "query_str",
    render: Callable[[Mapping[str, Any]], str] = render_example,
) -> Callable[..., str]:
    """Return a function for a prompt's `function_mappings`: the examples, with the nearest last.

    ```python
    PromptTemplate(
        "{examples}\\n\\n{context_str}\\n\\nQuestion: {query_str}",
        function_mappings={"examples": create_examples_mapping(selector)},
    )
    ```

    Args:
        selector: Any LangChain example selector.
        variable: The prompt's variable that holds the question.
        render: Writes one example.
    """
    check_selector(selector)

    # A closure, because LlamaIndex deep-copies a bound method together with its pool.
    def examples(**variables: Any) -> str:
        # LlamaIndex also formats a prompt just to measure it. It then blanks the template's own
        # variables, which under `template_var_mappings` do not include the question's.
        is_blanked = any(isinstance(value, str) and not value for value in variables.values())
        if variable not in variables and not is_blanked:
            raise ValueError(
                f"The prompt was given {list(variables)}, not {variable!r}. Name the question's "
                "variable with create_examples_mapping(selector, variable=...)."
            )
        question = str(variables.get(variable, ""))
        if not question.strip():
            return ""
        chosen = scored_examples(selector, question_variables(selector, question, variables))
        return render_examples([example for example, _ in chosen], render)

    return examples


class _ParsedReply(Decomposition):
    """`llm.predict`, and so every query engine, returns `str()` of what a parser gives."""

    def __str__(self) -> str:
        return self.answer


class ICATOutputParser(BaseOutputParser):
    """`DecompositionOutputParser` as a LlamaIndex output parser."""

    def parse(self, output: str) -> Decomposition:
        """Return the parts of a reply. One without an answer raises `OutputParserException`."""
        return _ParsedReply(**dict(parse_reply(output)))

    def format(self, query: str) -> str:
        """Return a prompt with the request for our reply format."""
        return f"{query}\n\n{FORMAT_INSTRUCTIONS}"
