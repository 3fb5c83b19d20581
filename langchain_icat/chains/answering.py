"""Get a final answer out of a model: one request, and a follow-up if the reply has none."""

from dataclasses import dataclass

from langchain_core.messages import AIMessage

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.effects import Ask, Plan
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.streaming import ReplyStream
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.parsing.whole_reply import parse_reply, read_reply
from langchain_icat.records import ICATResult, ScoredExample

FINAL_LINE_REQUEST = (
    "Now give the final answer to the question, as one line in this form:\n"
    "[Final Answer]: the answer"
)


@dataclass(frozen=True)
class Recovery:
    """What to do about a reply that ends without a final answer."""

    follow_up: bool
    sub_answer_fallback: bool


def answer_at_once(
    prompt: Conversation, examples: list[ScoredExample], recovery: Recovery
) -> Plan[ICATResult]:
    """Have the model decompose and answer in one reply."""
    stream = ReplyStream()
    pieces: list[str] = []

    def watch(piece: str) -> ICATResult | None:
        pieces.append(piece)
        if (partial := stream.feed(piece)) is None:
            return None
        return ICATResult(**dict(partial), text="".join(pieces), examples=examples)

    reply = yield Ask(prompt, watch)
    result = yield from conclude(prompt, reply, recovery)
    return result.model_copy(update={"examples": examples})


def conclude(
    prompt: Conversation, reply: AIMessage, recovery: Recovery, sub_answer: str | None = None
) -> Plan[ICATResult]:
    """Return the result in a reply, recovering a missing answer as far as allowed.

    A reply that was cut off or refused raises: asked to conclude, the model would only guess.
    """
    text = str(reply.text)
    try:
        return ICATResult(**dict(parse_reply(reply)), text=text)
    except MissingAnswerError as error:
        missing = error
    result = ICATResult(**dict(read_reply(text)), text=text, used_follow_up=recovery.follow_up)
    if recovery.follow_up:
        second = yield Ask(prompt.continued(visible_text(text), FINAL_LINE_REQUEST))
        both = "\n".join(part for part in (text, str(second.text)) if part.strip())
        result = result.model_copy(update={"text": both})
        try:
            final = parse_reply(second)
        except MissingAnswerError:
            missing = MissingAnswerError(
                f"{str(missing).splitlines()[0]} A follow-up request gave no final answer either.",
                llm_output=both,
            )
        else:
            has_reasoning = result.steps or result.rationale
            return result.model_copy(
                update={"answer": final.answer} if has_reasoning else dict(final)
            )
    sub_answer = sub_answer or next((s.answer for s in reversed(result.steps) if s.answer), None)
    if recovery.sub_answer_fallback and sub_answer:
        return result.model_copy(update={"answer": sub_answer, "used_sub_answer": True})
    raise missing
