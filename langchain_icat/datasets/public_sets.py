"""Read one record of each public set, and clean it, since a model imitates what it is shown.

A record's field names come in lower case.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_icat.datasets.questions import EvaluationQuestion, Passage
from langchain_icat.examples.reply_format import render_reasoning
from langchain_icat.examples.values import number_text
from langchain_icat.records import Step

Record = Mapping[str, Any]
GSM8K_ENDING = re.compile(r"#### *(-?[\d,.]+)\s*$")
# MuSiQue and 2WikiMultihopQA give steps as Wikidata's relations. This asks for each in words.
_QUESTIONS: dict[str, str] = json.loads(Path(__file__).with_name("relations.json").read_bytes())


class Worked(NamedTuple):
    """A question with its answer, and with how that is reached if the set says.

    Attributes:
        steps: The sub-questions, each with its answer or with `""`.
        shown_choices: The choices that the example cannot be read without.
    """

    gold: EvaluationQuestion
    kind: str
    steps: Sequence[tuple[str, str]] = ()
    rationale: str = ""
    shown_choices: Sequence[str] = ()

    def example(self) -> dict[str, str]:
        """Return the transfer example."""
        steps = [Step(question=_as_question(text), answer=to or None) for text, to in self.steps]
        choices = f"Choices: {'; '.join(self.shown_choices)}" if self.shown_choices else ""
        context = "\n".join(filter(None, [self.gold.context, choices]))
        return {
            "question": self.gold.question,
            **({"context": context} if context else {}),
            "reasoning": render_reasoning(steps, _tidy_lines(self.rationale)),
            "answer": self.gold.answer,
            "source": self.gold.source,
            "kind": self.kind,
        }


# Tidy text

_STOP_BELONGS = re.compile(r"(?:\.[A-Za-z]?|\b(?:Jr|Sr|Inc|Ltd|Co|Corp|Bros))\.$")


def _one_line(text: str | float) -> str:
    """Return a text or a number with single spaces and no line breaks."""
    if not isinstance(text, str | int | float):
        raise TypeError(f"{text!r:.40} is not text")
    return " ".join(str(text).replace("\u200b", "").split())


def _tidy_lines(text: str) -> str:
    """Return text with single spaces and no blank lines."""
    return "\n".join(filter(None, map(_one_line, text.splitlines())))


def _as_question(text: str) -> str:
    """Return a sub-question as a sentence: `who plays Rey ?` gives `Who plays Rey?`."""
    text = re.sub(r" (?=[?,]|\.$|['’]s\b)", "", _one_line(text))
    # A name or an earlier answer that was filled in may bring its own article.
    text = re.sub(r"\b([Tt]he) [Tt]he\b", r"\1", text)
    return text[:1].upper() + text[1:] + ("" if re.search(r"[?.][\"”']?$", text) else "?")


def _short_answer(text: str) -> str:
    """Return an answer without what was cut out with it: `Texas,` gives `Texas`; `Jr.` stays."""
    text = re.sub(r"``(.*?),? ?(?:''|$)", r'"\1"', _one_line(text))
    text = re.sub(r'^"([^"]+)"$', r"\1", text)
    if not _STOP_BELONGS.search(text):
        text = re.sub(r"(?<=.)[.,;]$", "", text).rstrip()
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


# Arithmetic and tables

# TabMWP's solutions were filled in from templates, for a web page.
_SOLUTION_REPAIRS = (
    (r"(?<=\d)(?=\\frac)", " "),
    (r"(?<=\b[AP]\.) (?=M\.)|(?<=\d{3}0) (?=s\b)|(?<=\bwas -) (?=[\d$])", ""),
    (r"\b(exactly|by|only)(?=\d)", r"\1 "),
    (r", which (?:are|is) blue in the stem-and-leaf plots? above", ""),
    (r"\n.* of Find how .*", ""),
)


def gsm8k(record: Record) -> Worked:
    """The field `answer` holds the solution with a calculator's marks, `####` and the number."""
    if not (ending := GSM8K_ENDING.search(record["answer"])):
        raise ValueError("the answer does not end in #### and a number")
    gold = EvaluationQuestion(_one_line(record["question"]), ending[1].replace(",", ""))
    rationale = re.sub(r"<<[^<>\n]*>>", "", record["answer"][: ending.start()])
    return Worked(gold, "arithmetic", rationale=rationale)


