"""Measure the reply parser on real model replies, and its speed on hostile text.

    python benchmarks/parser_accuracy.py REPLIES [--show]
    python benchmarks/parser_accuracy.py --speed

REPLIES is a folder of JSON Lines files with the keys `reply`, `gold`, `reference_answer` and
`reference_correct`. Which replies count, and what counts as right, is decided here without the
parser's help.
"""

import argparse
import json
import math
import re
import time
from collections import Counter
from pathlib import Path

from langchain_core.exceptions import OutputParserException

from langchain_icat.parsing import ReplyStream, parse_reply, read_reply

EXPLICIT = re.compile(
    r"answer(?: \([^)]*\))? is\b|(?<!intermediate )answer[*\"]*:|final answer\W*$"
    r"|\\boxed|<answer>|^A: |^#### *-?\d+\s*$",
    re.IGNORECASE | re.MULTILINE,
)
NUMBER = re.compile(r"-?\$?(?:\d[\d,]*(?:\.\d+)?|\.\d+)")
TRUTH_VALUES = {"true": "yes", "false": "no"}
LONGEST_SHORT_ANSWER = 6
COLUMNS = ("replies", "counted", "right", "in a sentence", "wrong", "refused")
HOSTILE_UNITS = (
    *("{", "}", "*", " ", "\n", "#", "\\", "1", "A. ", "a.", '{"a":', "<think>", "\\boxed{"),
    *("the answer is ", "Answer: 1\n", "Final Answer:\n", "[Question 2]: a\n", "#### 1\n"),
    "Some ordinary reasoning, in which 4 boxes hold 4 * 6 = 24 eggs.\n",
)


def has_explicit_answer(reply):
    """Whether an answer marker stands outside the model's thoughts."""
    visible = reply.rpartition("</think>")[2].partition("<think>")[0]
    return bool(EXPLICIT.search(visible))


def words(value):
    found = re.findall(r"\w+", str(value).lower())
    return [TRUTH_VALUES.get(word, word) for word in found]


def numbers(value):
    text = str(value).replace("−", "-")
    return [float(re.sub(r"[$,]", "", number)) for number in NUMBER.findall(text)]


def states(answer, expected):
    """Whether `answer` gives `expected`: as its first number, its first word, or all its words."""
    if words(expected) in (["yes"], ["no"]) or re.fullmatch("[A-Ea-e]", str(expected)):
        return words(re.sub(r"(?i)^option ", "", answer))[:1] == words(expected)
    if NUMBER.fullmatch(str(expected)):
        found = numbers(answer.rpartition("=")[2])
        return bool(found) and math.isclose(found[0], numbers(expected)[0], rel_tol=1e-9)
    return words(answer) == words(expected)


def expected_answer(record):
    """Return the source's reading if that is right, else `None`."""
    gold, reference = record["gold"], record["reference_answer"]
    if record["reference_correct"] is not None:
        if not record["reference_correct"]:
            return None
        return gold if reference is None or isinstance(gold, bool) else reference
    if reference is None:
        # This source has no extractor, so the reply's last number stands in for one.
        return gold if numbers(record["reply"])[-1:] == numbers(gold) else None
    return reference if states(str(reference), gold) else None


def score(path, show):
    counts = Counter()
    with path.open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    for line_number, record in enumerate(records, start=1):
        counts["replies"] += 1
        reply, expected = record["reply"], expected_answer(record)
        if expected is None or not has_explicit_answer(reply):
            continue
        try:
            answer = parse_reply(reply).answer
            outcome = "right" if states(answer, expected) else "wrong"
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
    """The slower of a run of `unit` on its own and the same run where an answer is expected."""
    seconds = []
    for opening in ("", "Final Answer: "):
        text = (opening + unit * (size // len(unit)))[:size]
        start = time.process_time()
        read(text)
        seconds.append(time.process_time() - start)
    return max(seconds)


def report_speed(size):
    print(f"| Repeated text | Read {size // 10:,} | Read {size:,} | Stream {size:,} |")
    print("|---|---:|---:|---:|")
    for unit in HOSTILE_UNITS:
        runs = ((read_reply, size // 10), (read_reply, size), (stream, size))
        cells = (f"{cpu_seconds(read, unit, length):.3f}" for read, length in runs)
        print(f"| `{unit[:24]!r}` |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("replies", nargs="?", type=Path, help="folder of .jsonl files")
    task.add_argument("--speed", action="store_true", help="print CPU seconds on hostile text")
    parser.add_argument("--size", type=int, default=1_000_000, help="characters, for --speed")
    parser.add_argument("--show", action="store_true", help="print each wrong or refused reply")
    options = parser.parse_args()
    if options.speed:
        report_speed(options.size)
    else:
        report_accuracy(options.replies, options.show)


if __name__ == "__main__":
    main()
