"""Read the text after a marker as one answer. Nothing is cut off, since it might change the answer.

Repetitions in this package's patterns are bounded or possessive, which keeps reading linear.
"""

import re

from langchain_icat.parsing.steps import OWN_LABEL

# A fence that never closes takes the rest of the reply.
FENCE = re.compile(
    r"\s*+(?:Here\b[^\n:]*+:\s*+)?(?P<fence>`{3,}+)(?P<info>[^`\n]*+)\n(?P<fenced>(?s:.*?))"
    r"(?:\n *+(?P<closing>(?P=fence))[ \t\r]*+(?![^\n])|\Z)"
)
# In a fence under one of our labels, any marker, tag or token is text.
QUOTATION = rf"(?:(?m:^)\[Final Answer\]:|\A\[Rationale\]:(?=\n```)){FENCE.pattern}"
NUMBER = r"[-−+$€£]{0,2}(?>\d[\d,./]*(?<=\d))%?"
VALUE = re.compile(rf"(?:{NUMBER}(?: [a-z]++)?|(?i:yes|no|true|false)|\(?[A-H]\)?)\.?")
# A line of prose: a sentence, a greeting or an introduction, in English or in Chinese.
SENTENCE = re.compile(
    r"[*_(]{0,3}(?:[A-Z](?![A-Z])(?=.* [a-z]).*(?<! )[.!?:]|[A-Z][a-z].*,|\w.*[。！？])"
    r"[*_)\" ]{0,4}$"
)
# A sentence whose value is set on a line of its own, as in "The cost is" above "**15**".
LEAD_IN = re.compile(r"\A\s*+.* (?:is|are):?[ \r]*+\n\s*+(?=[-$\\*\d]|\Z)")

_NAME = re.compile(r"\w++|(?:the )?[A-Z][\w'’.-]*+(?:,? (?:of |the )?[A-Z\d][\w'’.-]*+){0,4}")
_ABBREVIATION = re.compile(r"(?:\.[^\W\d]|\.|\b(?:Jr|Sr|St|Inc|Ltd|Co|Corp|Bros|etc))\.$")
_FIELD = re.compile(r"[*_(]{0,3}[A-Z][A-Za-z ]{0,30}+[*_]{0,2}:")
_SUM = re.compile(rf"(?:(?:[-−+*/×÷^().,%$\d]| x | )++=)++ ?({NUMBER}[a-z ]*+)\.?")
# The one remark that is known to change nothing, and marks that only close a reply.
_SIGN_OFF = re.compile(
    r"(?<=[\n.]) ?(?:I h|H)ope (?:this|that|it) (?:help\w+|is correct|was helpful)[.!]?\Z"
)
_CLOSINGS = {"</answer>": "<answer>", "\n```": "```", "\n---": "---", "\n#": "#"}
_MARKUP = re.compile(
    r"\*\*([^\s*][^*]*+)\*\*|(?:```(?:json |sql )?|`)([^`]++)`(?:``)?|\$\$?([^\s$][^$]*+)\$\$?"
    rf"|\\\((.+)\\\)|\[({NUMBER}(?<!,\d))\]"
)
_DRESSED_NUMBER = re.compile(r"(?:\*\*)?\\?[-$€£]{0,2}\d[\d,./]*+(?:\\?%)?(?:\*\*)?(?: \w++)?\.?")
_IS_LATEX = re.compile(r"\\boxed\{|\\text\{|\A\s*+(?:\$\$|\\[\[(]|\$[\d.]++\$)")
# LaTeX that only sets an answer's look, and what is left of it.
_LATEX = (
    (r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}", r"\1"),
    (r"\{,\}", ","),
    (r"\\(?:text(?:bf)?|math(?:bf|rm))\{([^{}]*+)\}", r"\1"),
    (r"\\[dt]frac\b", r"\\frac"),
    (r"\\[()\[\]!]|(?<!\\)\$", ""),
    (r"(?:\\[,; ]| )++", " "),
    (r"\\([%$])", r"\1"),
)


def exact_answer(text: str) -> str | None:
    """Return the answer after our own marker, or `None` if some of the text is a remark on it."""
    text = _SIGN_OFF.sub("", text.rstrip()).rstrip()
    for closing, opening in _CLOSINGS.items():
        if opening not in (inside := text.removesuffix(closing)):
            text = inside.rstrip()
    if fence := FENCE.match(text):
        is_whole = fence["closing"] and fence.end() == len(text)
        if not is_whole or fence["fence"] in fence["fenced"]:
            return None
        return fence["fenced"].removesuffix("\r" if fence["info"].endswith("\r") else "")
    first, *below = (line.rstrip() for line in text.strip().split("\n"))
    if OWN_LABEL.search(text) or (below and not _are_of_one_kind(_undressed(first), below)):
        return None
    if below:
        return re.sub(r"\A(?:\s*\n| )", "", text)
    value, _, remark = first.partition(". ")
    is_remark = re.fullmatch(NUMBER, _undressed(value)) and SENTENCE.match(remark)
    return None if is_remark else _undressed(first) or None


def loose_answer(text: str, *, ends_sentence: bool = False) -> str | None:
    """Return the answer after any other marker, where a model sets it in LaTeX or in bold."""
    if FENCE.match(text):
        return exact_answer(text)
    text = LEAD_IN.sub("", re.sub(r"</(?:final_)?(?:answer>?|\Z)", "", text))
    for pattern, replacement in _LATEX if _IS_LATEX.search(text) else ():
        text = re.sub(pattern, replacement, text)
    answer = exact_answer(re.sub(r"(?<![\w*])\*\*([^\s*][^*\n]*+)\*\*(?![\w*])", r"\1", text))
    # A box that is still there was never closed.
    if not answer or "\\boxed" in answer:
        return None
    lines = answer.split("\n")
    if all(line.startswith("- ") for line in lines):
        return ", ".join(line.removeprefix("- ").strip() for line in lines)
    if lines[1:] or answer.endswith("?"):
        # Lines of prose are a write-up, and a question only repeats the user's.
        return None if any(SENTENCE.match(e.lstrip("1234567890. ")) for e in lines) else answer
    if calculation := _SUM.fullmatch(answer):
        return calculation[1]
    if ends_sentence:
        quoted = re.fullmatch(r'["“*]([^"”*]++)["”*]\.?', answer)
        return _without_full_stop(quoted[1] if quoted else answer) or None
    return answer


def _are_of_one_kind(first: str, below: list[str]) -> bool:
    """Return whether lines are all values, or prose, or else code or data."""
    if VALUE.fullmatch(first):
        return all(map(VALUE.fullmatch, below))
    # Below "Paris", "Correction: Lyon" is no further item. Below "City: Paris" it may be.
    has_new_field = ":" not in first and any(map(_FIELD.match, below))
    return bool(SENTENCE.match(first)) or not (has_new_field or any(map(SENTENCE.match, below)))


def _undressed(line: str) -> str:
    """Return a line without markup around all of it, or a full stop after a value or a name."""
    if markup := _MARKUP.fullmatch(line.removesuffix(".")):
        line = markup[markup.lastindex or 0].strip()
    if _DRESSED_NUMBER.fullmatch(line):
        line = line.replace("**", "").replace("\\", "")
    bare = _without_full_stop(line)
    return bare if VALUE.fullmatch(bare) or _NAME.fullmatch(bare) else line


def _without_full_stop(line: str) -> str:
    return line if _ABBREVIATION.search(line) else line.removesuffix(".")