def svamp(record: Record) -> Worked:
    """The question comes in two parts, and the first may break off: `If he had $ 4 at first`."""
    body, question = _one_line(record["body"]), _one_line(record["question"])
    if not body.endswith((".", "?", "!")):
        body = body.removesuffix(",")
        if re.search(r"(?:^|\. )(?:If|While|After|When)\b(?:[^.]|\.\d)*$", body):
            body, question = f"{body},", question[:1].lower() + question[1:]
        else:
            body += "."
    answer = number_text(float(record["answer"]))
    return Worked(EvaluationQuestion(f"{body} {question}", answer), "arithmetic")


def multiarith(record: Record) -> Worked:
    """The fields are `sQuestion` and `lSolutions`."""
    answer = number_text(float(record["lsolutions"][0]))
    return Worked(EvaluationQuestion(_one_line(record["squestion"]), answer), "arithmetic")


def tabmwp(record: Record) -> Worked:
    """School mathematics over a small table."""
    gold = EvaluationQuestion(
        _one_line(record["question"]),
        _short_answer(record["answer"]),
        context=_tidy_lines(f"{_one_line(record['table_title'] or '')}\n{record['table']}"),
        choices=tuple(map(_short_answer, record.get("choices") or ())),
    )
    solution = record["solution"]
    for pattern, replacement in _SOLUTION_REPAIRS:
        solution = re.sub(pattern, replacement, solution)
    solution = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", _plain_fraction, solution)
    return Worked(gold, "table", rationale=solution, shown_choices=gold.choices)


def _plain_fraction(fraction: re.Match[str]) -> str:
    parts = [part.strip() for part in fraction.groups()]
    if not any(" " in part for part in parts):
        return "/".join(parts)
    return " / ".join(f"({part})" if " " in part else part for part in parts)


def finqa(record: Record) -> Worked:
    """A page of a report. `answer` is for display and may be empty; `exe_ans` is the result."""
    # Pages are padded with sentences that are only a full stop.
    before, after = (
        " ".join(line for line in map(_one_line, record[name]) if line.strip(". "))
        for name in ("pre_text", "post_text")
    )
    table = "\n".join(" | ".join(map(_one_line, cells)) for cells in record["table"])
    context = "\n\n".join(filter(None, [before, table, after]))
    qa, executed = record["qa"], record["qa"]["exe_ans"]
    question, shown = (
        _one_line(re.sub(r"\\+n?", " ", _one_line(text)))
        for text in (qa["question"], qa.get("answer", ""))
    )
    if isinstance(executed, str):
        return Worked(EvaluationQuestion(question, executed, context=context), "table")
    answer = shown if re.search(r"\d", shown) else number_text(executed)
    gold = EvaluationQuestion(question, answer, context=context, value=float(executed))
    return Worked(gold, "table")


# AQuA, whose rationales name the letter of the answer in many ways

