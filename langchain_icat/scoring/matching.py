"""Tell what a sentence answers: a number, yes or no, or one of a question's choices.

One rule holds for all three. The sentence must give one answer, and neither deny nor doubt it.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase
from typing import NamedTuple

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.scoring.normalisation import (
    NUMBER,
    answer_key,
    answer_words,
    currencies,
    folded,
    needs_accents,
    same_answer,
    value_of,
)

_DOUBT = re.compile(
    r"\b(?:maybe|perhaps|possibly|potentially|"
    r"(?:un|not )(?:sure|certain|clear)|depends|wait(?=,))\b"
)
_DENIALS = (
    "or either might not no non never neither nor none nobody cannot cant isnt arent wasnt werent "
    "dont doesnt didnt wont wouldnt couldnt except wrong incorrect false unlikely unknown doubt "
    "nicht kein keine oder pas ou não niet không не нет или 不 非 没 或"
)
_MARKER = re.compile(r"(?i)\banswer\]?\**(?: is\b:?| ?:)[\s*]*")


def conclusion(answer: str) -> str:
    """Return what follows the last `Answer:` or `answer is`, or else the whole answer."""
    *reasoning, last = _MARKER.split(answer)
    if reasoning and last.count("**") == 1:
        # The marker has taken the stars that open the bold text.
        last = re.sub(r"\*\*(?=\.?\s*\Z)", "", last)
    return answer if reasoning and _hedges(_last_clause(reasoning[-1])) else last.strip()


def covers(answer: str, reference: str) -> bool:
    """Return whether the reference's words stand together, whole, among the answer's."""
    accents = needs_accents(reference)
    texts = reference, answer, re.sub(r"['’]s\b", "", answer)
    wanted, *readings = (f" {' '.join(answer_words(t, keep_accents=accents))} " for t in texts)
    return bool(wanted.strip()) and any(wanted in reading for reading in readings)


def _hedges(text: str, apart_from: str = "") -> bool:
    """Return whether a text doubts, or denies in words that the other text does not use."""
    words, excused = (set(answer_words(each, keep_accents=True)) for each in (text, apart_from))
    return bool((words - excused).intersection(_DENIALS.split()) or _DOUBT.search(text.lower()))


def _last_clause(text: str) -> str:
    return re.split(r"[.,;:!?]\s|\n|\b(?:so|thus|therefore|but)\b", text)[-1]


# Numbers

_SCALES = {"%": -2, "hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "million": 6, "mn": 6}
_SCALES |= {"crore": 7, "billion": 9, "bn": 9, "trillion": 12, "千": 3, "万": 4, "亿": 8, "億": 8}
_SCALE = re.compile(rf"[ -]?({'|'.join(_SCALES)})s?(?![a-z])")
_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
_SPELT = dict(zip(_NAMES.split(), [*range(20), *range(20, 100, 10)], strict=True))
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = re.compile(rf"\b\d\d?(?:st|nd|rd|th)? (?:of )?(?:{_MONTH})\b|\b(?:{_MONTH}) \d\d?(?!\d)")
# Beside these, a number is a bound, an operand, a time, or a part of a name or a version.
_BEFORE = re.compile(
    r"(?:[-+*/^×÷√±<>≤≥≠]|\b(?:not(?: \w+)?|than|least|most|up to|over|under|above|below"
    r"|before|after|but|half of|twice|double|sqrt|root of|log|ln|sin|cos))[ ({]*$"
)
_AFTER = re.compile(
    r" ?(?:[+*^×÷√π!±‰]|-(?![a-z]{2})|at (?:least|most)|and (?:up|over|above|a half))"
    r"|[-\\ ]?(?:pi|squared|cubed|half|(?:third|fourth|fifth|quarter|dozen)s?|[ap]\.?m|bce?)\b"
    r"|(?![ghl])[a-z]\b|\.[x*]|-(?:alpha|beta|rc|dev)|(?:rc|[a-z])\d"
)
# A magnitude that is apart from the number, or in another language, cannot be applied.
_STRAY_SCALE = re.compile(
    r"\b(?:hundred|thousand|[mb]illi?[oó]n|milliard|mio\b|mil\b|тыс|млн|милл|[百万만])"
)
_FALL = re.compile(r"\b(?:decreas|declin|drop|fell|fall|los[st]|reduc)")


class _Quantity(NamedTuple):
    """A number as written: `3.5 million km` is 3.5 ± 0.05, at a scale of 6, with a unit."""

    digits: Fraction
    rounding: Fraction
    scale: int = 0
    unit: str = ""

    @property
    def value(self) -> Fraction:
        return self.digits * Fraction(10) ** self.scale

    def agrees_with(self, other: "_Quantity") -> bool:
        margin = max(each.rounding * Fraction(10) ** each.scale for each in (self, other))
        return abs(self.value - other.value) <= margin


def gives_number(answer: str, gold: EvaluationQuestion) -> bool:
    """Return whether the one number of an answer is the gold one, up to rounding.

    Where there is a `value`, such as 0.34461 for `34%`, it decides what rounds to the answer.
    """
    question = _in_digits(gold.question)
    given = _quantity(answer, question)
    wanted = _reference(gold.answer) or _reference(str(gold.value))
    if given is None or wanted is None or not _same_unit(given, wanted):
        return False
    if (meant := currencies(gold.answer)) and not currencies(answer) <= meant:
        return False
    readings = [given]
    if not (given.scale and wanted.scale) and _implies(gold, given.scale or wanted.scale):
        readings.append(given._replace(scale=wanted.scale))
    if given.digits > 0 and _FALL.search(folded(answer)):
        negative = [each._replace(digits=-each.digits) for each in readings]
        readings = negative + readings if _FALL.search(question) else negative
    if gold.value is None:
        return any(map(wanted.agrees_with, readings))
    precise = _unrounded(gold.value, wanted)
    return any(each.value == wanted.value or each.agrees_with(precise) for each in readings)


def _implies(gold: EvaluationQuestion, scale: int) -> bool:
    """Return whether a scale goes without saying, as after "what percentage" or "in millions"."""
    if scale == _SCALES["%"]:
        # "A 20% discount" does not ask for a percentage.
        is_asked = re.search(r"(?<!\d)%|percent", folded(gold.question))
        return bool(is_asked) or (gold.value is not None and "%" in gold.answer)
    words = answer_words(f"{gold.question} {gold.context}")
    return any(_SCALES.get(word.removesuffix("s")) == scale for word in words if word != "k")


def _quantity(answer: str, question: str = "") -> _Quantity | None:
    """Return the one number that an answer gives, in whatever forms it repeats it."""
    # Between numbers, "or" may restate, as in "0.25, or 25%". They must then agree.
    text = re.sub(r"(?<=[\d%]),? or (?=\W?\d)", " (", _in_digits(answer).replace("**", ""))
    *working, result = re.split("[=≈]", text)
    has_two_results = re.search(r"[,;] | and ", "".join(working[1:]))
    if has_two_results or _hedges(text, question) or re.search(r"\bor\b", text):
        return None
    # A calculation counts by its result, and a date by its year.
    text = _DAY.sub(" ", result)
    gaps = NUMBER.split(text)[:: NUMBER.groups + 1]
    # Digits that are no number, as in 3.11.7, may be the answer. Those of CO2 are not.
    if any(re.search(r"(?<![a-z^\d])\d", gap) for gap in gaps):
        return None
    places = list(zip(NUMBER.finditer(text), gaps, gaps[1:], strict=False))
    # "After 10 were sold, 33 were left" repeats the question's 10. "10 to 33" is a range.
    if not any(re.fullmatch(r"\W*+(?:and|to|x|plus|minus|times)?\W*+", gap) for gap in gaps[1:-1]):
        repeated = {value_of(number) for number in NUMBER.finditer(question)}
        places = [place for place in places if value_of(place[0]) not in repeated] or places
    found = [_read(*place, question) for place in places]
    first = found[0] if found else None
    return first if first and all(each and first.agrees_with(each) for each in found) else None


def _read(number: re.Match[str], before: str, after: str, question: str) -> _Quantity | None:
    scale = _SCALE.match(after)
    power, unit = (_SCALES[scale[1]], after[scale.end() :]) if scale else (0, after)
    digits = value_of(number)
    has_stray_scale = any(word not in question for word in _STRAY_SCALE.findall(before + unit))
    if has_stray_scale or _BEFORE.search(before) or _AFTER.match(unit):
        return None
    # A whole number is exact unless it is a percentage, and 0.3 says too little to stand for 1/3.
    decimals = len(number["digits"].partition(".")[2]) - int(number["exponent"] or 0)
    is_coarse = digits.denominator == 1 or (decimals == 1 and abs(digits) < 1)
    is_exact = number["denominator"] or not digits or (is_coarse and power >= 0)
    rounding = Fraction(0) if is_exact else Fraction(10) ** -decimals / 2
    return _Quantity(digits, rounding, power, unit.strip(" .$"))


def _reference(text: str) -> _Quantity | None:
    """Return a reference's number, if only a unit follows. "50 Cent" and "4 July" are names."""
    rest, count = NUMBER.subn("\0", _in_digits(text))
    has_unit_at_most = count == 1 and re.fullmatch(r"\0[^\s,]*(?: [^\s,]+){0,3}", rest)
    return _quantity(text) if has_unit_at_most and not re.search(" [A-Z][a-z]", text) else None


