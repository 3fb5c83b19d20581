"""Where the answer after `[Final Answer]:` ends.

The parser reads by these rules, and `render_reply` fences any answer that they would change.
"""

import json
import re
from typing import NamedTuple

from langchain_icat.examples.special_tokens import END_OF_TURN

OWN_LABEL = r"\[(?:(?:Question|Answer) \d{1,6}|Rationale|Final Answer)\]:"
NEXT_PROBLEM = re.compile(
    r"\n(?:#++ |\*\*)?(?:(?:Next |New )?Question|question(?=: .*\?)|Q|Context|User|Human"
    r"|Problem(?: \d++)?|Example \d++):"
)
PLACEHOLDER = (
    r"[<\[{(](?i:(?:the |your )?(?:final |short )?answer(?: here)?)[>\]})]|\.{3,}+|…|[*_?]++"
    r"|(?:[Tt]he|[Yy]our) (?:final |short )?answer(?: here)?\.?|(?i:see below|as follows)"
)
_MARKER = r"^[ \t]*+(?:\[Final Answer\]:|\*\*\[Final Answer\](?::\*\*|\*\*:))"
# Some models open with an empty marker, or with the instructions, and only then start to work.
FINAL_MARKER = re.compile(
    rf"{_MARKER}(?! *+(?:{PLACEHOLDER})[ \r]*+$|\s*+(?:{OWN_LABEL}|\Z))", re.MULTILINE
)
# Nothing inside a fence is a label or a tag. One that never closes takes the rest of the reply.
FENCE = (
    r"\s*+(?:(?:(?:Here is|Here's|The \w++ is)[^\n:]*+|SQL|JSON):\s*+)?(?P<fence>`{3,}+|~{3,}+)"
    r"(?P<info>[^`\n]*+)\n(?P<fenced>(?s:.*?))"
    r"(?:(?:(?<=\n) *+|(?<![`~]))(?P<closing>(?P=fence))[`~]*+[ \t\r]*+(?![^\n])|\Z)"
)
ABBREVIATION = re.compile(
    r"(?:(?<![^\W\d_])(?:[^\W\d_]{1,2}\.)+[^\W\d_]"
    r"|\b(?:Mrs?|Ms|Dr|Prof|Rev|Gen|Lt|Col|Capt|Sgt|Sen|Gov|St|Mt|Ft|Jr|Sr|Inc|Ltd|Co|Corp|Bros"
    r"|Ave|Blvd|Dept|Vol|Op|Rs|vs?|etc|approx|Jan|Feb|Aug|Sept|Oct|Nov|Dec))\.$"
)
NUMBER = r"[-−+$€£]{0,2}\d[\d,./]*(?<=\d)%?"
# A sentence whose value is set on a line of its own, as in "The cost is" above "**15**".
LEAD_IN = re.compile(
    rf"\s*+[A-Z].* (?:(?:is|are|to):?[ \r]*+\n\s*+(?:\*\*[^*\n]++\*\*|(?>{NUMBER}))|(?:[a-z]++|=):?"
    r"[ \r]*+\n\s*+(?:\*\*\W{0,2}\d[\d,.]*+(?<!\.)[^*\n]*+\*\*|\$\$[^$]*+\$\$|\\\[[^]]*+]"
    r"|\$?\\boxed.*+))(?: \w++)?\.?(?=[ \r]*+(?:\n|\Z))"
)
# A line that is a sentence, a greeting or an introduction.
PROSE = re.compile(
    r"(?m:[*_(]{0,3}[A-Z](?![A-Z])(?=.* [a-z]).*(?:[.!?:][*_)\" \r]{0,4}$| (?:is|are|was)\b)"
    r"|[A-Z][a-z].*,\r?$|\w.*[。！？]\r?$)"
)

