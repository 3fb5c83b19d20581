"""A prompt that reads well both as messages and as one text."""

from collections.abc import Sequence
from typing import Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue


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
            *earlier, last = self.messages
            content = last.content
            added = f"{content}\n\n{request}" if isinstance(content, str) else [*content, request]
            messages = [*earlier, last.model_copy(update={"content": added})]
        return self.model_copy(update={"messages": messages})
