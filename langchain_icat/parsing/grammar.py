"""Read a reply by the strict rules of our own format if it has `[Final Answer]:`, else loosely."""

import re
from typing import NamedTuple

from langchain_icat.examples.marked_answer import (
    FENCE,
    FINAL_MARKER,
    NEXT_PROBLEM,
    PROSE,
    is_closed,
    is_worded,
    read_marked_answer,
)
from langchain_icat.examples.reply_format import may_run_on
from langchain_icat.examples.special_tokens import END_OF_TURN
from langchain_icat.parsing.claims import Claim, Rank, find_claims
from langchain_icat.parsing.json_reply import JsonReply, read_json_reply
from langchain_icat.parsing.labels import Role
from langchain_icat.parsing.outline import CALLED_FINAL, Outline
from langchain_icat.parsing.revisions import DOUBT, HESITATION, RETRACTION, choose_answer
from langchain_icat.parsing.write_ups import Stated
from langchain_icat.records import Decomposition

_FENCED_REASONING = re.compile(rf"\[Rationale\]:(?=\n```++\n){FENCE}")
_RUN_ON = re.compile(rf"{NEXT_PROBLEM.pattern}|{END_OF_TURN}|\[Question 1\]:")
_HASHES_AND_WORDS = re.compile(
    r"(?i)#### (?!\d++[.)] |step \d|(?:summary|conclusion|solution|explanation|result)s?$)([^:]++)"
)


class Reading(NamedTuple):
    """What a reply says."""

    reasoning: Decomposition = Decomposition()
    answer: str | None = None
    is_settled: bool = False  # whether the answer would stand had the model gone on writing
    is_unclear: bool = False  # whether there is none because its end cannot be told


def read_visible(text: str) -> Reading:
    """Return the parts of a reply that holds no thoughts."""
    quoted = _FENCED_REASONING.match(text)
    if quoted and (marker := FINAL_MARKER.match(text, quoted.end() + 1)):
        return _read_marked(text, marker, Decomposition(rationale=quoted["fenced"].strip()))
    if not (marker := FINAL_MARKER.search(text)):
        return _read_loose(Outline(text))
    before = text[: marker.start()]
    if may_run_on(before):
        outline = Outline(before.replace("[Final Answer]:\n", ""))
        if outline.has_run_on:
            return _read_loose(outline)
    return _read_marked(text, marker, Outline(before, may_run_on=False).reasoning())


def read_partial(outline: Outline) -> Decomposition:
    """Return the steps and the rationale so far, without the cost of choosing an answer."""
    if from_json := _json_reply(outline):
        return from_json.result.model_copy(update={"answer": ""})
    return outline.reasoning(outline.claims[0].line if outline.claims else None)


def _read_marked(text: str, marker: re.Match[str], reasoning: Decomposition) -> Reading:
    """Return the answer after `marker`, or the one that the model corrects it to."""
    while True:
        answer, end, is_fenced = read_marked_answer(text, marker.end())
        later = FINAL_MARKER.search(text, end)
        remarks, *run_on = _RUN_ON.split(text[end : later.start() if later else None], maxsplit=1)
        doubt = DOUBT.search(remarks) or RETRACTION.search(remarks)
        if not (doubt and later) or run_on:
            break
        marker = later
    if doubt:
        correction = _read_loose(Outline(remarks[doubt.start() :]))
        if correction.answer or RETRACTION.search(remarks):
            return correction._replace(reasoning=reasoning)
    if answer and not is_fenced and later and not run_on and "\n" in answer and PROSE.match(answer):
        # Working, or another problem, stands between two markers.
        answer = None
    elif answer and not is_fenced and is_worded(answer):
        answer = _read_loose(Outline(f"Final answer: {answer}")).answer
    if not (answer or is_fenced):
        return Reading(reasoning, is_unclear=answer != "")
    has_ended = is_fenced or later or run_on or any(map(str.isalpha, remarks))
    # Below the marker, a number may be the first item of a list.
    is_inline = not text[marker.end() : end].lstrip(" ").startswith("\n")
    is_whole = has_ended or ("\n" in remarks and is_closed(answer or "") and is_inline)
    return Reading(reasoning, answer, bool(is_whole) and not (doubt or HESITATION.search(remarks)))


def _read_loose(outline: Outline) -> Reading:
    claims = _final_claims(outline)
    if from_json := _json_reply(outline):
        claims = [c for c in claims if c.line not in from_json.lines[int(c.is_label) :]]
    answer = choose_answer(outline.lines, claims)
    if from_json and not (answer and _overrules(answer, from_json)):
        result = from_json.result
        return Reading(result, result.answer or None, is_settled=bool(result.answer))
    if answer is None:
        return Reading(outline.reasoning())
    return Reading(outline.reasoning(answer.claim.line), answer.text, _is_settled(answer, outline))


def _final_claims(outline: Outline) -> list[Claim]:
    """Settle what only the whole reply shows: GSM8K's `####` or a heading, an answer or a step."""
    lines = "\n".join(outline.lines).rstrip().split("\n")
    headings = {index for index, line in enumerate(lines) if line.lstrip().startswith("####")}
    if sum(line.lstrip().startswith("##") for line in lines) > 1:
        headings -= {len(lines) - 1, *(c.line for c in outline.claims if c.is_label)}
        return [c for c in outline.claims if c.line not in headings or c.lead.strip()]
    if not outline.claims and (hashes := _HASHES_AND_WORDS.fullmatch(lines[-1])):
        return [Claim(Rank.WEAK, len(lines) - 1, hashes[1])]
    label = outline.drafts[0].answer_label if outline.is_echo else None
    if not outline.claims and label and label.role is Role.ANSWER:
        return find_claims(label.text, outline.drafts[0].answer_line, Rank.WEAK)
    return outline.claims


def _json_reply(outline: Outline) -> JsonReply | None:
    """Return the reply's JSON object, unless it is part of a step."""
    found = read_json_reply("\n".join(outline.lines))
    is_in_step = found and outline.drafts and outline.drafts[0].line <= found.lines.start
    return None if is_in_step and not outline.is_echo else found


def _overrules(answer: Stated, from_json: JsonReply) -> bool:
    """Return whether an answer in the prose around a JSON object is the one that counts."""
    value, claim = from_json.result.answer, answer.claim
    is_around = claim.line <= from_json.lines.start <= claim.line + answer.depth
    is_restated = re.sub("[$,]", "", value) in re.sub("[$,]", "", answer.text).split()
    if value and (is_around or is_restated):
        return False
    concludes = claim.line >= from_json.lines.stop and claim.concludes and not claim.is_label
    return concludes or claim.rank is Rank.LABEL or not value


def _is_settled(answer: Stated, outline: Outline) -> bool:
    line, *following = outline.lines[answer.claim.line + answer.depth :]
    below = "\n".join(following).strip()
    after = f"{line.partition(answer.text)[2].lstrip('$. ')}\n{below}"
    if not outline.claims or DOUBT.search(after) or HESITATION.search(after):
        return False
    if outline.has_run_on or "</answer>" in line or line.strip() == "```":
        return True
    if not (answer.is_direct and following):
        return False
    if not below:
        # Any other answer may go on in the next line, and a model that doubts may do so again.
        is_whole = is_closed(answer.text) or line.endswith(".")
        return is_whole and not DOUBT.search("\n".join(outline.lines))
    # A phrase with more reasoning after it may have been on the way to another answer.
    return below[0].isalpha() and bool(answer.claim.rank is Rank.LABEL or CALLED_FINAL.search(line))