def _same_unit(given: _Quantity, wanted: _Quantity) -> bool:
    """Return whether the units agree, or one is left out. `km/h` is not `km`."""
    opening = rf"{re.escape(wanted.unit)}(?![\w/^]| per\b| squared)"
    return not given.unit or not wanted.unit or bool(re.match(opening, given.unit))


def _unrounded(value: float, shown: _Quantity) -> _Quantity:
    """Return FinQA's executed value, which has five decimals, at the scale of its reference."""
    exact, factor = Fraction(str(value)), Fraction(10) ** -shown.scale
    # Some rows give 56.75676 for 56.75%, and others 0.56757.
    by = min(Fraction(1), factor, key=lambda each: abs(abs(exact * each) - abs(shown.digits)))
    return _Quantity(exact * by, by / 200_000, shown.scale)


def _in_digits(text: str) -> str:
    """Return a folded text with its numbers in words, up to 999, as digits."""
    text = re.sub(r"(\d) ?M\b|([$€£][\d.,]+) ?m\b", r"\1\2 million", text)
    text = re.sub(r"(?<=\d) ?B\b", " billion", text)
    text = re.sub(r"\b(?:minus|negative) (?=\W?\d)", "-", folded(text).strip())
    # Within a sentence, "one" is more often a pronoun.
    words = rf"(?!(?<=\s)one )(?:{'|'.join(_SPELT)})\b"
    spelt = rf"\b({words})(?:(?<=ty)[- ]({'|'.join(list(_SPELT)[1:10])})\b)?"
    text = re.sub(spelt, lambda found: str(_SPELT[found[1]] + _SPELT.get(found[2], 0)), text)
    return re.sub(r"\b(\d) hundred (?:and )?(\d\d?)\b", lambda m: m[1] + m[2].zfill(2), text)


