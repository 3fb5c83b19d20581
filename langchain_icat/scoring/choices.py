"""Tell which option an answer picks: one of a question's choices, or yes or no."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.scoring.normalisation import answer_key, same_answer
from langchain_icat.scoring.numeric import is_numeric, numeric_match
from langchain_icat.scoring.shared_words import covers

_LEAD = r"(?i:(?:the )?(?:correct )?(?:option|choice|answer)(?: is|:)? )"
_LETTER = re.compile(
    rf"{_LEAD}*[(\[]?([A-Za-z])(?:[)\]:,]|\.(?!\w)|$| [-–—] | (?=\(|is (?:the )?correct))"
)
_LETTER_LAST = re.compile(r"(?:[(\[]|(?i:option|choice) )([A-Z])[)\]]?\.?$")
_SECOND_LETTER = re.compile(r"(?:^|\b(?:or|and)|[,/]) *[(\[]?[A-Z](?:[)\],]|\.?$| (?:or|and)\b)")
_NOT_BOTH = r"(?!\W*+(?:or|and)?\W*+(?:yes|no|true|false)\b)"
_YES = re.compile(rf"\W*+(?:yes|true)\b{_NOT_BOTH}", re.I)
# "No, it is not" says no. "No idea" and "No. 5" do not.
_NO = re.compile(
    rf"\W*+(?:no|false){_NOT_BOTH}(?!\. ?\d)"
    r"(?:[\s*\"']*+(?:[.,;:!(–—]|- |$)"
    r"| (?:it|he|she|they|we|you|there|the|that|this|both|neither|because|since|as)\b)",
    re.I,
)
_DENIALS = ("not", "no", "non", "never", "isn't", "nicht", "kein", "pas", "不", "不是", "非")
_CONCLUSION = re.compile(r"(?:[,:;.]|\b(?:so|answer is|therefore|thus)) (yes|no)\W{0,5}$", re.I)


def yes_or_no(answer: str) -> bool | None:
    """Return what an answer opens or ends with, if that is a plain yes or no."""
    if _YES.match(answer) or _NO.match(answer):
        return _YES.match(answer) is not None
    conclusion = _CONCLUSION.search(answer)
    if conclusion and not re.match(r"\W*+(?:yes|no)\b", answer, re.I):
        return conclusion[1].lower() == "yes"
    return None


def picked_letter(answer: str) -> str | None:
    """Return the letter that labels an answer, as in `(b) 22 cm`, unless it gives several."""
    answer = answer.strip()
    if opening := _LETTER.match(answer):
        return None if _SECOND_LETTER.search(answer[opening.end() :]) else opening[1].upper()
    ending = _LETTER_LAST.search(answer)
    return ending[1] if ending and not re.search(r"\bor\b", answer) else None


def picked_choice(answer: str, choices: Sequence[str]) -> str | None:
    """Return the one choice that an answer names, by its text or its letter."""
    choices = _unlabelled(choices)
    by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    lettered = by_letter.get(picked_letter(answer) or "")
    rest = _LETTER.sub("", answer.strip(), count=1) if _LETTER.match(answer.strip()) else answer
    if written := _written(answer, choices, literally=bool(lettered and not rest.strip(". "))):
        return written
    if lettered:
        # A letter beside another choice's text picks two.
        return lettered if _written(rest, choices) in (None, lettered) else None
    named = {choice for choice in choices if _names(answer, choice)}
    # "Not enough money" also covers the choice "enough money".
    longest = [c for c in named if not any(covers(other, c) for other in named - {c})]
    return longest[0] if len(longest) == 1 else None


def _unlabelled(choices: Sequence[str]) -> Sequence[str]:
    """Return choices without the letters that a file may have put before them."""
    pairs = zip(ascii_uppercase, choices, strict=False)
    labelled = [re.fullmatch(rf"(?is)\(?{letter}[).:] *(.+)", choice) for letter, choice in pairs]
    texts = [match[1] for match in labelled if match]
    return texts if len(texts) == len(choices) else choices


def _written(answer: str, choices: Sequence[str], literally: bool = False) -> str | None:
    # Letter for letter first, since choices such as 5! and 5 differ only by a sign.
    same = {choice for choice in choices if choice.split() == answer.split()}
    if not same and not literally:
        same = {choice for choice in choices if same_answer(choice, answer)}
    return same.pop() if len(same) == 1 else None


def _names(answer: str, choice: str) -> bool:
    if answer_key(choice) in ("yes", "no", "true", "false"):
        return yes_or_no(answer) == yes_or_no(choice)
    if is_numeric(choice):
        return numeric_match(answer, EvaluationQuestion("", choice))
    if is_numeric(answer) and numeric_match(choice, EvaluationQuestion("", answer)):
        return True
    return covers(answer, choice) and not any(covers(answer, f"{no} {choice}") for no in _DENIALS)
