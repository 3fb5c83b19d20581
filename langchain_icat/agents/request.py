"""Lay examples out in an agent's request, and keep them there whatever middleware comes next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage

from langchain_icat.chains.prompt import with_text

# The texts of examples, by the id of the message that they go before. `None` is the system prompt.
Placed = dict[str | None, list[str]]

_HEADING = (
    "Here are worked examples of questions like the user's. Follow their way of working. They are "
    "not part of the conversation, and you need not copy their layout."
)
_LATER_HEADING = "More worked examples, which are not part of the conversation:"
_LATER_ENDING = "The user's message:"


@dataclass(init=False, kw_only=True)
class RequestWithExamples(ModelRequest[Any]):
    """A request that shows examples, and puts them back if its prompt or messages are replaced.

    Attributes:
        placed: The examples of each `ICATMiddleware` so far.
        to_save: What each of them keeps in the agent's state, by its number.
    """

    placed: Sequence[Placed]
    to_save: dict[str, Any]

    def __init__(self, *, placed: Sequence[Placed], to_save: dict[str, Any], **fields: Any) -> None:
        # `override` comes through here too.
        super().__init__(**fields)
        vars(self).update(placed=placed, to_save=to_save, messages=[*self.messages])
        for number, examples in enumerate(placed, start=1):
            self._show(examples, f" (Set {number})\n\n" if number > 1 else "\n\n")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Some versions of LangChain assign the fields in `__init__`, before there are examples.
        if hasattr(self, "placed"):
            vars(self).update(vars(self.override()))

    def _show(self, examples: Placed, label: str) -> None:
        """Show each example once. One whose message is gone goes too, unless that is the last."""
        positions = {m.id: n for n, m in enumerate(self.messages) if getattr(m, "id", None)}
        shown: set[str] = set()
        for message_id, texts in examples.items():
            heading = (_LATER_HEADING if shown else _HEADING) + label
            if not (new := [text for text in texts if text not in shown]):
                continue
            if message_id in positions:
                self._add_to_message(positions[message_id], heading, new)
            elif message_id in (None, next(reversed(examples))):
                self._add_to_system_prompt(heading, new)
            else:
                continue
            shown.update(new)

    def _add_to_message(self, position: int, heading: str, texts: list[str]) -> None:
        message = self.messages[position]
        if heading not in message.text:
            ending = [] if _LATER_ENDING in message.text else [_LATER_ENDING]
            self.messages[position] = with_text(
                message, before=heading + "\n\n".join(texts + ending)
            )

    def _add_to_system_prompt(self, heading: str, texts: list[str]) -> None:
        prompts = [
            m for m in (self.system_message, *self.messages[:1]) if isinstance(m, SystemMessage)
        ]
        if any(heading in prompt.text for prompt in prompts):
            return
        prompt = with_text([*prompts, SystemMessage("")][0], after=heading + "\n\n".join(texts))
        if prompts and self.system_message is None:
            # Some providers refuse a second system message.
            self.messages[0] = prompt
        else:
            vars(self).update(system_message=prompt)