_FENCE = re.compile(FENCE)
_END = re.compile(rf"^[ \t]*+{OWN_LABEL}|{_MARKER}|{END_OF_TURN}|\Z", re.MULTILINE)
_STATEMENT = r"\b(?:[Tt]he|[Mm]y) (?:final |correct )?answer (?:is|would be)\b"
_WORDED = re.compile(
    rf"\A(?:(?:\w++,? )?{_STATEMENT}|Answer:.*+\Z|<answer>)|\n.*{_STATEMENT}"
    r"|(?<![^\s$(\[=*])\\boxed\{"
)
_SIGN_OFF = "(?:I hope th|Hope th|Please let me know|Let me know|Feel free|Is there any|Would you)"
# What models add below an answer, in words that give it away. An indented line is code.
_AFTERWORD = (
    rf"\n[*_(# ]{{0,4}}(?<![\n ] )(?:(?:Explanation|Note|Reason(?:ing)?)\**+(?::|\r?\n)|{_SIGN_OFF}"
    r".*+\s*+\Z|(?:This|The above) (?:is because|(?:SQL )?(?:query|code|command|function|script)) )"
)
# Where any answer may be over, and where one that is code, data or a value may be.
_BREAK = re.compile(
    rf"{NEXT_PROBLEM.pattern}|(?<=\S) {OWN_LABEL}"
    r"|\n[*_(# ]{0,4}(?:Final [Aa]nswer|Oops|Hmm|Correction|(?:But w|W)ait[,.!]|Actually,)"
)
_COMMENTARY = re.compile(
    rf"{_AFTERWORD}|(?<=\d\.) {_SIGN_OFF}|\n(?:{PROSE.pattern}|(?:This|So|Therefore)\b"
    rf"|(?=\w).*{_STATEMENT}|\r?\n(?:\d.*=|##|\*\*|```|[A-Z][a-z]*+(?: [a-z]++){{4}}))"
)
# After a line without a colon, "Confidence: high" is no further item.
_FIELD_BELOW = re.compile(r"[^:\n]++(?=\n\s*+(?<=\n)[A-Z][a-z]++: )")
_ANSWERED = re.compile(r"(?i)answer(?: is|:)|\nA:|\nAssistant:|####|\\boxed")
_CLOSED = re.compile(
    rf"{NUMBER}(?: [a-z]+(?: per \w+)?)?|(?i:yes|no|true|false)|[A-H]\)?|\([A-H]\).*"
)
# Bold marks, backticks, math delimiters or brackets around a whole line.
_WRAPPED = re.compile(
    r"\*\*([^\s*][^*]*+)\*\*\.?|(`{1,3}+)(?:(?<=```)(?:json|sql) )?([^`]++)\2\.?|\\\((.+)\\\)\.?"
    rf"|\$\$?([^\s$][^$]*+)\$\$?\.?|\[({NUMBER}(?<!,\d)|[^\W\d][\w .'-]*+)\]"
)
_DRESSED_NUMBER = re.compile(r"(?:\*\*)?\\?[-$€£]{0,2}\d[\d,./]*+(?:\\?%)?(?:\*\*)?(?: \w++)?\.?")
# A number, a label or a name, after which a full stop is no part of the answer. A sentence's is.
_VALUE_AND_STOP = re.compile(
    rf"(?=.{{2,100}}$)(?:(?:{NUMBER}|[a-z]\w*+|\([A-Za-z]\))(?: \w++)?"
    r"|(?:the )?[A-Z][\w'’.-]*(?:,? (?:of |the )?[A-Z\d][\w'’.-]*){0,4})(?<![. ])\."
)
_STRAY_CLOSINGS = {"</answer>": "<answer>", "\n```": "```", "\n---": "---", "\n#": "#"}


class MarkedAnswer(NamedTuple):
    """The answer after a marker, or `None` if its end is unclear, and the index of that end."""

    text: str | None
    end: int
    is_fenced: bool = False


