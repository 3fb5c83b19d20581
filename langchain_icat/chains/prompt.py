"""Put the instruction, the examples and the question into one prompt."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompt_values import ChatPromptValue
from langchain_core.prompts import (
    BasePromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    MessagesPlaceholder,
)

from langchain_icat.examples.keys import QUESTION_KEYS
from langchain_icat.examples.layout import Example
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.values import as_text, choices_text
from langchain_icat.parsing.output_parser import FORMAT_INSTRUCTIONS
from langchain_icat.prompts.question import Block, Question, paragraphs
from langchain_icat.prompts.templates import without_html_escaping

M = TypeVar("M", bound=BaseMessage)
Template = BasePromptTemplate[Any]
# What the user says and what the model replies, in turn.
Exchanges = Sequence[tuple[str, str]]

# What a chat template adds around each message.
_TOKENS_A_MESSAGE = 5
# The instructions' words for the answer, and those for one that may take several lines.
_SHORT_ANSWER = "one line that holds only the short answer"
_WHOLE_ANSWER = "the whole answer in this form, and write nothing after it"


class Conversation(ChatPromptValue):
    """Messages for a chat model, and a text without role names for a completion model.

    Attributes:
        sample: Which of several samples this asks for. An LLM cache would give equal prompts
            the same reply, so each differs in a way that means nothing to the model.
    """

    sample: int = 0

    def to_messages(self) -> list[BaseMessage]:
        """Return the messages."""
        mark = {"response_metadata": {"icat_sample": self.sample}} if self.sample else {}
        return [self.messages[0].model_copy(update=mark), *self.messages[1:]]

    def to_string(self) -> str:
        """Return the turns one after another, ending where the reply begins."""
        turns = (("\n" if role == "ai" else "\n\n") + text for role, text in self.to_texts())
        return "\n" * self.sample + "".join(turns).strip("\n") + "\n"

    def to_texts(self) -> list[tuple[str, str]]:
        """Return each message's type and text, for a model that reads nothing else."""
        if kinds := {block["type"] for m in self.messages for block in m.content_blocks} - {"text"}:
            raise ValueError(
                f"The prompt has content of the types {sorted(kinds)}, and this model is given "
                "only text. Use a LangChain chat model that reads such content."
            )
        return [(message.type, str(message.text)) for message in self.messages]

    def continued(self, reply: str, request: str) -> Self:
        """Return the conversation with the model's reply and the user's next request."""
        messages = [*self.messages, AIMessage(reply), HumanMessage(request)]
        if not reply.strip():
            # Providers refuse an empty turn, and some refuse two from the user in a row.
            messages = [*self.messages[:-1], with_text(self.messages[-1], after=request)]
        return self.model_copy(update={"messages": messages})


def with_text(message: M, *, before: str = "", after: str = "") -> M:
    """Return a message with a paragraph before or after its own. Content blocks stay whole."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": paragraphs(before, message.content, after)})
    first = [{"type": "text", "text": f"{before}\n\n"}] if before else []
    last = [{"type": "text", "text": f"\n\n{after}"}] if after else []
    return message.model_copy(update={"content": [*first, *message.content, *last]})


def with_attachments(message: M, blocks: Sequence[Block]) -> M:
    """Return a message with images or files before its own content."""
    own = message.content
    content = [*blocks, *([{"type": "text", "text": own}] if isinstance(own, str) else own)]
    return message.model_copy(update={"content": content}) if blocks else message


class OwnPrompt:
    """The user's template.

    Attributes:
        variables: Every variable that it has.
        selects: Whether it is a few-shot template, which selects its own examples.
    """

    def __init__(self, template: Template) -> None:
        if not isinstance(template, BasePromptTemplate):
            raise TypeError(
                f"The prompt is a {type(template).__name__}, not a prompt template. Make one with "
                "ChatPromptTemplate.from_messages or PromptTemplate.from_template."
            )
        self._template: Template = without_html_escaping(template)
        self.variables = {*template.input_variables, *template.optional_variables}
        self.variables |= template.partial_variables.keys()
        parts = [template, *getattr(template, "messages", ())]
        few_shot = FewShotPromptTemplate | FewShotChatMessagePromptTemplate
        self.selects = any(isinstance(part, few_shot) for part in parts)
        self._placeholders = {p.variable_name for p in parts if isinstance(p, MessagesPlaceholder)}
        self._places_of_question(QUESTION_KEYS, self.variables)

    def messages(self, question: Question, shown: Exchanges, instruction: str) -> list[BaseMessage]:
        """Fill the template. The user's own values stay, and what has no place goes elsewhere."""
        given = {key: value for key, value in question.variables.items() if key in self.variables}
        # An optional placeholder's partial is an empty list. The question's own parts are refilled.
        partials = {k for k, value in self._template.partial_variables.items() if as_text(value)}
        parts = given.keys() & {"context", "choices", *question.keys}
        free = (self.variables - partials - given.keys()) | parts
        as_turns = "examples" in self._placeholders
        ours: dict[str, Any] = {
            "context": question.context,
            "choices": choices_text(question.choices),
            "examples": _as_messages(shown) if as_turns else "\n\n".join(map("\n".join, shown)),
            "format_instructions": instruction,
        }
        unplaced = ["" if key in free else ours[key] for key in ("context", "choices")]
        asked = render_question(question.text, *unplaced) if any(unplaced) else question.text
        ours |= dict.fromkeys(self._places_of_question(question.keys, free), asked)
        values = given | {key: value for key, value in ours.items() if key in free}
        if missing := sorted(set(self._template.input_variables) - values.keys()):
            raise ValueError(f"The prompt also needs {missing}. Pass a dict that has them.")
        messages = self._template.format_prompt(**values).to_messages()
        if "examples" not in free:
            start = next((n for n, m in enumerate(messages) if not isinstance(m, SystemMessage)), 0)
            messages[start:start] = _as_messages(shown)
        return messages

    def _places_of_question(self, preferred: Sequence[str], free: set[str]) -> list[str]:
        names = [
            key for key in (*preferred, *QUESTION_KEYS) if key in free and key in QUESTION_KEYS
        ]
        if not names:
            raise ValueError(
                f"None of the prompt's variables {sorted(self.variables)} is free for the "
                "question, so the model would never see it. Add {question}."
            )
        # A few-shot template may select by one name and show the question under another.
        return names if self.selects else names[:1]