_LETTERS = "ABCDE"
_OPTION_LABEL = re.compile(r"^\(?([A-E])\) ?(?:[(\[]?\1(?:[)\]]|\.(?![A-Z])) ?)*", re.IGNORECASE)
_POINTS_TO_CHOICES = re.compile(
    r"\b(?:(?:of|among) (?:the )?(?:following|below)|which of|(?:of|among) these"
    r"|which (?:one|pair)|odd (?:man|one)|options?|(?:answer )?choices)\b",
    re.IGNORECASE,
)
_ANSWER_NEEDS_CHOICES = re.compile(
    r"\b(?:none|all of|both|cannot be|can't be|inadequate|insufficient)\b", re.IGNORECASE
)
_LETTER_IN_USE = re.compile(
    r"\b(?i:options?|choices?|answers?) \(?[A-E]\b|(?<![\w)])\([A-E]\)|\bonly [A-E] does\b"
)
_NOUN = r"(?:answer|ans|option|choice|OA)"
_LEAD = (
    r"(?:(?:so|thus|hence|therefore|and|then|clearly)\b[ ,]*)?"
    r"(?:(?:the|my|our) )?(?:(?:correct|right|final|required|best) )?"
)
_IS = r"(?:is|(?:will|would|must|should) be)"
_LINK = rf"(?:[ :=.,>-]|\b(?:{_IS}|option|choice)\b){{0,8}}"
_LETTER = r"""[(\['"]?(?P<letter>[A-E])\b(?!['’]s)[)\]'"]?"""
_IS_RIGHT = rf" ?is (?:the )?(?:(?:correct|right|best)(?: {_NOUN}| one)?|{_NOUN})\b"
_pattern: Callable[[str], re.Pattern[str]] = partial(re.compile, flags=re.IGNORECASE)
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


def aqua(record: Record) -> Worked:
    """Multiple-choice algebra, shown as if there were no letters to choose from."""
    choices = tuple(map(_aqua_choice, record["options"]))
    lettered, letter = dict(zip(_LETTERS, choices, strict=False)), record["correct"].strip().upper()
    if letter not in lettered:
        raise ValueError(f"correct is {letter!r}, which is not one of the options")
    question, answer = _tidy_lines(_repaired(record["question"])), lettered[letter]
    rationale = _without_answer_letter(_repaired(record["rationale"]), letter, answer)
    # Some rationales say nothing but the letter.
    rationale = rationale or f"This gives {answer}."
    shown: Sequence[str] = ()
    if _LETTER_IN_USE.search(rationale):
        shown = [f"({key}) {text}" for key, text in lettered.items()]
    elif _POINTS_TO_CHOICES.search(question) or _ANSWER_NEEDS_CHOICES.match(answer):
        shown = choices
    gold = EvaluationQuestion(question, answer, choices=choices)
    return Worked(gold, "arithmetic", rationale=rationale, shown_choices=shown)


def _aqua_choice(option: str) -> str:
    """Options look like `A)21`, sometimes `A)A)59`. One that is only a label keeps its letter."""
    option = _one_line(_repaired(option))
    return _short_answer(_OPTION_LABEL.sub("", option)) or option.rstrip(").")[-1:]


def _repaired(text: str) -> str:
    """Undo the damage of the set's web sources, where `×` became `Ã—`."""
    if text.isascii():
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)


def _without_answer_letter(text: str, letter: str, answer: str) -> str:
    """Return a rationale without headings, greetings and statements of the answer's letter."""
    lines = []
    for line in _tidy_lines(text.replace("@NL", "\n")).splitlines():
        line = _without_verdict(_CHATTER.sub("", line).strip(), letter, answer)
        line = _HEADING.sub("", line)
        if re.search(r"\w", line) and line.strip("().") != letter:
            lines.append(line)
    if lines and (ending := _LETTER_AT_END.search(lines[-1])) and ending["letter"] == letter:
        lines[-1] = lines[-1][: ending.start()]
    return _tidy_lines("\n".join(lines))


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


# Questions with sub-questions


