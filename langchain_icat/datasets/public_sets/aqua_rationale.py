"""Take the letter of the answer out of AQuA's rationales, which name it in many ways."""

import re

from langchain_icat.datasets.public_sets.record import tidy_lines

_NOUN = r"(?:answer|ans|option|choice|OA)"
_LEAD = (
    r"(?:(?:so|thus|hence|therefore|and|then|clearly)\b[ ,]*)?"
    r"(?:(?:the|my|our) )?(?:(?:correct|right|final|required|best) )?"
)
_IS = r"(?:is|(?:will|would|must|should) be)"
_LINK = rf"(?:[ :=.,>-]|\b(?:{_IS}|option|choice)\b){{0,8}}"
_LETTER = r"""[(\['"]?(?P<letter>[A-E])\b(?!['’]s)[)\]'"]?"""
_IS_RIGHT = rf" ?is (?:the )?(?:(?:correct|right|best)(?: {_NOUN}| one)?|{_NOUN})\b"


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


# "Hence the answer is (C)" and "Option C is correct"; the value may follow.
_NAMED_FIRST = _pattern(rf"\(?(?<![a-z]){_LEAD}(?:{_NOUN}|IMO){_LINK}{_LETTER}(?:{_IS_RIGHT})?")
# "So C is the answer"
_LETTER_FIRST = _pattern(rf"(?<![a-z]){_LEAD}{_LETTER}{_IS_RIGHT}")
# "The answer will be C because ...", which needs the value in place of the letter.
_IN_SENTENCE = _pattern(rf"\b(?P<words>(?:{_NOUN} {_IS}|gives us) )(?:option )?{_LETTER}")
# "Answer C) 9600 yards need ...", where the work follows.
_OPENING = _pattern(rf"^{_LEAD}(?:answer|ans){_LINK}{_LETTER}[ .:=]+")
_LETTER_AT_END = _pattern(
    r"(?:^|(?<=[\d.%] )|(?<=\d\.)|(?<=\d)=| ?>>)(?:(?:so|thus|hence|therefore),? )?"
    r"\(?(?P<letter>(?-i:[A-E]))\)?\.?$"
)
_HEADING = _pattern(rf"^(?:(?:explanations?|solution|sol|{_LEAD}{_NOUN}) ?(?:[:.-]+ |[:.-]*$))+")
_CHATTER = _pattern(
    r"(?:^|(?<=[.!] ))(?:(?:I )?hope (?:this|it|that)|(?:\+1 )?kudos|thanks|is this (?:in)?correct)"
    r"\b\D*$|\\inline \\fn_\w+ |\\therefore "
)
_LETTER_IN_USE = re.compile(
    r"\b(?i:options?|choices?|answers?) \(?[A-E]\b|(?<![\w)])\([A-E]\)|\bonly [A-E] does\b"
)


def clean_rationale(text: str, letter: str, answer: str) -> str:
    """Return a rationale without headings, greetings and statements of the answer's letter."""
    lines = []
    for line in tidy_lines(text.replace("@NL", "\n")).splitlines():
        line = _without_verdict(_CHATTER.sub("", line).strip(), letter, answer)
        line = _HEADING.sub("", line)
        if re.search(r"\w", line) and line.strip("().") != letter:
            lines.append(line)
    if lines and (ending := _LETTER_AT_END.search(lines[-1])) and ending["letter"] == letter:
        lines[-1] = lines[-1][: ending.start()]
    return tidy_lines("\n".join(lines))


def names_option_letter(rationale: str) -> bool:
    """Return whether a rationale argues from the options by their letters."""
    return bool(_LETTER_IN_USE.search(rationale))


def _without_verdict(line: str, letter: str, answer: str) -> str:
    if not re.search(r"ans|option|choice|oa|imo|correct|right|best|gives us", line.lower()):
        return line
    for verdict in (*_NAMED_FIRST.finditer(line), *_LETTER_FIRST.finditer(line)):
        before, rest = line[: verdict.start()], line[verdict.end() :]
        ends_line = rest.strip(" .:=!)-") in ("", answer.strip(" .:=!)-"))
        ends_clause = re.search(r"\b(?:that|so|since|as) $", before) is None
        # In lower case it counts only if it is the right letter: "option a" may be a variable.
        if ends_line and ends_clause and verdict["letter"] in f"ABCDE{letter.lower()}":
            return before.rstrip(" ,;=>-")
    if (found := _IN_SENTENCE.search(line)) and found["letter"] == letter:
        return line[: found.start()] + found["words"] + answer + line[found.end() :]
    # Many questions are copies with other numbers, whose "Answer A)" is no longer the right letter.
    if (found := _OPENING.match(line)) and (found["letter"] == letter or ")" in found[0]):
        return line[found.end() :]
    return line
