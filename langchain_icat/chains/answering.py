"""Get a final answer out of a model: one request, and a follow-up if it gives none of use."""

from dataclasses import dataclass

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.effects import Ask, Plan
from langchain_icat.chains.expectation import Expectation, WrongTypeError
from langchain_icat.examples.marked_answer import FINAL_MARKER
from langchain_icat.examples.reply_format import render_reasoning, without_final_answer
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.streaming import ReplyStream
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.parsing.whole_reply import parse_reply, read_reply
from langchain_icat.records import Decomposition, ICATResult, ScoredExample

FINAL_LINE_REQUEST = (
    "Now give the final answer to the question in this form, and write nothing after it:\n"
    "[Final Answer]: the answer"
)
_NO_CHOICE = "That answer is none of the choices."


@dataclass(frozen=True)
class Recovery:
    """What to do about a reply that ends without a final answer."""

    follow_up: bool
    sub_answer_fallback: bool


def answer_at_once(
    prompt: Conversation, examples: list[ScoredExample], recovery: Recovery, expected: Expectation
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
    result = yield from conclude(prompt, reply, recovery, expected)
    return result.model_copy(update={"examples": examples})


def conclude(
    prompt: Conversation,
    reply: AIMessage,
    recovery: Recovery,
    expected: Expectation,
    sub_answer: str | None = None,
) -> Plan[ICATResult]:
    """Return the result in a reply, recovering a missing or unfit answer as far as allowed.

    A reply that was cut off or refused raises: asked to conclude, the model would only guess.
    """
    result, error = _attempt(reply, expected)
    if recovery.follow_up and (error or expected.misses_the_choices(result)):
        result, error = yield from _follow_up(prompt, result, error, expected)
    if error is None:
        return result
    sub_answer = sub_answer or next((s.answer for s in reversed(result.steps) if s.answer), None)
    if recovery.sub_answer_fallback and sub_answer and isinstance(error, MissingAnswerError):
        update = {"answer": sub_answer, "used_sub_answer": True}
        return expected.checked(result.model_copy(update=update))
    raise error


# What a reply holds, and why its answer cannot be used if it cannot.
_Attempt = tuple[ICATResult, OutputParserException | None]


def _attempt(reply: AIMessage, expected: Expectation) -> _Attempt:
    text = str(reply.text)
    try:
        return expected.checked(_result(parse_reply(reply), text)), None
    except (MissingAnswerError, WrongTypeError) as error:
        # The type knows better than the parser, which takes [1] for 1 and wants a marker.
        result, visible = _result(read_reply(text), text), visible_text(text)
        marker = FINAL_MARKER.search(visible)
        if value := expected.bare_answer(visible[marker.end() if marker else 0 :]):
            result = result if marker else ICATResult(text=text)
            return expected.checked(result.model_copy(update={"answer": value})), None
        return result, error


def _follow_up(
    prompt: Conversation,
    first: ICATResult,
    error: OutputParserException | None,
    expected: Expectation,
) -> Plan[_Attempt]:
    reason = _NO_CHOICE if error is None else _first_line(error)
    lead = "" if isinstance(error, MissingAnswerError) else reason
    request = "\n".join(filter(None, [lead, FINAL_LINE_REQUEST, expected.reminder]))
    reply = yield Ask(prompt.continued(visible_text(first.text), request))
    both = "\n".join(part for part in (first.text, str(reply.text)) if part.strip())
    result = first.model_copy(update={"text": both, "used_follow_up": True})
    try:
        second, failure = _attempt(reply, expected)
    except OutputParserException:
        if error:
            raise
        return result, None
    if failure is None:
        kept = ("steps", "rationale", "reasoning") if first.steps or first.rationale else ()
        update = {name: getattr(result, name) for name in ("text", "used_follow_up", *kept)}
        return second.model_copy(update=update), None
    if error is None:
        # An answer outside the choices is still the model's answer.
        return result, None
    if isinstance(failure, WrongTypeError):
        error, reason = failure, _first_line(failure)
    ending = (
        "A follow-up request gave no final answer either."
        if isinstance(error, MissingAnswerError)
        else "A follow-up did not mend it. Show the form in the examples, or use a stronger model."
    )
    return result, type(error)(f"{reason} {ending}", llm_output=both)


def _result(parts: Decomposition, text: str) -> ICATResult:
    visible = visible_text(text)
    reasoning = without_final_answer(visible)
    if reasoning == visible:
        # The reply is in a layout of its own, such as JSON.
        reasoning = render_reasoning(parts.steps, parts.rationale)
    return ICATResult(**dict(parts), text=text, reasoning=reasoning)


def _first_line(error: Exception) -> str:
    return str(error).splitlines()[0]