def strategyqa(record: Record) -> Worked:
    """Sub-questions have no answers, so the facts follow them as the rationale."""
    # "#!" is "#1" typed with Shift held down.
    texts = [_one_line(text).replace("#!", "#1") for text in record["decomposition"]]
    earlier = [f"the answer to question {n}" for n in range(1, len(texts) + 1)]
    # Those words bring their own article.
    steps = [(_filled_in(re.sub(r"\ban? (?=#\d\b)", "", text), earlier), "") for text in texts]
    facts = (re.sub(r"(?<=[\w)])$", ".", _one_line(fact)) for fact in record["facts"])
    gold = EvaluationQuestion(_one_line(record["question"]), "yes" if record["answer"] else "no")
    return Worked(gold, "yes-no", steps, " ".join(facts))


def musique(record: Record) -> Worked:
    """Steps point to earlier answers as `#1`, and many are relations: `Green >> performer`."""
    steps: list[tuple[str, str]] = []
    for text, answer in _hops(record["question_decomposition"]):
        subject, arrow, relation = text.partition(">>")
        text = _relation_question(subject, relation) if arrow else text
        steps.append((_filled_in(text, [earlier for _, earlier in steps]), answer))
    gold = EvaluationQuestion(
        _one_line(record["question"]),
        _short_answer(record["answer"]),
        aliases=tuple(map(_one_line, record.get("answer_aliases", ()))),
        passages=tuple(
            Passage(
                _one_line(each["title"]), each["paragraph_text"], bool(each.get("is_supporting"))
            )
            for each in record.get("paragraphs", ())
        ),
    )
    return Worked(gold, "multi-hop", steps)


def morehopqa(record: Record) -> Worked:
    """A two-hop question with one more step of calculation or common sense."""
    hops = record["question_decomposition"]
    gold = _hotpot(record, [hop.get("paragraph_support_title") or "" for hop in hops])
    return Worked(gold, "multi-hop", _hops(hops))


def two_wiki(record: Record) -> Worked:
    """There are no sub-questions, but each triple of evidence is the answer to one."""
    triples = dict.fromkeys(tuple(map(_one_line, triple)) for triple in record["evidences"])
    steps = [(_relation_question(subject, relation), end) for subject, relation, end in triples]
    kind = "comparison" if "comparison" in record["type"] else "multi-hop"
    return Worked(_hotpot(record), kind, steps)


def subqa(record: Record) -> Worked:
    """A question of HotpotQA, joined with its two sub-questions from the set's other files."""
    return Worked(_hotpot(record), "multi-hop", _hops(record["subqa_steps"]))


def _hotpot(record: Record, supporting: Sequence[str] = ()) -> EvaluationQuestion:
    """Read HotpotQA's layout, which three sets build on."""
    titles = supporting or [title for title, _ in record.get("supporting_facts", ())]
    passages = tuple(
        Passage(_one_line(title), " ".join(map(_one_line, lines)), title in titles)
        for title, lines in record.get("context", ())
    )
    answer = _short_answer(record["answer"])
    return EvaluationQuestion(_one_line(record["question"]), answer, passages=passages)


def _hops(hops: Sequence[Record]) -> list[tuple[str, str]]:
    return [(_one_line(hop["question"]), _short_answer(hop["answer"])) for hop in hops]


def _filled_in(text: str, earlier: Sequence[str]) -> str:
    """Put earlier answers in place of `#1`. A number that no step has is a name: `#9 Dream`."""
    by_mark = {str(n): words for n, words in enumerate(earlier, start=1)}
    return re.sub(r"# ?(\d+)", lambda mark: by_mark.get(mark[1], mark[0]), text)


def _relation_question(subject: str, relation: str) -> str:
    """Ask for a relation in words: (`Green`, `performer`) gives `Who performed Green?`."""
    relation = relation.strip().lower()
    if relation in _QUESTIONS:
        template = _QUESTIONS[relation]
    elif relation.endswith(" by"):
        template = f"Who was {{}} {relation}?"
    elif relation.endswith((" of", " in", " on", " at", " to", " for", " from", " with")):
        template = f"What is {{}} {relation}?"
    else:
        template = f"What is the {relation} of {{}}?"
    return template.replace("{}", subject.strip())
