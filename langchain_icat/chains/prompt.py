"""Put the instruction, the examples and the question into one prompt."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
from langchain_icat.examples.rendering import example_turns, render_question
from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.examples.values import as_text, choices_text
from langchain_icat.prompts.question import Block, Question, paragraphs
from langchain_icat.prompts.templates import without_html_escaping

M = TypeVar("M", bound=BaseMessage)
Template = BasePromptTemplate[Any]
# What the user says and what the model replies, in turn.
Exchanges = list[tuple[str, str]]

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


class Conversation(ChatPromptValue):
    """Messages for a chat model, and a text without role names for a completion model.

    Attributes:
        sample: Which of several samples this asks for. An LLM cache would give equal prompts
            the same reply, so each differs in a way that means nothing to the model.
    """

    sample: int = 0

    def to_messages(self) -> list[BaseMessage]:
        """Return the messages."""
        first, *rest = self.messages
        if self.sample:
            first = first.model_copy(update={"response_metadata": {"icat_sample": self.sample}})
        return [first, *rest]

    def to_string(self) -> str:
        """Return the turns one after another, ending where the reply begins."""
        turns = (("\n" if role == "ai" else "\n\n") + text for role, text in self.to_texts())
        return "\n" * self.sample + "".join(turns).strip("\n") + "\n"

    def to_texts(self) -> list[tuple[str, str]]:
        """Return each message's type and text, for a model that reads nothing else."""
        kinds = {block["type"] for m in self.messages for block in m.content_blocks} - {"text"}
        if kinds:
            raise ValueError(
                f"The prompt has content of the types {sorted(kinds)}, and this model is given "
                "only text. Use a LangChain chat model that reads such content."
            )
        return [(message.type, str(message.text)) for message in self.messages]

    def continued(self, reply: str, request: str) -> Self:
        """Return the conversation with the model's reply and the user's next request."""
        messages: Sequence[BaseMessage]
        if reply.strip():
            messages = [*self.messages, AIMessage(reply), HumanMessage(request)]
        else:
            # Providers refuse an empty turn, and some refuse two from the user in a row.
            messages = [*self.messages[:-1], with_text(self.messages[-1], after=request)]
        return self.model_copy(update={"messages": messages})


def with_text(message: M, *, before: str = "", after: str = "") -> M:
    """Return a message with a paragraph before or after its own. Content blocks stay whole."""
    content = message.content
    if isinstance(content, str):
        content = paragraphs(before, content, after)
    else:
        first = [{"type": "text", "text": f"{before}\n\n"}] if before else []
        last = [{"type": "text", "text": f"\n\n{after}"}] if after else []
        content = [*first, *content, *last]
    return message.model_copy(update={"content": content})