def read_marked_answer(reply: str, start: int = 0) -> MarkedAnswer:
    """Return the answer that begins at `start`: a fence's content, or else the lines from there."""
    if fence := _FENCE.match(reply, start):
        after = NEXT_PROBLEM.split(_until_label(reply, fence.end()), maxsplit=1)[0]
        # With a second fence inside or after it, this one holds only a part of the answer.
        is_part = fence["fence"] in fence["fenced"] or after.count("```") > 1
        if is_part or not (fence["closing"] and fence["fenced"]):
            return MarkedAnswer(None, fence.end())
        line_break = "\r\n" if fence["info"].endswith("\r") else "\n"
        return MarkedAnswer(fence["fenced"].removesuffix(line_break), fence.end(), is_fenced=True)
    turn = _until_label(reply, start)
    body, end = turn.lstrip(), start + len(turn)
    lead, head = turn[: len(turn) - len(body)], body[: _first_break(body)].rstrip()
    rest = body[len(head) :]
    for closing, opening in _STRAY_CLOSINGS.items():
        if opening not in (inside := head.removesuffix(closing)):
            head = inside.rstrip()
    answer = undressed(head) if "\n" not in head else lead.removeprefix(" ").split("\n")[-1] + head
    is_clear = not rest.strip() or _is_no_part(rest, answer, is_last=end == len(reply))
    return MarkedAnswer(answer if is_clear else None, start + len(lead) + len(head))


def undressed(line: str) -> str:
    """Return a one-line answer without markup around all of it, or a full stop after a value."""
    if wrapped := _WRAPPED.fullmatch(line):
        line = wrapped[wrapped.lastindex or 0].strip()
    if _DRESSED_NUMBER.fullmatch(line):
        line = line.replace("**", "").replace("\\", "")
    return line[:-1] if _VALUE_AND_STOP.fullmatch(line) and not ABBREVIATION.search(line) else line


def is_worded(answer: str) -> bool:
    """Return whether the model has put its answer in a sentence or a box, not given it bare."""
    return bool(_WORDED.search(answer) or LEAD_IN.fullmatch(answer)) and not is_closed(answer)


def is_closed(answer: str) -> bool:
    """Return whether `answer` is a whole number, verdict, option letter or JSON value."""
    try:
        json.loads(answer)
    except (ValueError, RecursionError):
        return bool(_CLOSED.fullmatch(answer))
    return True


def _until_label(reply: str, start: int) -> str:
    return reply[start : next(_END.finditer(reply, start)).start()]


def _first_break(body: str) -> int:
    """Return the first place in `body` at which the answer may be over."""
    first_line, _, below = body.partition("\n")
    if PROSE.match(body) or LEAD_IN.match(body):
        stops_early, breaks = re.match(_AFTERWORD, f"\n{below.lstrip()}"), [_BREAK]
    else:
        stops_early, breaks = _FIELD_BELOW.match(body), [_BREAK, _COMMENTARY]
    ends = [found.start() for pattern in breaks if (found := pattern.search(body))]
    return min([*ends, len(first_line if stops_early else body)])


def _is_no_part(rest: str, answer: str, *, is_last: bool) -> bool:
    """Return whether the text after a break is surely no part of the answer before it."""
    if is_closed(answer) or (answer.endswith(";") and ";" not in rest):
        return True
    remark = f"\n{rest.lstrip()}"
    if NEXT_PROBLEM.match(f"\n{answer}"):
        return False
    if NEXT_PROBLEM.match(remark) and (_ANSWERED.search(rest) or not is_last):
        return True
    # Without a blank line, "Note: ..." may be one more field or line of the answer.
    is_paragraph = re.match(r".*\n\s*?\n", rest)
    if not is_paragraph and re.search(r"\n|^\w+: ", answer):
        return False
    if PROSE.match(answer):
        return "Explanation" in remark[:20]
    # One paragraph that repeats a short answer explains it.
    words = re.sub(r"[*,.]", " ", f" {rest.strip()} ")
    explains = is_paragraph and len(answer) < 50 and "\n" not in words and f" {answer} " in words
    return bool(explains or NEXT_PROBLEM.match(remark) or re.match(_AFTERWORD, remark))
