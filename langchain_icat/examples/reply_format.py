"""The reply format that examples are shown in, and the rule for where its answer ends.

Writing and reading share that rule, so `render_reply` knows which answers need a code fence.
Repetitions in the patterns are bounded or possessive, which keeps reading linear.
"""

import re
from collections.abc import Sequence

from langchain_icat.records import Step

FORMAT_INSTRUCTIONS = """\
Break the question into simpler sub-questions and answer each in turn:
[Question 1]: the first sub-question
[Answer 1]: its answer
[Question 2]: the next sub-question
[Answer 2]: its answer
For a calculation, work step by step instead:
[Rationale]: the steps
Always end with one line that holds only the short answer:
[Final Answer]: the answer"""

OWN_LABEL = re.compile(r"\[(?:(?:Question|Answer) \d{1,6}|Rationale|Final Answer)\]:")
# What a model writes where the answer should be when it repeats its instructions.
PLACEHOLDER = r"(?i:[<\[]?(?:the|your) (?:final )?answer(?: here)?[>\]]?|<answer>|[.…*_?]++)"
FINAL_MARKER = re.compile(
    r"^[ \t]*+(?:\[Final Answer\]:|\*\*\[Final Answer\](?::\*\*|\*\*:))"
    rf"(?! *+{PLACEHOLDER}[ \r]*+$|\s*+(?:{OWN_LABEL.pattern}|\Z))",
    re.MULTILINE,
)
# The start of another problem, as a prompt would put it.
NEXT_PROBLEM = re.compile(r"^(?:#++ |\*\*)?(?:Question|Q|User|Human|Context)\**+:", re.MULTILINE)
# A fence that never closes takes the rest of the reply.
FENCE = re.compile(
    r"\s*+(?:Here\b[^\n:]*+:\s*+)?(?P<fence>`{3,}+)(?P<info>[^`\n]*+)\n(?P<fenced>(?s:.*?))"
    r"(?:\n *+(?P<closing>(?P=fence))[ \t\r]*+(?![^\n])|\Z)"
)

_THINK = r"(?i:(?:\w++:)?think|thinking|thought|scratchpad)"
_THOUGHT_TAGS = (
    (rf"<{_THINK}>", rf"</{_THINK}>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>final.{0,20}?<\|message\|>"),  # gpt-oss
    (r"\Aanalysis(?=[^\W_]|[\[…])", "assistantfinal"),  # gpt-oss without its special tokens
    (r"\A<reasoning>", "</reasoning>"),  # gpt-oss on Bedrock
)
THOUGHT_START, THOUGHT_END = ("|".join(tags) for tags in zip(*_THOUGHT_TAGS, strict=True))
# Tokenizers set most control tokens between bars. Within a line, </s> is HTML.
SPECIAL_TOKEN = (
    r"[<\[][|｜]/?[A-Za-z][\w▁:-]{1,40}+[|｜][>\]]|<\|\w{2,40}+>|<\w{2,40}+\|>|<(?:start|end)_of_\w++>"
    r"|<(?:\w++:)?(?i:bos|eo[sdmt]|pad)(?:_TOKEN)?>|\[(?:EOS|PAD|/?INST)\]"
    r"|</s>(?= ?(?:<s>|<pad>|</s>|[\r\n]|\Z))"
)

NUMBER = r"[-−+$€£]{0,2}(?>\d[\d,./]*(?<=\d))%?"
VALUE = re.compile(rf"(?:{NUMBER}(?: [a-z]++)?|(?i:yes|no|true|false)|\(?[A-H]\)?)\.?")
# A line of prose: a sentence, a greeting or an introduction, in English or in Chinese.
SENTENCE = re.compile(
    r"[*_(]{0,3}(?:[A-Z](?![A-Z])(?=.* [a-z]).*(?<! )[.!?:]|[A-Z][a-z].*,|\w.*[。！？])"
    r"[*_)\" ]{0,4}$"
)
_NAME = re.compile(r"\w++|(?:the )?[A-Z][\w'’.-]*+(?:,? (?:of |the )?[A-Z\d][\w'’.-]*+){0,4}")
_ABBREVIATION = re.compile(r"(?:\.[^\W\d]|\.|\b(?:Jr|Sr|St|Inc|Ltd|Co|Corp|Bros|etc))\.$")
_FIELD = re.compile(r"[*_(]{0,3}[A-Z][A-Za-z ]{0,30}+[*_]{0,2}:")
# The one remark that is known to change nothing, and marks that only close a reply.
_SIGN_OFF = re.compile(
    r"(?<=[\n.]) ?(?:I h|H)ope (?:this|that|it) (?:help\w+|is correct|was helpful)[.!]?\Z"
)
_CLOSINGS = {"</answer>": "<answer>", "\n```": "```", "\n---": "---", "\n#": "#"}
_MARKUP = re.compile(
    r"\*\*(?P<bold>[^\s*][^*]*+)\*\*|(?:```(?:json |sql )?|`)(?P<code>[^`]++)`(?:``)?"
    r"|\$\$?(?P<dollars>[^\s$][^$]*+)\$\$?|\\\((?P<math>.+)\\\)"
    rf"|\[(?P<brackets>{NUMBER}(?<!,\d))\]"
)
_DRESSED_NUMBER = re.compile(r"(?:\*\*)?\\?[-$€£]{0,2}\d[\d,./]*+(?:\\?%)?(?:\*\*)?(?: \w++)?\.?")
_TAG = re.compile(f"{THOUGHT_START}|{THOUGHT_END}|{SPECIAL_TOKEN}")
# Wider than what the parser takes for a statement of the answer.
_MAY_STATE_ANSWER = re.compile(
    r"(?im:answer(?:\W{0,5}[:：>]|\W{0,5}$|.{0,40} is\b)|final.?answer|correct (?:option|choice))"
    r"|\bA\W{0,5}[:：]|答案|####|\\boxed"
)
_STATES_ANSWER = re.compile(r"(?i)answer is|####|\\boxed")
_OPENING_LABEL = re.compile(r"\[(?:Question 1|Rationale)\]:")
_LOOSE_FINAL_LINE = re.compile(r"(?im)^\W{0,8}final answer(?:\W{0,4}:|\W{0,4}$)\s*+.*+\s*+\Z")