# Yes or no

# "No, it is not" says no. "No idea", "No. 5" and "true love" say nothing.
_VERDICT = re.compile(
    r"\byes\b(?!\?)|\b(?<!not )(?:no|true|false)(?=[*\"']*+(?: ?(?:[,;:!(—/\n]|\.(?! ?\d)|- |$)"
    r"| (?:it|he|she|they|we|you|there|the|that|this|both|neither|because|since|as|and)\b))"
)


def yes_or_no(answer: str) -> str | None:
    """Return `yes` or `no`, if an answer opens or ends with that and nowhere says the other."""
    text = folded(answer).strip(" \n*\"'")
    said = list(_VERDICT.finditer(text))
    verdicts = {answer_key(each[0]) for each in said}
    if len(verdicts) != 1 or _DOUBT.search(text):
        return None
    opens = said[0].start() == 0
    lead, rest = text[: said[-1].start()], text[said[-1].end() :]
    ends = not rest.strip(".!*\"'") and not _hedges(_last_clause(lead))
    return verdicts.pop() if opens or ends else None


# Choices

# A bare "A" before a word is the article, so a letter needs a bracket, a stop or the like.
_OPENING_LETTER = re.compile(
    r"(?i)\**(?:(?:the )?(?:correct )?(?:option|choice)(?: is|:)? )?\**[(\[$]?([a-z])[*$]*"
    r"(?:[)\]:,]|\.(?!\w)|$|(?= *\n| [-–—(]| because| is (?:the )?(?:correct|right|answer)))"
)
_CLOSING_LETTER = re.compile(r"(?:[(\[\n]|\\boxed\{|\b(?i:option|choice) )\**([A-Z])[)\]}*$.]*$")
_OTHER_LETTER = re.compile(r"(?m)(?:^|\b(?:or|and)|[,/]) *[(\[]?[A-Z](?:[)\],.]|$| (?:or|and)\b)")
_RETRACTION = re.compile(
    rf"(?i)^\W*+(?:is (?:not|wrong|incorrect)|isn't|or\b)|\bactually\b|{_DOUBT.pattern}"
)


