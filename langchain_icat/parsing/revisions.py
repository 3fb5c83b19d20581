"""Follow a model's claims, doubts and corrections to the answer that it stands by."""

import re
from collections.abc import Sequence
from itertools import pairwise

from langchain_icat.examples.marked_answer import LEAD_IN
from langchain_icat.parsing.claims import Claim, Rank
from langchain_icat.parsing.sentences import CONCLUDING_WORD, is_value
from langchain_icat.parsing.write_ups import Stated, read_claim

# After an answer, a doubt lets a later answer replace it, and a retraction withdraws it.
_START = r"(?im)(?:^|(?<=[.!?] ))[*_( ]{0,4}+"
DOUBT = re.compile(
    rf"{_START}(?:but |oh,? |no,? )?"
    r"(?:wait|actually|oops|hmm+|hold on|sorry(?=,)|correct(?:ion|ed)|revised|on second thought)\b"
    r"|\blet(?: me|['’]s) (?:re-?check|double-check|reconsider|redo|start over|correct)\b"
    r"|\bI made an? (?:mistake|error)"
)
RETRACTION = re.compile(
    rf"{_START}(?:(?:but|however|oh|no|wait|actually|oops|hmm|sorry)[,.!—]? ?){{0,3}}"
    r"(?:(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    r"|I made an? (?:mistake|error)|let me (?:redo|start over|correct)|scratch that)\b"
    r"|\b(?:actually|wait),? it(?:['’]s| is| should be) (?-i:[-$]?[\dA-Z])"
)
# In a reply that was cut off, these show that the model had not finished with its answer.
HESITATION = re.compile(
    rf"{_START}(?:but|however|alternatively|or|no|maybe|is th\w++|I|let(?! me know))\b(?! hope)"
    r"|\?|n['’]t (?:seem|look|sound|be)"
)
# After a mere phrase, a further step shows that it gave a sub-answer.
_NEXT_STEP = re.compile(
    rf"{_START}(?:next|now),? (?:(?:we|I) (?:need to|must)|let['’]s|let me) "
    r"(?:find|determine|calculate|compute|identify|figure|work out|answer)\b"
    r"|^[#* ]{0,8}+(?-i:Step|Part) (?:(?P<first>1)|\d{1,3})\b(?!.{1,20}(?:check|verif))"
)
_DESCRIPTION = re.compile(r"(?!(?:yes|no|true|false|[a-e])\b)[a-z]\D{0,200}+$")
_NUMBER_WORD = re.compile(
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+(?:teen|ty))\b"
)
_CONCLUDING_LEAD = re.compile(rf"\b{CONCLUDING_WORD}\W*+$", re.IGNORECASE)


def choose_answer(lines: Sequence[str], claims: Sequence[Claim]) -> Stated | None:
    """Return the answer that the model stands by, if any.

    A final label stands until the model doubts it. A phrase gives way to a later one, because
    models also use phrases on the way to the answer.
    """
    chosen: Stated | None = None
    is_doubted = follows_bare_label = False
    for found, following in pairwise([*claims, Claim(Rank.ASIDE, len(lines))]):
        below = found.line + 1
        after = "\n".join([found.text, *lines[below : following.line]])
        if found.is_label and LEAD_IN.match("\n".join([found.text, *lines[below : below + 6]])):
            after = re.sub(r"\S.*", "", after, count=1)
        answer = read_claim(found, after)
        # In "Final answer: \boxed{5}", the box speaks for the label.
        claim = found._replace(rank=Rank.LABEL) if follows_bare_label else found
        follows_bare_label = claim.rank is Rank.LABEL and not any(map(str.isalnum, after))
        if answer:
            # An answer's own words are no second thoughts: a title may be "Wait Until Dark".
            answer, after = answer._replace(claim=claim), after.replace(answer.text, "", 1)
        if answer and (chosen is None or _replaces(answer, chosen, is_doubted=is_doubted)):
            chosen, is_doubted = answer, False
        elif (
            follows_bare_label
            and chosen
            and not (chosen.claim.rank > Rank.WEAK and chosen.is_direct)
        ):
            # The model was about to give its final answer, so an earlier phrase was not it.
            chosen = None
        after += f"\n{following.lead}"
        is_doubted |= bool(DOUBT.search(after))
        if chosen and _is_withdrawn(chosen, after, is_doubted=is_doubted):
            chosen = None
    return chosen


def _is_withdrawn(answer: Stated, after: str, *, is_doubted: bool) -> bool:
    if answer.claim.rank < Rank.LABEL and (step := _NEXT_STEP.search(after)) and not step["first"]:
        return True
    if not (retraction := RETRACTION.search(after)):
        return False
    # Further on, "That is wrong" is about something else, such as another option.
    return is_doubted or not any(map(str.isalnum, after[: retraction.start()]))


def _replaces(later: Stated, earlier: Stated, *, is_doubted: bool) -> bool:
    new, old = later.claim, earlier.claim
    if new.rank > old.rank or Rank.ASIDE in (new.rank, old.rank):
        return new.rank >= old.rank
    if _is_remark(later, earlier, is_doubted=is_doubted):
        return False
    if old.rank is Rank.LABEL and not is_doubted:
        # A label gives way only where it heads a sentence on the way to the answer.
        is_firm = earlier.is_direct and (is_value(earlier.text) or "\n" in earlier.text)
        return not (is_firm and new.line > old.line) and is_value(later.text)
    is_restated = later.text.partition(" ")[0] == earlier.text
    return is_doubted or new.rank is old.rank or (new.concludes and not is_restated)


def _is_remark(later: Stated, earlier: Stated, *, is_doubted: bool) -> bool:
    """Return whether `later` describes the answer before it, as "the answer is positive" does."""
    if not _DESCRIPTION.match(later.text) or _DESCRIPTION.match(earlier.text):
        return False
    is_revision = is_doubted or _CONCLUDING_LEAD.search(later.claim.lead)
    is_alike = _NUMBER_WORD.match(later.text) or not any(map(str.isdigit, earlier.text[:20]))
    return is_value(earlier.text) and not (is_revision and is_alike)
