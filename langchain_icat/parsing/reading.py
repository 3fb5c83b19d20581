"""Read a whole reply, leniently or strictly."""

import re
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_icat.parsing.drafts import Drafts
from langchain_icat.parsing.endings import Ending, EndingKind, find_ending
from langchain_icat.parsing.errors import (
    MAX_REPLY_CHARACTERS,
    MissingAnswerError,
    RefusalError,
    TruncatedReplyError,
    oversized_reply_error,
)
from langchain_icat.parsing.final_answer import FinalAnswer, choose_answer
from langchain_icat.parsing.json_reply import JsonReply, read_json_reply
from langchain_icat.parsing.markers import Rank, Role
from langchain_icat.parsing.mentions import Mention, Stance
from langchain_icat.parsing.outline import Outline
from langchain_icat.parsing.passages import read_passage
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import Decomposition

_ESCAPED_NEWLINE = re.compile(r"\\n(?![a-z])")
_SENTENCE_END = re.compile(r"[.!?](?=\s)")
_PROSE_REFUSAL = re.compile(
    r"\s*+(?:(?:I['’]m |I am )?sorry,? (?:but )?)?I(?: can['’]?t| cannot| won['’]t|['’]m unable to"
    r"| am unable to) (?:help|assist|comply|fulfill?)\b",
    re.IGNORECASE,
)
_CUT_OFF = {
    EndingKind.TOKEN_LIMIT: (
        "The reply was cut off at the token limit (finish reason {reason!r}) before its final line "
        "was complete. Raise the model's limit: max_tokens, or max_output_tokens for Gemini, "
        "num_predict for Ollama, max_new_tokens for Hugging Face."
    ),
    EndingKind.CONTEXT_WINDOW: (
        "The reply was cut off at the end of the context window (finish reason {reason!r}) before "
        "its final line was complete. Use fewer examples or a shorter context."
    ),
    EndingKind.UNKNOWN: (
        "The reply may have been cut off: it ended for the reason {reason!r}, which is not known "
        "to be a normal end, before its final line was complete. Try again, and look the reason "
        "up in the provider's documentation."
    ),
}


class Reading(NamedTuple):
    """A reply's parts, and whether its answer would stand had the model gone on writing."""

    result: Decomposition
    is_settled: bool


def read_reply(text: str) -> Decomposition:
    """Return the parts of a reply, with an empty `answer` if it states none.

    Raises:
        OutputParserException: If the reply is longer than a million characters.
    """
    return _read(text).result


def parse_reply(reply: str | BaseMessage) -> Decomposition:
    """Return the parts of a reply that states a final answer.

    Pass the message rather than its text: only its metadata shows a cut or a refusal.

    Raises:
        RefusalError: If the model declined or the provider blocked the reply.
        TruncatedReplyError: If the reply was cut off before its final line was complete.
        MissingAnswerError: If the model finished without a final answer.
        OutputParserException: If the reply is longer than a million characters.
    """
    if isinstance(reply, str):
        text, ending = reply, Ending(EndingKind.NORMAL, "")
    else:
        text, ending = str(reply.text), find_ending(reply)
    if ending.kind is EndingKind.REFUSAL:
        raise _refusal_error(ending.reason, text)
    result, is_settled = _read(text)
    if ending.kind is not EndingKind.NORMAL and not is_settled:
        raise TruncatedReplyError(
            _CUT_OFF[ending.kind].format(reason=ending.reason), llm_output=text
        )
    if result.answer:
        return result
    visible = visible_text(text)
    if _PROSE_REFUSAL.match(visible):
        raise _refusal_error(visible.strip(), text)
    raise MissingAnswerError(_describe_missing_answer(text, visible), llm_output=text)


