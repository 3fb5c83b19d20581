"""Choose the final answer among a reply's mentions of one."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from langchain_icat.parsing.markers import DOUBT, NEXT_STEP, RETRACTION, Rank, Role, find_label
from langchain_icat.parsing.mentions import Mention, Stance
from langchain_icat.parsing.passages import read_passage
from langchain_icat.parsing.sentences import is_value

_DESCRIPTION = re.compile(r"(?!(?:yes|no|true|false|[a-e])\b)[a-z]\D{0,200}+$")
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
        after = after.replace(answer.text, "0", 1) if answer else after
        is_phrase = chosen is not None and chosen.mention.rank < Rank.LABEL
        if RETRACTION.search(after) or (is_phrase and NEXT_STEP.search(after)):
            chosen = None
        is_doubted |= bool(DOUBT.search(after))
    return chosen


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
    if _DESCRIPTION.match(later.text) and not _DESCRIPTION.match(earlier.text):
        # "The answer is positive" is a remark on the answer before it.
        return not is_value(earlier.text)
    if is_doubted:
        return True
    if old.rank >= Rank.LABEL:
        return not _is_firm(earlier, new) and is_value(later.text)
    if new.rank < old.rank:
        is_restated = later.text.partition(" ")[0] == earlier.text
        return new.stance is not Stance.PASSING and not is_restated
    return True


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
