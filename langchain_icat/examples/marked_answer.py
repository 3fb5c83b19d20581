"""Where the answer after `[Final Answer]:` ends.

The parser reads by these rules, and `render_reply` fences any answer that they would change.
"""

import json
import re
from typing import NamedTuple

THOUGHT_TAGS = (
    (r"<(?i:(?:\w++:)?think|thinking|thought)>", r"</(?i:(?:\w++:)?think|thinking|thought)>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>final<\|message\|>"),  # gpt-oss
    (r"\Aanalysis(?=[A-Z\[])", "assistantfinal"),  # gpt-oss, decoded without its special tokens
    (r"\A<reasoning>", "</reasoning>"),  # gpt-oss on Bedrock
)
THOUGHT_START, THOUGHT_END = ("|".join(tags) for tags in zip(*THOUGHT_TAGS, strict=True))
# Left in the text by a server that does not stop at them. Within a line, </s> is HTML.
END_OF_TURN = (
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|end|return|END_RESPONSE)\|>|<end_of_turn>|<turn\|>"
    r"|<｜end▁of▁sentence｜>|</s>(?= ?(?:<s>|\r?\n|\Z))"
)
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
    r"\s*+(?:(?:Here is|Here's|The \w++ is)[^\n:]*+:\s*+)?(?P<fence>`{3,}+)(?P<info>[^`\n]*+)\n"
    r"(?P<fenced>(?s:.*?))(?:(?<=\n) {0,3}+(?P<closing>(?P=fence))`*+[ \t\r]*+(?![^\n])|\Z)"
)
ABBREVIATION = re.compile(
    r"(?:(?<![^\W\d_])(?:[^\W\d_]{1,2}\.)+[^\W\d_]"
    r"|\b(?:Mrs?|Ms|Dr|Prof|Rev|Gen|Lt|Col|Capt|Sgt|Sen|Gov|St|Mt|Ft|Jr|Sr|Inc|Ltd|Co|Corp|Bros"
    r"|Ave|Blvd|Dept|Vol|Op|Rs|vs?|etc|approx|Jan|Feb|Aug|Sept|Oct|Nov|Dec))\.$"
)
NUMBER = r"[-−+$€£]{0,2}\d[\d,./]*(?<=\d)%?"
# A sentence whose value is set on a line of its own, as in "The cost is" above "**15**".
LEAD_IN = re.compile(
    r"\s*+[A-Z].* (?:(?:is|are):?\s*?\n\s*+\*\*[^*\n]++\*\*|(?:[a-z]++|=):?[ \r]*+\n\s*+"
    r"(?:\*\*\W{0,2}\d[\d,.]*+(?<!\.)[^*\n]*+\*\*|\$\$[^$]*+\$\$|\\\[[^]]*+]|\$?\\boxed.*+))"
    r"(?: \w++)?\.?(?=[ \r]*+(?:\n|\Z))"
)
PROSE = re.compile(
    r"[*_(]{0,3}[A-Z](?![A-Z])(?=.* [a-z]).*(?:[.!?:][*_)\" \r]{0,4}$| (?:is|are|was) )"
    r"|[A-Z][a-z].*,\r?$",
    re.MULTILINE,
)