def render_reasoning(steps: Sequence[Step] = (), rationale: str = "") -> str:
    """Return steps and rationale in the reply format, without the final line."""
    lines = []
    for number, step in enumerate(steps, start=1):
        lines.append(f"[Question {number}]: {step.question}")
        if step.answer is not None:
            lines.append(f"[Answer {number}]: {step.answer}")
    if rationale:
        lines.append(f"[Rationale]: {rationale}")
    return "\n".join(lines)


def render_reply(reasoning: str, answer: str) -> str:
    """Return a reply that is read back as exactly `answer`, with a fence where it needs one."""
    ending = f"[Final Answer]: {answer}"
    is_marked = any(p.search(answer) for p in (_TAG, OWN_LABEL, NEXT_PROBLEM, _MAY_STATE_ANSWER))
    if is_marked or not FINAL_MARKER.match(ending) or read_answer(f" {answer}") != answer:
        ending = f"[Final Answer]:\n{_fenced(answer)}"
    has_marker = re.search(r"\[Final Answer\]|\[Rationale\]:\n```", reasoning)
    if has_marker or _TAG.search(reasoning) or starts_over(reasoning):
        reasoning = f"[Rationale]:\n{_fenced(reasoning)}"
    return f"{reasoning}\n{ending}" if reasoning else ending


def without_final_answer(reply: str) -> str:
    """Return the reasoning between a reply's thoughts and its final answer, if it has one."""
    visible = re.split(THOUGHT_END, reply)[-1]
    marker = FINAL_MARKER.search(visible) or _LOOSE_FINAL_LINE.search(visible)
    return visible[: marker.start()].strip() if marker else reply


def starts_over(reasoning: str) -> bool:
    """Return whether `reasoning` leaves its problem for another, whose answer would follow it."""
    # Under our own label, a rationale may hold any words.
    unlabelled = reasoning.partition("[Rationale]:")[0]
    if (stated := _STATES_ANSWER.search(unlabelled)) and NEXT_PROBLEM.search(
        unlabelled, stated.end()
    ):
        return True
    label = OWN_LABEL.search(reasoning)
    problem = label and NEXT_PROBLEM.search(reasoning, label.end())
    return bool(problem and _OPENING_LABEL.search(reasoning, problem.end()))


def read_answer(text: str) -> str | None:
    """Return the answer that is all of `text`, or `None` if some of it is a remark on the answer.

    Args:
        text: What a model wrote between a marker and the end of its turn.
    """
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
    if not below:
        value, _, remark = first.partition(". ")
        is_remark = re.fullmatch(NUMBER, undressed(value)) and SENTENCE.match(remark)
        return None if is_remark else undressed(first) or None
    if not _belong_together(undressed(first), below):
        return None
    return re.sub(r"\A(?:\s*\n| )", "", text)


def undressed(line: str) -> str:
    """Return a line without markup around all of it, or a full stop after a value or a name."""
    if markup := _MARKUP.fullmatch(line.removesuffix(".")):
        line = markup[markup.lastindex or 0].strip()
    if _DRESSED_NUMBER.fullmatch(line):
        line = line.replace("**", "").replace("\\", "")
    bare = without_full_stop(line)
    return bare if VALUE.fullmatch(bare) or _NAME.fullmatch(bare) else line


def without_full_stop(line: str) -> str:
    """Return a line without its full stop, unless that ends an abbreviation."""
    return line if _ABBREVIATION.search(line) else line.removesuffix(".")


def _belong_together(first: str, below: list[str]) -> bool:
    """Return whether lines are all of one kind: values, prose, or else code or data."""
    if VALUE.fullmatch(first):
        return all(map(VALUE.fullmatch, below))
    if SENTENCE.match(first):
        return True
    # Below "Paris", "Correction: Lyon" is no further item. Below "City: Paris" it may be.
    has_new_field = ":" not in first and any(map(_FIELD.match, below))
    return not (has_new_field or any(map(SENTENCE.match, below)))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
