"""Ask a model to work out a question whose answer it is never shown."""

from typing import Any, cast

from langchain_icat.chains.factory import create_icat_chain
from langchain_icat.chains.icat_chain import ICATChain
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.examples.record import read_example
from langchain_icat.journal.recorded_model import RecordedModel
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.cases import asked
from langchain_icat.scoring.leaks import Chosen, other_questions
from langchain_icat.selectors.any_selector import compared_keys, question_variables, scored_examples

# The same prompt would get the same reply from a cache, or at temperature 0. None of these says
# what was answered before: with two choices, that would give the answer away.
_APPROACHES = (
    "Write down each step before you answer, and check it before you go on.",
    "First list what is given and what is asked. Then work it out in small steps.",
    "Think of two ways to the answer, and write out the one that is safer.",
)


class Teacher:
    """A model in the default chain, or the user's own chain."""

    def __init__(self, teacher: Model, instruction: str) -> None:
        chain = teacher if isinstance(teacher, ICATChain) else create_icat_chain(teacher)
        self._chain = cast(ICATChain, chain)
        if self._chain.selector is None:
            raise ValueError(
                "The teacher's prompt selects its own examples, so they could show it an answer. "
                "Give create_icat_chain the selector itself."
            )
        self._selector = self._chain.selector
        self._instruction = instruction
        self.model: Model = self._chain.model

    def ask(self, question: EvaluationQuestion, retry: int, model: RecordedModel) -> ICATResult:
        """Return a reply. Each `retry` has the examples in another order."""
        examples = self._examples(question)
        turn = retry % len(examples) if examples else 0
        parts = {"model": model, "selector": Chosen([*examples[turn:], *examples[:turn]])}
        result: ICATResult = self._chain.model_copy(update=parts).invoke(asked(question))
        return result

    def instruction(self, retry: int) -> str:
        """Return what is added to the prompt's instruction, which differs for each `retry`."""
        approach = f"Attempt {retry + 1}. {_APPROACHES[(retry - 1) % len(_APPROACHES)]}"
        return "\n".join(filter(None, [self._instruction, approach if retry else ""]))

    def _examples(self, question: EvaluationQuestion) -> list[ScoredExample]:
        selector = self._selector
        variables = question_variables(selector, question.question, asked(question))
        found = scored_examples(selector, variables)
        keys = compared_keys(selector), getattr(selector, "output_keys", None) or ()
        flat = [ScoredExample(_flat(example, *keys), distance) for example, distance in found]
        return other_questions(flat, question.question)


def _flat(example: dict[str, Any], *keys: Any) -> dict[str, Any]:
    parts = vars(read_example(example, *keys)).copy()
    return {"question": parts.pop("input"), "answer": parts.pop("output"), **parts}
