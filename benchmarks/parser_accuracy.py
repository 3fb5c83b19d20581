"""Measure the reply parser on real model replies, and how its time grows on hostile text.

    python benchmarks/parser_accuracy.py REPLIES [--show]
    python benchmarks/parser_accuracy.py --speed

REPLIES is a folder of JSON Lines files with the keys `question`, `reply`, `gold`,
`reference_answer`, `reference_correct` and, for multiple choice, `options`. Which replies count,
and what counts as right, is decided here without the parser's help. The project ships no replies,
because some of their sources state no licence.

A reply counts if its source's own extractor read the gold answer from it, and that answer occurs
after the first marker outside its thoughts. A reading is right if it has the same option letter,
yes or no, words or first number as the source's reading or the gold answer.
"""

import argparse
import json
import math
import re
import time
from collections import Counter
from pathlib import Path

from langchain_core.exceptions import OutputParserException

from langchain_icat.parsing.output_parser import ReplyStream, parse_reply, read_reply

MARKER = re.compile(
    r"answer(?: \([^)]*\))? is\b|(?<!intermediate )answer[*\"]*:|final answer\W*$"
    r"|\\boxed|<answer>|^A: |^####(?= *-?\d+\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
NUMBER = re.compile(r"-?\$?(?:\d[\d,]*(?:\.\d+)?|\.\d+)")
LETTER = re.compile(r"(?:[Oo]ption )?\(?([A-Ea-e])(?:[).,:]|$| -)")
TRUTH_VALUES = {"true": "yes", "false": "no"}
LONGEST_SHORT_ANSWER = 6
COLUMNS = ("replies", "unstated", "counted", "right", "in a sentence", "wrong", "refused")
HOSTILE_UNITS = (
    *("{", "}", "*", " ", "\n", "#", "\\", "$", "1", "1+", "A. ", "a.", "[", "[{", '{"a":'),
    *('{"a":1}', "<think>", "a<think>\n</think>", "\\boxed{", "\\boxed{1}, ", "```\n", "Wait. "),
    *("the answer is ", "Answer: 1\n", "Final Answer:\n", "[Question 2]: a\n", "#### 1\n"),
    *("[Final Answer]: 1\nWait.\n", "[Final Answer]:\n```\n", "`", "It is\n", "a\nNote: b\n"),
    *("<|a_b|>a", "So the answer is 1. ", '"\\', "Q1. a?\n", "Question: a\n", "\\boxed{1}\n"),
    *("[Rationale]:\n", "a <think>", " \n", "Q1: ", "Context:\n", "[Question 1]: a\n\nb\n"),
    "Some ordinary reasoning, in which 4 boxes hold 4 * 6 = 24 eggs.\n",
)
HOSTILE_OPENINGS = ("", "[Final Answer]: ", "Answer:\nIt is ", '{"answer": "')


def words(value):
    found = re.findall(r"\w+", str(value).lower())
    return [TRUTH_VALUES.get(word, word) for word in found]


def numbers(value):
    text = str(value).replace("−", "-").replace("{,}", ",")
    return [float(re.sub(r"[$,]", "", number)) for number in NUMBER.findall(text)]


def is_number(value):
    return bool(NUMBER.fullmatch(str(value)))


def is_letter(value):
    return bool(re.fullmatch("[A-Ea-e]", str(value)))


def same_number(found, expected):
    return math.isclose(found, numbers(expected)[0], rel_tol=1e-9)


def option_letter(record, expected):
    """Return the letter of the right option, if the question has options."""
    if is_letter(expected):
        return expected.upper()
    options = record.get("options") or []
    return "ABCDEFGH"[options.index(expected)] if expected in options else None


def gives(answer, expected, record):
    """Whether `answer` gives `expected`: as its option, first word, first new number or words."""
    if (letter := option_letter(record, expected)) and (chosen := LETTER.match(answer)):
        return chosen[1].upper() == letter
    if words(expected) in (["yes"], ["no"]) or is_letter(expected):
        return words(answer)[:1] == words(expected)
    if not is_number(expected):
        return words(answer) == words(expected)
    found = numbers(answer.rpartition("=")[2])
    if len(answer.split()) > LONGEST_SHORT_ANSWER:
        # "After 51 days they have 153 sacks" repeats a number of the question before its own.
        given = numbers(record["question"])
        found = [number for number in found if number not in given] or found
    return bool(found) and same_number(found[0], expected)


def expected_answer(record):
    """Return the source's reading if that is right, else `None`."""
    gold, reference = record["gold"], record["reference_answer"]
    if record["reference_correct"] is not None:
        if not record["reference_correct"]:
            return None
        return gold if reference is None or isinstance(gold, bool) else reference
    if reference is None:
        # This source has no extractor, so the reply's last number stands in for one.
        last = numbers(record["reply"])[-1:]
        return gold if last and last == numbers(gold) else None
    return reference if gives(str(reference), gold, record) else None


def after_first_marker(reply):
    """Return the text after the first answer marker outside the model's thoughts, if any."""
    visible = reply.rpartition("</think>")[2].partition("<think>")[0]
    marker = MARKER.search(visible)
    return visible[marker.end() :] if marker else None


def occurs(expected, text, record):
    """Whether `expected` is anywhere in `text`. Some references come from a second model call."""
    letter = option_letter(record, expected)
    if letter and re.search(rf"\b{letter}\b|\({letter.lower()}\)|\b{letter.lower()}[).]", text):
        return True
    if is_number(expected):
        return any(same_number(found, expected) for found in numbers(text))
    return not is_letter(expected) and set(words(expected)) <= set(words(text))


def score(path, show=False):
    counts = Counter()
    with path.open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    for line_number, record in enumerate(records, start=1):
        counts["replies"] += 1
        reply, expected = record["reply"], expected_answer(record)
        if expected is None or (ending := after_first_marker(reply)) is None:
            continue
        if not occurs(expected, ending, record):
            counts["unstated"] += 1
            continue
        try:
            answer = parse_reply(reply).answer
            # A source's own reading may carry a remark that the gold answer lacks.
            is_right = any(gives(answer, each, record) for each in (expected, record["gold"]))
            outcome = "right" if is_right else "wrong"
        except OutputParserException:
            answer, outcome = None, "refused"
        counts.update(("counted", outcome))
        if outcome == "right":
            counts["in a sentence"] += len(answer.split()) > LONGEST_SHORT_ANSWER
        elif show:
            print(f"{path.stem}:{line_number} {expected=} {answer=}\n    {reply[-240:]!r}")
    return counts


def report_accuracy(folder, show):
    rows = {path.stem: score(path, show) for path in sorted(folder.glob("*.jsonl"))}
    if not rows:
        raise SystemExit(f"{folder} holds no .jsonl files")
    rows["all"] = sum(rows.values(), Counter())
    print("| File |", " | ".join(map(str.capitalize, COLUMNS)), "| Rate |")
    print("|---|" + "---:|" * (len(COLUMNS) + 1))
    for name, counts in rows.items():
        rate = f"{counts['right'] / counts['counted']:.1%}" if counts["counted"] else ""
        print(f"| {name} |", " | ".join(str(counts[column]) for column in COLUMNS), f"| {rate} |")


def stream(text):
    reply = ReplyStream()
    for start in range(0, len(text), 16):
        reply.feed(text[start : start + 16])


def cpu_seconds(read, unit, size):
    """The slowest of a run of `unit` on its own and the same run where an answer is expected."""
    seconds = []
    for opening in HOSTILE_OPENINGS:
        text = (opening + unit * (size // len(unit)))[:size]
        start = time.process_time()
        read(text)
        seconds.append(time.process_time() - start)
    return max(seconds)


def report_speed(size):
    """Print CPU seconds at `size`, and their growth from a tenth of it: 10 is linear."""
    print(f"| Repeated to {size:,} characters | Read, s | Growth | Stream, s | Growth |")
    print("|---|---:|---:|---:|---:|")
    for unit in HOSTILE_UNITS:
        cells = []
        for read in (read_reply, stream):
            small, large = (cpu_seconds(read, unit, length) for length in (size // 10, size))
            cells += [f"{large:.3f}", f"{large / max(small, 1e-6):.1f}"]
        print(f"| `{unit[:24]!r}` |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("replies", nargs="?", type=Path, help="folder of .jsonl files")
    task.add_argument("--speed", action="store_true", help="print CPU seconds on hostile text")
    parser.add_argument("--size", type=int, default=100_000, help="characters, for --speed")
    parser.add_argument("--show", action="store_true", help="print each wrong or refused reply")
    options = parser.parse_args()
    if options.speed:
        report_speed(options.size)
    else:
        report_accuracy(options.replies, options.show)


if __name__ == "__main__":
    main()