@dataclass
class Prompter:
    """Builds ICAT's prompt, or fills the user's own.

    Attributes:
        instruction: The system message of ICAT's prompt.
        exchanges: Writes the examples as turns.
        answer_form: Tells the model the answer's type, if it has one.
    """

    instruction: str
    exchanges: Callable[[Sequence[Example]], Exchanges]
    own: OwnPrompt | None
    answer_form: str
    max_tokens: int | None
    count_tokens: Callable[[str], int]
    _has_shown_examples: bool = False

    def fitted(
        self, question: Question, examples: Sequence[Example], then: Exchanges = ()
    ) -> tuple[Conversation, int]:
        """Return the prompt with as many of the nearest examples as fit, and their number.

        Args:
            then: The model's turns since the question, each with what it was told next.
        """
        self._warn_if_bare(examples)
        for count in range(len(examples), -1, -1):
            prompt = self._prompt(question, examples[:count])
            for exchange in then:
                prompt = prompt.continued(*exchange)
            if self.fits(prompt):
                return prompt, count
        raise ValueError(
            f"Even without examples the prompt is past max_prompt_tokens={self.max_tokens}. "
            "Raise the limit or shorten the context."
        )

    def fits(self, prompt: Conversation) -> bool:
        """Return whether a prompt is within the limit."""
        sizes = (self.count_tokens(m.text) + _TOKENS_A_MESSAGE for m in prompt.messages)
        return self.max_tokens is None or sum(sizes) <= self.max_tokens

    def _prompt(self, question: Question, examples: Sequence[Example]) -> Conversation:
        """The examples are given nearest first, and shown nearest last."""
        shown = self.exchanges(examples[::-1])
        instruction = FORMAT_INSTRUCTIONS if self.own else self.instruction
        if self.answer_form or any("\n" in example.output for example in examples):
            instruction = instruction.replace(_SHORT_ANSWER, _WHOLE_ANSWER)
        if self.own:
            messages = self.own.messages(question, shown, instruction)
        else:
            asked = HumanMessage(question.rendered)
            messages = [SystemMessage(instruction), *_as_messages(shown), asked]
        if question.system or self.answer_form:
            # Some providers refuse a second system message.
            own = messages.pop(0) if isinstance(messages[0], SystemMessage) else SystemMessage("")
            messages.insert(0, with_text(own, before=question.system, after=self.answer_form))
        if asking := [n for n, message in enumerate(messages) if isinstance(message, HumanMessage)]:
            messages[asking[-1]] = with_attachments(messages[asking[-1]], question.attachments)
        elif question.attachments:
            messages.append(HumanMessage([*question.attachments]))
        return Conversation(messages=messages)

    def _warn_if_bare(self, examples: Sequence[Example]) -> None:
        if examples and not self._has_shown_examples:
            self._has_shown_examples = True
            asks_for_reasoning = not self.own or "format_instructions" in self.own.variables
            if asks_for_reasoning and not any(example.reasoning for example in examples):
                warnings.warn(
                    "The prompt asks for reasoning, but the selected examples show none, and a "
                    "model follows its examples. bootstrap_examples(examples, model) writes it for "
                    "them. If the task needs none, give the chain a prompt= of your own.",
                    stacklevel=1,
                )


def _as_messages(shown: Exchanges) -> list[BaseMessage]:
    return [m for asked, reply in shown for m in (HumanMessage(asked), AIMessage(reply))]