def with_attachments(messages: list[BaseMessage], blocks: Sequence[Block]) -> list[BaseMessage]:
    """Return the messages with images or files at the start of the user's last."""
    asking = [n for n, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if not (blocks and asking):
        return [*messages, HumanMessage([*blocks])] if blocks else messages
    before, (asked, *after) = messages[: asking[-1]], messages[asking[-1] :]
    own = (
        [{"type": "text", "text": asked.text}] if isinstance(asked.content, str) else asked.content
    )
    return [*before, asked.model_copy(update={"content": [*blocks, *own]}), *after]


def worked_exchanges(examples: Sequence[Example]) -> Exchanges:
    """Return each example as one question and its whole reply."""
    return [example_turns(example) for example in examples]


class OwnPrompt:
    """The user's template.

    Attributes:
        variables: Every variable that it has.
        selects: Whether it is a few-shot template, which selects its own examples.
    """

    def __init__(self, template: Template) -> None:
        if not isinstance(template, BasePromptTemplate):
            raise TypeError(
                f"prompt={template!r:.60} is not a prompt template. Make one with "
                "ChatPromptTemplate.from_messages or PromptTemplate.from_template."
            )
        self._template: Template = without_html_escaping(template)
        self.variables = {*template.input_variables, *template.optional_variables}
        self.variables |= template.partial_variables.keys()
        if self.variables.isdisjoint(QUESTION_KEYS):
            raise ValueError(
                f"The prompt has the variables {template.input_variables}, so the model "
                "would never see the question. Add {question}."
            )
        parts = [template, *getattr(template, "messages", ())]
        few_shot = FewShotPromptTemplate | FewShotChatMessagePromptTemplate
        self.selects = any(isinstance(part, few_shot) for part in parts)
        self._placeholders = {p.variable_name for p in parts if isinstance(p, MessagesPlaceholder)}

    def messages(self, question: Question, shown: Exchanges, instruction: str) -> list[BaseMessage]:
        """Fill the template. The user's own values stay, and what has no place goes elsewhere."""
        given = {key: value for key, value in question.variables.items() if key in self.variables}
        free = self._free_variables(question, given)
        as_turns = "examples" in self._placeholders
        ours: dict[str, Any] = {
            "context": question.context,
            "choices": choices_text(question.choices),
            "examples": _as_messages(shown) if as_turns else "\n\n".join(map("\n".join, shown)),
            "format_instructions": instruction,
        }
        unplaced = ["" if key in free else ours[key] for key in ("context", "choices")]
        asked = render_question(question.text, *unplaced) if any(unplaced) else question.text
        ours |= dict.fromkeys(self._question_variables(question, free), asked)
        values = given | {key: value for key, value in ours.items() if key in free}
        if missing := sorted(set(self._template.input_variables) - values.keys()):
            raise ValueError(f"The prompt also needs {missing}. Pass a dict that has them.")
        messages = self._template.format_prompt(**values).to_messages()
        if "examples" not in free:
            start = next((n for n, m in enumerate(messages) if not isinstance(m, SystemMessage)), 0)
            messages[start:start] = _as_messages(shown)
        return messages

    def _free_variables(self, question: Question, given: dict[str, Any]) -> set[str]:
        """Return the variables that the chain can fill without losing a value of the user's."""
        # An optional placeholder comes with an empty list.
        partials = {k for k, value in self._template.partial_variables.items() if as_text(value)}
        # These are parts of the question, and so are filled with what was given.
        parts = given.keys() & {"context", "choices", *question.keys}
        return (self.variables - partials - given.keys()) | parts

    def _question_variables(self, question: Question, free: set[str]) -> list[str]:
        names = [key for key in (*question.keys, *QUESTION_KEYS) if key in free]
        names = [key for key in names if key in QUESTION_KEYS]
        if not names:
            raise ValueError(
                f"The prompt's {sorted(self.variables.intersection(QUESTION_KEYS))} already has "
                "another value, so the model would never see the question. Add {question}."
            )
        # A few-shot template may select by one name and show the question under another.
        return names if self.selects else names[:1]


@dataclass(frozen=True)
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
    _first_selection: dict[str, object] = field(default_factory=dict, repr=False, compare=False)

    def build(self, question: Question, examples: Sequence[Example]) -> Conversation:
        """Return the prompt for examples that are given nearest first and shown nearest last."""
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
        return Conversation(messages=with_attachments(messages, question.attachments))

    def fitted(self, question: Question, examples: Sequence[Example]) -> tuple[Conversation, int]:
        """Return the prompt with as many of the nearest examples as fit, and their number."""
        self._warn_if_bare(examples)
        for count in range(len(examples), -1, -1):
            if self.fits(prompt := self.build(question, examples[:count])):
                return prompt, count
        raise ValueError(
            f"Even without examples the prompt has about {self._size(prompt):,} tokens, past "
            f"max_prompt_tokens={self.max_tokens}. Raise the limit or shorten the context."
        )

    def fits(self, prompt: Conversation) -> bool:
        """Return whether a prompt is within the limit."""
        return self.max_tokens is None or self._size(prompt) <= self.max_tokens

    def _size(self, prompt: Conversation) -> int:
        return sum(self.count_tokens(m.text) + _TOKENS_A_MESSAGE for m in prompt.messages)

    def _warn_if_bare(self, examples: Sequence[Example]) -> None:
        # Of several threads, only one finds its own selection there.
        if examples and self._first_selection.setdefault("examples", examples) is examples:
            asks_for_reasoning = not self.own or "format_instructions" in self.own.variables
            if asks_for_reasoning and not any(example.reasoning for example in examples):
                warnings.warn(_BARE_EXAMPLES, stacklevel=1)


def _as_messages(shown: Exchanges) -> list[BaseMessage]:
    return [m for asked, reply in shown for m in (HumanMessage(asked), AIMessage(reply))]