_FENCE = re.compile(FENCE)
_END = re.compile(rf"^[ \t]*+{OWN_LABEL}|{_MARKER}|{END_OF_TURN}|\Z", re.MULTILINE)
_STATEMENT = r"\b(?:[Tt]he|[Mm]y) (?:final |correct )?answer (?:is|would be)\b"
_WORDED = re.compile(rf"\A(?:\w++,? )?{_STATEMENT}|\n.*{_STATEMENT}|(?<![^\s$(\[=*])\\boxed\{{")
# These may end any answer. An afterword or a sentence may end one that is not prose itself.
_BREAK = re.compile(
    rf"{NEXT_PROBLEM.pattern}|(?<=\S) {OWN_LABEL}"
    r"|\n[*_(# ]{0,4}(?:Final [Aa]nswer|Oops|Hmm|Correction|(?:But w|W)ait[,.!]|Actually,)"
)
_REMARK = (
    r"\n[*_(#]{0,3}(?:(?<=#) )?(?:(?:Explanation|Note|Reason(?:ing)?)\**:|Explanation\**\s*?\n"
    r"|(?:This|The above) (?:is because|(?:SQL )?(?:query|code|command|function|script)) "
    r"|(?:(?:I h|H)ope th|(?:Please l|L)et me know|Feel free|Is there anything).*+\s*+\Z)"
)
_AFTERWORD = re.compile(rf"\s*?{_REMARK}")
_COMMENTARY = re.compile(
    rf"{_REMARK}|\n(?:{PROSE.pattern}|(?:This|So|Therefore)\b|(?=\w).*{_STATEMENT})|\n\r?\n\d.*=",
    re.MULTILINE,
)
_ANSWERED = re.compile(r"(?i)answer(?: is|\]?:)|\nA:|\nAssistant:|####|\\boxed")
_CLOSED = re.compile(rf"{NUMBER}(?: [a-z]++)?|(?i:yes|no|true|false)|\(?[A-H]\)?")
_WRAPPED = re.compile(
    r"\*\*([^\s*][^*]*+)\*\*\.?|(`{1,3}+)([^`]++)\2\.?|\$\$?([^\s$][^$]*+)\$\$?\.?|\\\((.+)\\\)\.?"
    rf"|\[({NUMBER}(?<!,\d)|[^\W\d][\w .'-]*+)\]"
)
_DRESSED_NUMBER = re.compile(r"(?:\*\*)?\\?[-$€£]{0,2}\d[\d,./]*+(?:\\?%)?(?:\*\*)?(?: \w++)?\.?")
# A number, a label or a name, after which a full stop is no part of the answer. A sentence's is.
_VALUE_AND_STOP = re.compile(
    rf"(?=.{{2,100}}$)(?:(?:{NUMBER}|[a-z]\w*+|\([A-Za-z]\))(?: \w++)?"
    r"|(?:the )?[A-Z][\w'’.-]*(?:,? (?:of |the )?[A-Z\d][\w'’.-]*){0,4})(?<![. ])\."
)
_STRAY_CLOSINGS = {"</answer>": "<answer>", "\n```": "```", "\n---": "---"}


class MarkedAnswer(NamedTuple):
    """The answer after a marker, or `None` if its end is unclear, and the index of that end."""

    text: str | None
    end: int
    is_fenced: bool = False


def read_marked_answer(reply: str, start: int = 0) -> MarkedAnswer:
    """Return the answer that begins at `start`: a fence's content, or else the lines from there."""
    if fence := _FENCE.match(reply, start):
        after = NEXT_PROBLEM.split(_until_label(reply, fence.end()), maxsplit=1)[0]
        # With a second fence in the same answer, the first is only a part.
        if not (fence["closing"] and fence["fenced"]) or after.count("```") > 1:
            return MarkedAnswer(None, fence.end())
        line_break = "\r\n" if fence["info"].endswith("\r") else "\n"
        return MarkedAnswer(fence["fenced"].removesuffix(line_break), fence.end(), is_fenced=True)
    turn = _until_label(reply, start)
    body = turn.lstrip()
    lead, is_prose = turn[: len(turn) - len(body)], bool(PROSE.match(body))
    first_line = body.partition("\n")[0]
    remark = _AFTERWORD.match(body, len(first_line)) if is_prose else _COMMENTARY.search(body)
    end = min((found.start() for found in (remark, _BREAK.search(body)) if found), default=None)
    head = body[:end].rstrip()
    rest = body[len(head) :]
    for closing, opening in _STRAY_CLOSINGS.items():
        if opening not in (inside := head.removesuffix(closing)):
            head = inside.rstrip()
    answer = undressed(head) if "\n" not in head else lead.removeprefix(" ").split("\n")[-1] + head
    is_clear = end is None or is_closed(answer) or (answer.endswith(";") and ";" not in rest)
    if not (is_clear or NEXT_PROBLEM.match(f"\n{body}")):
        is_next = NEXT_PROBLEM.match(f"\n{rest.lstrip()}")
        # Without a blank line, "Note: ..." may be one more field or line of the answer.
        is_apart = re.match(r".*\n\s*?\n", rest) or not re.search(r"\n|^\w+: ", head)
        is_clear = bool(
            (is_next and (_ANSWERED.search(rest) or start + len(turn) < len(reply)))
            or ((is_next or _AFTERWORD.match(rest)) and is_apart and not is_prose)
        )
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