def read_outline(outline: Outline) -> Reading:
    """Return the parts of the reply that `outline` has been fed."""
    end = outline.suspected_run_on or len(outline.lines)
    lines = outline.lines[:end]
    mentions = [mention for mention in outline.mentions if mention.line < end]
    from_json = read_json_reply("\n".join(lines))
    if from_json and not _is_inside_steps(from_json, outline):
        mentions = [m for m in mentions if m.line not in from_json.lines or m.rank is Rank.OWN]
        if not _overrules(choose_answer(lines, mentions), from_json):
            return Reading(from_json.result, is_settled=bool(from_json.result.answer))
    answer = choose_answer(lines, mentions)
    result = Decomposition(
        steps=outline.drafts.steps(),
        rationale=_rationale(outline, answer),
        answer=answer.text if answer else "" if mentions else _echoed_answer(outline.drafts),
    )
    has_run_on = outline.has_run_on or outline.suspected_run_on is not None
    return Reading(result, answer is not None and (has_run_on or _is_complete(answer, lines)))


def _is_inside_steps(from_json: JsonReply, outline: Outline) -> bool:
    drafts = outline.drafts
    return bool(drafts.all) and drafts.all[0].line <= from_json.lines.start and not drafts.is_echo


def _echoed_answer(drafts: Drafts) -> str:
    """Return the answer of a lone `Question:` and `Answer:` pair, which is no sub-question."""
    label = drafts.all[0].answer_label if drafts.is_echo else None
    if label is None or label.role is not Role.ANSWER:
        return ""
    lines = ["", *drafts.all[0].answer]
    passage = read_passage(Mention(Rank.WEAK, Stance.LABEL, 0), lines, range(1, len(lines)))
    return passage.answer if passage else ""


def _overrules(answer: FinalAnswer | None, from_json: JsonReply) -> bool:
    """Return whether an answer in the prose around a JSON object is the one that counts."""
    if answer is None:
        return False
    mention = answer.mention
    if mention.line < from_json.lines.start <= answer.last_line:
        return False
    concludes = mention.line >= from_json.lines.stop and mention.stance is Stance.CONCLUSION
    return concludes or mention.rank >= Rank.LABEL or not from_json.result.answer


def _read(text: str) -> Reading:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise oversized_reply_error(text)
    text = visible_text(text)
    if "\n" not in text.strip() and not text.lstrip().startswith(("{", "[", "`")):
        # Models shown escaped examples write their own line breaks that way.
        text = _ESCAPED_NEWLINE.sub("\n", text)
    outline = Outline()
    for line in text.split("\n"):
        outline.add_line(line)
    return read_outline(outline)


def _is_complete(answer: FinalAnswer, lines: list[str]) -> bool:
    if "</answer>" in lines[answer.last_line]:
        return True
    following = lines[answer.last_line + 1 :]
    # A phrase with more reasoning after it may have been on the way to another answer.
    return bool(following) and (answer.is_announced or not any(map(str.strip, following)))


def _rationale(outline: Outline, answer: FinalAnswer | None) -> str:
    """Return the prose before the sentence that gives the answer."""
    end = answer.mention.line if answer else len(outline.lines)
    lines = [line for index, line in outline.prose.items() if index < end]
    if answer and end in outline.prose:
        lead = next((mention.lead for mention in outline.mentions if mention.line == end), "")
        lines.append(lead[: max((m.end() for m in _SENTENCE_END.finditer(lead)), default=0)])
    return "\n".join(lines).strip().removesuffix("\n---").rstrip()


def _refusal_error(reason: str, text: str) -> RefusalError:
    return RefusalError(
        f"The model refused or the provider blocked the reply ({reason[:200]!r}). "
        "Rephrase the question or use another model.",
        llm_output=text,
    )


def _describe_missing_answer(text: str, visible: str) -> str:
    if not text.strip():
        return "The reply is empty. Try again, or check the model's stop sequences and token limit."
    if not visible.strip():
        return (
            "The reply holds only thoughts and no final answer. "
            "Raise the model's token limit so that it can finish thinking."
        )
    return (
        "The reply states no final answer. Ask the model to end with a line "
        f"'[Final Answer]: ...', or use a stronger model. It ended: {visible.strip()[-200:]!r}"
    )
