"""Choose the final answer among a reply's mentions of one."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from langchain_icat.parsing.marked_answer import read_passage
from langchain_icat.parsing.markers import DOUBT, NEXT_STEP, RETRACTION, Rank, Role, find_label
from langchain_icat.parsing.mentions import Mention, Stance
from langchain_icat.parsing.sentences import CONCLUDING_WORD, is_value

_DESCRIPTION = re.compile(r"(?!(?:yes|no|true|false|[a-e])\b)[a-z]\D{0,200}+$")
_NUMBER_WORD = re.compile(
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|[a-z]{3,5}(?:teen|ty))\b"
)
_CONCLUDING_LEAD = re.compile(rf"\b{CONCLUDING_WORD}\W*+$", re.IGNORECASE)
_HEADING = re.compile(
    r"\d++[.)] |step \d|(?:summary|conclusion|solution|explanation|result)s?$|.*:", re.IGNORECASE
)


class FinalAnswer(NamedTuple):
    """The fields of a `Passage`, after the marker that introduces it."""

    mention: Mention
    text: str
    last_line: int
    is_direct: bool

    @property
    def is_announced(self) -> bool:
        """Whether the model gave it as final, rather than on the way to another answer."""
        return self.mention.rank > Rank.WEAK and self.is_direct


def choose_answer(lines: Sequence[str], mentions: Sequence[Mention]) -> FinalAnswer | None:
    """Return the answer that the model stands by, if any.

    A final label stands until the model doubts it. A phrase gives way to a later one, because
    models also use phrases on the way to the answer.
    """
    chosen, is_doubted = None, False
    for mention, answer, after in _readings(lines, mentions):
        if answer and (chosen is None or _replaces(answer, chosen, is_doubted=is_doubted)):
            chosen, is_doubted = answer, False
        elif mention.stance is Stance.LABEL and mention.rank >= Rank.LABEL and not after.strip():
            # The model was about to give its final answer, so an earlier phrase was not it.
            chosen = chosen if chosen and chosen.is_announced else None
        # An answer's own words are no second thoughts: a title may be "Wait Until Dark".
        after = after.replace(answer.text, "", 1) if answer else after
        is_doubted |= bool(DOUBT.search(after))
        if chosen and _is_withdrawn(chosen, after, is_doubted=is_doubted):
            chosen = None
    return chosen


def _is_withdrawn(answer: FinalAnswer, after: str, *, is_doubted: bool) -> bool:
    if answer.mention.rank < Rank.LABEL and NEXT_STEP.search(after):
        return True
    retraction = RETRACTION.search(after)
    if retraction is None:
        return False
    # Further on, "That is wrong" is about something else, such as another option.
    return is_doubted or not any(map(str.isalnum, after[: retraction.start()]))


def _readings(
    lines: Sequence[str], mentions: Sequence[Mention]
) -> Iterator[tuple[Mention, FinalAnswer | None, str]]:
    """Yield each mention, its answer, and the text from there to the next mention."""
    mentions = _with_hashes_settled(lines, mentions)
    label_rank = None
    end = Mention(Rank.WEAK, Stance.PASSING, len(lines))
    for mention, following in pairwise([*mentions, end]):
        below = range(mention.line + 1, following.line)
        passage = read_passage(mention, lines, below)
        after = "\n".join([mention.text, *lines[below.start : below.stop]])
        if label_rank:
            mention = mention._replace(rank=max(label_rank, mention.rank))
        # In "Final answer: \boxed{5}", the box speaks for the label.
        is_bare = mention.rank >= Rank.LABEL and not any(map(str.isalnum, after))
        label_rank = mention.rank if is_bare else None
        after += f"\n{following.lead}"
        yield mention, passage and FinalAnswer(mention, *passage), after


def _replaces(later: FinalAnswer, earlier: FinalAnswer, *, is_doubted: bool) -> bool:
    new, old = later.mention, earlier.mention
    if new.stance is Stance.ASIDE and new.rank < Rank.LABEL:
        return old.stance is Stance.ASIDE or (new.rank is Rank.STRONG and not earlier.is_direct)
    if new.rank > old.rank or old.stance is Stance.ASIDE:
        return True
    if _is_remark(later, earlier, is_doubted=is_doubted):
        return False
    if is_doubted:
        return True
    if old.rank >= Rank.LABEL:
        return not _is_firm(earlier, new) and is_value(later.text)
    if new.rank < old.rank:
        is_restated = later.text.partition(" ")[0] == earlier.text
        return new.stance is not Stance.PASSING and not is_restated
    return True


def _is_remark(later: FinalAnswer, earlier: FinalAnswer, *, is_doubted: bool) -> bool:
    """Return whether `later` describes the answer before it, as "the answer is positive" does."""
    if not _DESCRIPTION.match(later.text) or _DESCRIPTION.match(earlier.text):
        return False
    is_revision = is_doubted or _CONCLUDING_LEAD.search(later.mention.lead)
    is_alike = _NUMBER_WORD.match(later.text) or not any(map(str.isdigit, earlier.text[:20]))
    return is_value(earlier.text) and not (is_revision and is_alike)


def _is_firm(labelled: FinalAnswer, later: Mention) -> bool:
    """Return whether a final label gives the answer itself, not a sentence on the way to it."""
    if not labelled.is_direct or labelled.text.endswith("?"):
        return False
    if labelled.mention.rank is Rank.OWN:
        return True
    return is_value(labelled.text) and later.line > labelled.mention.line


def _with_hashes_settled(lines: Sequence[str], mentions: Sequence[Mention]) -> list[Mention]:
    """Tell GSM8K's `####` from a Markdown heading.

    Before a number it must end the reply or be the only heading, and before words both.
    """
    last = next((index for index in reversed(range(len(lines))) if lines[index].strip()), None)
    if last is None or sum(line.lstrip().startswith("##") for line in lines) != 1:
        return [m for m in mentions if m.stance is not Stance.HASHES or m.line == last]
    label = find_label(lines[last])
    is_unclaimed = not mentions or mentions[-1].line < last
    if is_unclaimed and label and label.role is Role.HASHES and not _HEADING.match(label.text):
        return [*mentions, Mention(Rank.WEAK, Stance.HASHES, last, label.text)]
    return list(mentions)
