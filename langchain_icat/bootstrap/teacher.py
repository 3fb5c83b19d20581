"""Ask a model to work out a question whose answer it is never shown."""

from typing import Any

from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.factory import create_icat_chain
from langchain_icat.chains.icat_chain import ICATChain
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.examples.record import read_example
from langchain_icat.journal.recorded_model import RecordedModel
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.flat_examples import asked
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
        self._chain: Any = teacher if isinstance(teacher, ICATChain) else create_icat_chain(teacher)
        if self._chain.selector is None:
            raise ValueError(
                "The teacher's prompt selects its own examples, so they could show it an answer. "
                "Give create_icat_chain the selector itself."
            )
        self._instruction = instruction
        self.model: Model = self._chain.model

    def ask(self, question: EvaluationQuestion, retry: int, model: RecordedModel) -> ICATResult:
        """Return a reply. Each `retry` has other words, and its examples in another order."""
        approach = f"Attempt {retry + 1}. {_APPROACHES[(retry - 1) % len(_APPROACHES)]}"
        added = "\n".join(filter(None, [self._instruction, approach if retry else ""]))
        examples = self._examples(question)
        turn = retry % len(examples) if examples else 0
        parts = {
            "model": RunnableLambda(lambda prompt: _instructed(prompt, added)) | model,
            "selector": Chosen([*examples[turn:], *examples[:turn]]),
        }
        result: ICATResult = self._chain.model_copy(update=parts).invoke(asked(question))
        return result

    def _examples(self, question: EvaluationQuestion) -> list[ScoredExample]:
        selector = self._chain.selector
        variables = question_variables(selector, question.question, asked(question))
        found = scored_examples(selector, variables)
        keys = compared_keys(selector), getattr(selector, "output_keys", None) or ()
        flat = [ScoredExample(_flat(example, *keys), distance) for example, distance in found]
        return other_questions(flat, question.question)


def _flat(example: dict[str, Any], *keys: Any) -> dict[str, Any]:
    parts = vars(read_example(example, *keys)).copy()
    return {"question": parts.pop("input"), "answer": parts.pop("output"), **parts}


def _instructed(prompt: Conversation, instruction: str) -> Conversation:
    if not instruction:
        return prompt
    messages = list(prompt.messages)
    own = [messages.pop(0).text] if isinstance(messages[0], SystemMessage) else []
    system = SystemMessage("\n\n".join([*own, instruction]))
    return prompt.model_copy(update={"messages": [system, *messages]})
