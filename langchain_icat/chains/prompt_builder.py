"""Put the instruction, the examples and the question into one prompt."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import (
    BasePromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    MessagesPlaceholder,
)

from langchain_icat.chains.conversation import Conversation, with_text
from langchain_icat.chains.hop_dialogue import HOP_INSTRUCTION, hop_turns
from langchain_icat.chains.inputs import Question, read_question
from langchain_icat.examples.fields import QUESTION_KEYS
from langchain_icat.examples.record import Example, read_example
from langchain_icat.examples.rendering import example_turns, render_question
from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.examples.values import choices_text
from langchain_icat.prompts import INSTRUCTION
from langchain_icat.records import ScoredExample

# What a chat template adds around each message.
_TOKENS_A_MESSAGE = 5
# The instructions' words for the answer, and those for one that may take several lines.
_SHORT_ANSWER = "one line that holds only the short answer"
_WHOLE_ANSWER = "the whole answer in this form, and write nothing after it"
_BARE_EXAMPLES = (
    "The prompt asks for reasoning, but the selected examples show none, and a model follows its "
    "examples. bootstrap_examples(examples, model) writes reasoning for them. If the task needs "
    "none, give the chain a prompt= of your own."
)
Template = BasePromptTemplate[Any]


@dataclass(frozen=True)
class Prompter:
    """Builds ICAT's prompt, or fills the user's own template.

    Attributes:
        answer_form: Tells the model the answer's type, if it has one.
    """

    is_grounded: bool
    template: Template | None
    max_tokens: int | None
    count_tokens: Callable[[str], int]
    input_keys: Sequence[str] = ()
    output_keys: Sequence[str] = ()
    answer_form: str = ""
    _first_selection: dict[str, object] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.template is None:
            return
        if not isinstance(self.template, BasePromptTemplate):
            raise TypeError(
                f"prompt={self.template!r:.60} is not a prompt template. Make one with "
                "ChatPromptTemplate.from_messages or PromptTemplate.from_template."
            )
        if not _variables(self.template) & set(QUESTION_KEYS):
            raise ValueError(
                f"The prompt has the variables {self.template.input_variables}, so the model "
                "would never see the question. Add {question}."
            )

    def read(self, given: object) -> Question:
        """Return the question in the chain's input."""
        placed = _variables(self.template) if self.template else set()
        return read_question(given, self.input_keys, placed)

    def build(
        self, question: Question, examples: Sequence[ScoredExample]
    ) -> tuple[Conversation, list[ScoredExample]]:
        """Return the prompt, and the examples in it: as many of the nearest as fit."""
        records = [read_example(each, self.input_keys, self.output_keys) for each, _ in examples]
        self._warn_if_bare(records)
        for count in range(len(examples), -1, -1):
            shown = records[:count][::-1]
            conversation = Conversation(messages=self._messages(question, shown))
            if self.fits(conversation):
                return conversation, list(examples[:count])
        raise ValueError(
            f"Even without examples the prompt has about {self._size(conversation):,} tokens, past "
            f"max_prompt_tokens={self.max_tokens}. Raise the limit or shorten the context."
        )

    def fits(self, conversation: Conversation) -> bool:
        """Return whether a prompt is within the limit."""
        return self.max_tokens is None or self._size(conversation) <= self.max_tokens

    def _warn_if_bare(self, records: Sequence[Example]) -> None:
        # Of several threads, only one finds its own selection there.
        if not records or self._first_selection.setdefault("records", records) is not records:
            return
        asks_for_reasoning = self.template is None or "format_instructions" in _variables(
            self.template
        )
        if asks_for_reasoning and not any(record.reasoning for record in records):
            warnings.warn(_BARE_EXAMPLES, stacklevel=1)

    def _size(self, conversation: Conversation) -> int:
        return sum(self.count_tokens(m.text) + _TOKENS_A_MESSAGE for m in conversation.messages)

    def _messages(self, question: Question, shown: Sequence[Example]) -> list[BaseMessage]:
        turns = hop_turns(shown) if self.is_grounded else [*map(example_turns, shown)]
        own_prompt = HOP_INSTRUCTION if self.is_grounded else INSTRUCTION
        instruction = own_prompt if self.template is None else FORMAT_INSTRUCTIONS
        if self.answer_form or any("\n" in example.output for example in shown):
            instruction = instruction.replace(_SHORT_ANSWER, _WHOLE_ANSWER)
        if self.template is None:
            asked = HumanMessage(question.rendered)
            messages = [SystemMessage(instruction), *_as_messages(turns), asked]
        else:
            messages = _from_template(self.template, question, turns, instruction)
        if question.system or self.answer_form:
            # Some providers refuse a second system message.
            own = messages.pop(0) if isinstance(messages[0], SystemMessage) else SystemMessage("")
            messages.insert(0, with_text(own, before=question.system, after=self.answer_form))
        if question.attachments:
            text = {"type": "text", "text": str(messages[-1].text)}
            messages[-1] = HumanMessage([*question.attachments, text])
        return messages


def has_own_examples(template: Template | None) -> bool:
    """Return whether the user's prompt selects its examples itself."""
    parts = [template, *getattr(template, "messages", ())]
    few_shot = FewShotPromptTemplate | FewShotChatMessagePromptTemplate
    return any(isinstance(part, few_shot) for part in parts)


def _from_template(
    template: Template, question: Question, turns: Sequence[tuple[str, str]], instructions: str
) -> list[BaseMessage]:
    names = _variables(template)
    # What the template has no place for goes with the question, so that it is not lost.
    context = "" if "context" in names else question.context
    choices = "" if "choices" in names else choices_text(question.choices)
    asked = (
        render_question(question.text, context, choices) if context or choices else question.text
    )
    as_turns = any(
        isinstance(part, MessagesPlaceholder) and part.variable_name == "examples"
        for part in getattr(template, "messages", ())
    )
    ours = {
        **dict.fromkeys(QUESTION_KEYS, asked),
        "context": question.context,
        "choices": choices_text(question.choices),
        "examples": _as_messages(turns) if as_turns else "\n\n".join(map("\n".join, turns)),
        "format_instructions": instructions,
    }
    given = {name: value for name, value in question.variables.items() if name in names}
    for name in names & ours.keys():
        is_default = name == "format_instructions" or not ours[name]
        if not (is_default and (name in given or name in template.partial_variables)):
            given[name] = ours[name]
    if missing := sorted(set(template.input_variables) - given.keys()):
        raise ValueError(f"The prompt also needs {missing}. Pass a dict with those and 'question'.")
    messages = template.format_prompt(**given).to_messages()
    if "examples" not in names:
        start = next((i for i, m in enumerate(messages) if not isinstance(m, SystemMessage)), 0)
        messages[start:start] = _as_messages(turns)
    return messages


def _variables(template: Template) -> set[str]:
    return {*template.input_variables, *template.optional_variables, *template.partial_variables}


def _as_messages(turns: Sequence[tuple[str, str]]) -> list[BaseMessage]:
    return [m for asked, reply in turns for m in (HumanMessage(asked), AIMessage(reply))]
