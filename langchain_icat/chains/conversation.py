"""A prompt that reads well both as messages and as one text."""

from collections.abc import Sequence
from typing import Self, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue

M = TypeVar("M", bound=BaseMessage)


def with_text(message: M, *, before: str = "", after: str = "") -> M:
    """Return a message with a paragraph before or after its own. Content blocks stay whole."""
    content = message.content
    if isinstance(content, str):
        content = "\n\n".join(filter(None, [before, content, after]))
    else:
        first = [{"type": "text", "text": f"{before}\n\n"}] if before else []
        last = [{"type": "text", "text": f"\n\n{after}"}] if after else []
        content = [*first, *content, *last]
    return message.model_copy(update={"content": content})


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
        turns = (("\n" if isinstance(m, AIMessage) else "\n\n") + m.text for m in self.messages)
        return "\n" * self.sample + "".join(turns).strip("\n") + "\n"

    def continued(self, reply: str, request: str) -> Self:
        """Return the conversation with the model's reply and the user's next request."""
        messages: Sequence[BaseMessage]
        if reply.strip():
            messages = [*self.messages, AIMessage(reply), HumanMessage(request)]
        else:
            # Providers refuse an empty turn, and some refuse two from the user in a row.
            messages = [*self.messages[:-1], with_text(self.messages[-1], after=request)]
        return self.model_copy(update={"messages": messages})
