"""Put the parts of a result together from the outline of a reply."""

import re
from typing import NamedTuple

from langchain_icat.parsing.drafts import Drafts
from langchain_icat.parsing.final_answer import FinalAnswer, choose_answer
from langchain_icat.parsing.json_reply import JsonReply, read_json_reply
from langchain_icat.parsing.marked_answer import LIST_MARK, read_passage
from langchain_icat.parsing.markers import Rank, Role
from langchain_icat.parsing.mentions import Mention, Stance
from langchain_icat.parsing.outline import Outline
from langchain_icat.records import Decomposition

_NUMBER_DECORATION = re.compile("[$,]")
_SENTENCE_END = re.compile(r"[.!?](?=\s)")


class Reading(NamedTuple):
    """A reply's parts, and whether its answer would stand had the model gone on writing."""

    result: Decomposition
    is_settled: bool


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
        rationale=_rationale(outline, answer.mention.line if answer else end),
        answer=answer.text if answer else "" if mentions else _echoed_answer(outline.drafts),
    )
    has_run_on = outline.has_run_on or outline.suspected_run_on is not None
    return Reading(result, answer is not None and (has_run_on or _is_complete(answer, lines)))


def read_partial(outline: Outline) -> Decomposition:
    """Return the steps and the rationale so far, without the cost of choosing an answer."""
    end = outline.suspected_run_on or len(outline.lines)
    from_json = read_json_reply("\n".join(outline.lines[:end]))
    if from_json and not _is_inside_steps(from_json, outline):
        return from_json.result.model_copy(update={"answer": ""})
    end = min(end, outline.mentions[0].line) if outline.mentions else end
    return Decomposition(steps=outline.drafts.steps(), rationale=_rationale(outline, end))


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
    if mention.rank is not Rank.OWN and _restates(answer.text, from_json.result.answer):
        return False
    concludes = mention.line >= from_json.lines.stop and mention.stance is Stance.CONCLUSION
    return concludes or mention.rank >= Rank.LABEL or not from_json.result.answer


def _restates(prose: str, value: str) -> bool:
    words = _NUMBER_DECORATION.sub("", prose).split()
    return _NUMBER_DECORATION.sub("", value) in words


def _is_complete(answer: FinalAnswer, lines: list[str]) -> bool:
    line, following = lines[answer.last_line], lines[answer.last_line + 1 :]
    if "</answer>" in line:
        return True
    is_list = answer.last_line > answer.mention.line and LIST_MARK.match(line)
    # A list is complete only once a whole line follows that is no item of it.
    if not answer.is_direct or len(following) < (2 if is_list else 1):
        return False
    is_called_final = answer.mention.rank >= Rank.LABEL or "final answer" in line.lower()
    # A phrase with more reasoning after it may have been on the way to another answer.
    is_hashes = answer.mention.stance is Stance.HASHES
    return is_called_final or is_hashes or not any(map(str.strip, following))


def _rationale(outline: Outline, end: int) -> str:
    """Return the prose before the first marker's sentence on the line with the index `end`."""
    lines = [line for index, line in outline.prose.items() if index < end]
    if end in outline.prose:
        lead = next((mention.lead for mention in outline.mentions if mention.line == end), "")
        lines.append(lead[: max((m.end() for m in _SENTENCE_END.finditer(lead)), default=0)])
    return "\n".join(lines).strip().removesuffix("\n---").rstrip()
