"""Cut an answer out of its markup and its sentence, keeping `3.5`, `1,200` and `U.S.` whole."""

import re

from langchain_icat.examples.marked_answer import NUMBER, PLACEHOLDER
from langchain_icat.parsing.labels import EMOJI
from langchain_icat.parsing.latex import boxed_answer, plain_text
from langchain_icat.parsing.sentences import (
    ends_with_abbreviation,
    is_statement,
    is_value,
    split_sentences,
)

_END_OF_ANSWER = re.compile(r"</(?:final_)?answer|<\|end_of_(?:box|solution)\|>", re.IGNORECASE)
_WRAPPERS = (("**", "**"), ("*", "*"), ("`", "`"), ("$", "$"), ("__", "__"), ('"', '"'), ("“", "”"))
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])")
_EDGE_EMOJI = re.compile(rf"^[{EMOJI} ]{{1,8}}|[{EMOJI} ]{{1,8}}$")
_PLAIN_VALUE = re.compile(rf"(?P<value>{NUMBER}|yes|no)[.!]", re.IGNORECASE)
_REASON = re.compile(r",? \(?because |, since ")
_REMARK = re.compile(
    r", (?:as|due to|which|so|given|assuming|rounded|(?:but|although)(?!.{1,80}\d)) "
)
_YES_OR_NO = re.compile(
    r"(?:(?:most |very )?(?:likely|probably|definitely|technically) )?(yes|no)"
    r"(?:\.?$|(?:[,.;:!] | ?[–—] ?| - )(?=(?-i:[a-z])|(?:\S++ ){3}))",
    re.IGNORECASE,
)
_BOLD_THEN_REMARK = re.compile(r"\*\*([^*]++)\*\*(?: \([a-z]|, (?:the|an?) | [–—] )")
_BOLD_AT_END = re.compile(r"([^*]++)\*\*([^*]++)\*\*\.?")
_QUALIFIER = re.compile(r"(?:\b(?:not|no|never|neither|than|and|or|least|most)|n['’]t)\b", re.I)
_SUM = re.compile(
    rf"(?:[-−+*/×÷^!=().,%$\d ]| x |\\times|\\div|\\cdot)*(?:[=≈]|\\approx) ?({NUMBER}[a-z ]*+)"
)
_LONGEST_SUM = 200


def clean_answer(text: str) -> str:
    """Return the answer at the start of `text`, or `""` if it holds none."""
    text = _END_OF_ANSWER.split(text, maxsplit=1)[0].strip().lstrip(": ")
    if (boxed := boxed_answer(text)) is not None:
        return _trimmed(boxed)
    if verdict := _YES_OR_NO.match(_BOLD.sub("", text)):
        return verdict[1]
    sentence = _emphasised(next(split_sentences(text)))
    answer = _trimmed(_without_remark(plain_text(_BOLD.sub("", sentence))))
    if value := _PLAIN_VALUE.fullmatch(answer):
        return value["value"]
    calculation = _SUM.fullmatch(answer) if len(answer) <= _LONGEST_SUM else None
    return calculation[1] if calculation else answer


def _emphasised(sentence: str) -> str:
    """Return the bold words if they are plainly the answer, else the whole sentence."""
    if (opening := _BOLD_THEN_REMARK.match(sentence)) and sentence.count("**") == 2:
        return opening[1]
    closing = _BOLD_AT_END.fullmatch(sentence)
    if closing and is_statement(closing[1]) and not _QUALIFIER.search(closing[1]):
        return closing[2] if is_value(closing[2]) else sentence
    return sentence


def _without_remark(sentence: str) -> str:
    if sentence.endswith("?"):
        return sentence
    if reason := _REASON.search(sentence):
        sentence = sentence[: reason.start()]
    # After a statement, "so ..." or "but ..." may be the point of the sentence.
    if (remark := _REMARK.search(sentence)) and not is_statement(sentence[: remark.start()]):
        return sentence[: remark.start()]
    return sentence


def _trimmed(text: str) -> str:
    text = _without_full_stop(_EDGE_EMOJI.sub("", text).rstrip(",;( "))
    for opening, closing in _WRAPPERS:
        inner = text[len(opening) : -len(closing)]
        if inner and text.startswith(opening) and text.endswith(closing) and closing not in inner:
            text = inner.strip()
    text = _without_full_stop(text)
    has_content = any(character.isalnum() or character in "∞∅" for character in text)
    return text if has_content and not re.fullmatch(PLACEHOLDER, text) else ""


def _without_full_stop(text: str) -> str:
    if text.endswith("..") or ends_with_abbreviation(text):
        return text
    return text.removesuffix(".").removesuffix("。").rstrip()