def picked_letter(answer: str) -> str | None:
    """Return the one letter that an answer picks, as in `(b) 22 cm` or `Answer: B`."""
    text = conclusion(answer)
    opening, closing = _OPENING_LETTER.match(text), _CLOSING_LETTER.search(text)
    if opening:
        letter, rest = opening[1].upper(), text[opening.end() :]
        has_two = _OTHER_LETTER.search(rest) or (closing and closing[1] != letter)
        return None if has_two or _RETRACTION.search(rest) else letter
    lead = text[: closing.start(1)] if closing else ""
    is_sure = not _hedges(_last_clause(lead)) and not re.search(r"\([A-Z]\)", lead)
    return closing[1] if closing and is_sure else None


def picked_choice(answer: str, choices: Sequence[str]) -> str | None:
    """Return the one choice that an answer names, by its text or its letter."""
    choices = _without_letters(choices)
    by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    text = conclusion(answer)
    # Letter for letter first, since a choice may itself look like a letter or an answer line.
    for choice in choices:
        if choice.split() in (answer.split(), text.split()):
            return choice
        text = text.removesuffix(f", not {choice}")
    label = _OPENING_LETTER.match(text)
    rest = text[label.end() :] if label else _CLOSING_LETTER.sub("", text)
    written = [choice for choice in choices if same_answer(choice, rest)]
    if label and by_letter.get(label[1].upper()) in written:
        return by_letter[label[1].upper()]
    if lettered := by_letter.get(picked_letter(text) or ""):
        # A letter beside another choice's text picks two.
        return lettered if lettered in written or not written else None
    named = {c for c in choices if same_answer(c, text)} or {c for c in choices if _names(text, c)}
    # "Not enough money" also holds the choice "enough money".
    longest = [c for c in named if not any(covers(other, c) for other in named - {c})]
    return longest[0] if len(longest) == 1 else None


def _without_letters(choices: Sequence[str]) -> Sequence[str]:
    """Return choices without the letters that a file may have put before them."""
    pairs = zip(ascii_uppercase, choices, strict=False)
    labelled = [re.fullmatch(rf"(?is)\(?{letter}[).:] *(.+)", choice) for letter, choice in pairs]
    texts = [match[1] for match in labelled if match]
    return texts if len(texts) == len(choices) else choices


def _names(answer: str, choice: str) -> bool:
    if answer_key(choice) in ("yes", "no"):
        return yes_or_no(answer) == answer_key(choice)
    if _reference(choice):
        return gives_number(answer, EvaluationQuestion("", choice))
    # Within a sentence, a choice such as "is" or "A" is just a word.
    if re.fullmatch("[A-Za-z]{1,3}", choice) and choice.lower() not in answer_words(answer)[-1:]:
        return False
    return covers(answer, choice) and not _hedges(answer, choice)
