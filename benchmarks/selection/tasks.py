"""Tasks whose data sets record the structure of each question's output."""

import csv
import json
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmarks.selection.geoquery import compact_sql
from langchain_icat import load_examples

QUESTIONS = 400
OUT_OF_SCOPE = "NO_NODES_DETECTED"
# What the starter pool is asked.
SETS = {
    "2Wiki": "2wikimultihopqa/dev_4000_no_context.json",
    "MuSiQue": "musique/dev_no_paragraphs.json",
    "StrategyQA": "strategyqa/dev.json",
    "SVAMP": "svamp/SVAMP.json",
    "FinQA": "finqa/test_100.json",
    "TabMWP": "tabmwp/problems_test1k.json",
}
_FOLDS = 3
# An operator follows an operand, which tells subtraction from a minus sign.
_OPERATOR = re.compile(r"[\d.)]\s*([-+*/])")
_CALCULATION = re.compile(r"<<([^=>]*)=")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_SQL_FORM = re.compile(
    r"\b(?:select|distinct|from|join|where|and|or|not|in|like|between|group|having|order|desc"
    r"|limit|union|intersect|except|count|sum|avg|min|max)\b|[<>!]=|[<>=]"
)
_PROGRAM = re.compile(
    r"(?:^|[|;&`]|[$<]\(|-exec(?:dir)? |-ok |\b(?:xargs|sudo)(?: +(?:-\S+|\{\}|\d+))* )"
    r"\s*(?:[\w/]*/)?([a-z][\w.-]*)(?![\w=])"
)


class Case(NamedTuple):
    """A question with its gold output. Cases of one `group` stay on one side of a split."""

    question: str
    answer: str
    structure: str
    reasoning: str = ""
    group: str = ""

    def example(self):
        """Return a plain example, without the structure, so that no selector can read it."""
        reasoning = {"reasoning": self.reasoning} if self.reasoning else {}
        answer = {"answer": self.answer} if self.answer else {}
        return {"question": self.question, **reasoning, **answer}


@dataclass(frozen=True)
class Task:
    """A pool, the questions to report, and those on which settings are chosen.

    No development question is reported by any task. Where a data set is small they are a part
    of the pool, and `development_rounds` holds them out in turn.
    """

    name: str
    pool: list[Case]
    reported: list[Case]
    development: list[Case]

    def examples(self):
        """Return the pool as plain examples."""
        return [case.example() for case in self.pool]

    def development_rounds(self):
        """Return tasks that ask the development questions in place of the reported ones."""
        if set(self.pool).isdisjoint(self.development):
            return [replace(self, reported=self.development)]
        groups = list(dict.fromkeys(map(_group, self.development)))
        return [
            replace(
                self,
                pool=[case for case in self.pool if _group(case) not in held],
                reported=[case for case in self.development if _group(case) in held],
            )
            for held in (set(groups[fold::_FOLDS]) for fold in range(_FOLDS))
        ]


def load_task(name, data):
    """Return one of `TASKS`, from the folder that holds a folder for each data set."""
    return Task(name, *TASKS[name](data))


def type_and_relations(record):
    return f"{record['type']}: {', '.join(relation for _, relation, _ in record['evidences'])}"


def operators(record):
    """Return the set of operators in a GSM8K, SVAMP or MultiArith solution, as sorted text."""
    if "Equation" in record:
        expressions = [record["Equation"]]
    else:
        expressions = record.get("lEquations") or _CALCULATION.findall(record["answer"])
    return "".join(sorted({sign for text in expressions for sign in _OPERATOR.findall(text)}))


def sql_form(query):
    """Return a query's keywords and comparisons, in order."""
    return " ".join(_SQL_FORM.findall(_QUOTED.sub("", query).lower()))


def programs(command):
    """Return the set of programs that a shell command names, as sorted text."""
    return " ".join(sorted(set(_PROGRAM.findall(_QUOTED.sub("''", command)))))


def _wiki(data):
    return _split(
        1000, _worked(type_and_relations, data / "2wikimultihopqa/dev_4000_no_context.json")
    )


def _musique(data):
    path = data / "musique/dev_no_paragraphs.json"
    return _split(1000, _worked(lambda record: record["id"].partition("__")[0], path))


def _arithmetic(data):
    pool = _worked(operators, data / "gsm8k/train.jsonl")[:2000]
    asked = _worked(operators, data / "svamp/SVAMP.json", data / "multiarith/MultiArith.json")
    return _split(len(pool), pool + asked)


def _geoquery(data, split):
    """Split by question, or by query, so that no example has a question's structure."""
    cases, trains = [], {"question": set(), "query": set()}
    for record in _records(data / "geoquery/geography.json"):
        query = compact_sql(record["sql"][0])
        structure = _QUOTED.sub("?", query)
        for sentence in record["sentences"]:
            question, answer = sentence["text"], query
            for name, value in sentence["variables"].items():
                question, answer = question.replace(name, value), answer.replace(name, value)
            cases.append(Case(question, answer, structure, group=structure * (split == "query")))
            if sentence["question-split"] != "test":
                trains["question"].add(question)
            if record["query-split"] == "train":
                trains["query"].add(question)
    cases = _shuffled(cases)
    pool = [case for case in cases if case.question in trains[split]]
    seen = set(map(_group, pool))
    unreported = trains["question"] & trains["query"]
    return (
        pool,
        [case for case in cases if _group(case) not in seen],
        [case for case in pool if case.question in unreported],
    )


def _spider(data):
    cases = _shuffled(
        Case(r["question"], " ".join(r["query"].split()), sql_form(r["query"]), group=r["db_id"])
        for r in _records(data / "spider/dev.json")
    )
    asked = sorted({case.group for case in cases})[::3]
    pool = [case for case in cases if case.group not in asked]
    return pool, [case for case in cases if case.group in asked], pool


def _break(data):
    cases = (
        Case(
            " ".join(row["question_text"].split()),
            "; ".join(" ".join(step.split()) for step in row["decomposition"].split(";")),
            row["operators"],
        )
        for row in _records(data / "break/dev.csv")
    )
    return _split(2000, _shuffled(cases))


def _nl2bash(data):
    lines = [(data / f"nl2bash/all.{end}").read_text("utf-8").split("\n") for end in ("nl", "cm")]
    cases = (Case(text, command, programs(command)) for text, command in zip(*lines, strict=True))
    return _split(2000, _shuffled(cases))


def banking(data):
    """Return Banking77's training set, and the messages of its test set that are not in it."""
    train, test = (
        _labelled(
            (row["text"], row["category"]) for row in _records(data / f"banking77/{name}.csv")
        )
        for name in ("train", "test")
    )
    known = {case.question for case in train}
    return train, [case for case in test if case.question not in known]


def sofmattress(data):
    """Return a live bot's pool and its users' messages, of which some are `OUT_OF_SCOPE`."""
    train, test = (_records(data / f"hint3/sofmattress_{name}.csv") for name in ("train", "test"))
    asked = [Case(row["sentence"], row["label"], row["label"]) for row in test]
    return _labelled((row["sentence"], row["label"]) for row in train), asked


def at_most(count, cases):
    """Return the first `count` cases of each structure."""
    seen = Counter()
    return [c for c in cases if seen.update([c.structure]) or seen[c.structure] <= count]


def by_kind(source):
    """Return the examples of a set, with their kind as their structure."""
    return _shuffled(
        Case(e["question"], e["answer"], e["kind"], e["reasoning"]) for e in load_examples(source)
    )


def borrowed(data):
    """Return a pool of tables, arithmetic and trivia, and FinQA's questions, like none of them."""

    def cases(path, kind, size=None):
        examples = load_examples(data / path)[:size]
        return [Case(e["question"], e["answer"], kind, e.get("reasoning", "")) for e in examples]

    pool = cases("tabmwp/problems_dev1k.json", "numbers", 300)
    pool += cases("gsm8k/train.jsonl", "numbers", 200)
    pool += cases("musique/dev_no_paragraphs.json", "trivia", 200)
    return pool, cases("finqa/test_100.json", "numbers")


def _banking(data, choose):
    train, test = banking(data)
    return choose(train), test[:1000], train[-1000:]


def _sofmattress(data):
    pool, asked = sofmattress(data)
    return pool, [case for case in asked if case.answer != OUT_OF_SCOPE], pool


def _snips(data, label):
    records = _records(data / "snips/requests.jsonl")
    train, test = (
        _labelled((r["text"], label(r)) for r in records if r["split"] == split)
        for split in ("train", "validate")
    )
    known = {case.question for case in train}
    return train, [case for case in test if case.question not in known], train


STRUCTURES = {
    "2Wiki": _wiki,
    "MuSiQue": _musique,
    "Arithmetic": _arithmetic,
    "GeoQuery": lambda data: _geoquery(data, "question"),
    "Spider": _spider,
    "Break": _break,
    "NL2Bash": _nl2bash,
}
LABELS = {
    "Banking77, 10 a label": lambda data: _banking(data, lambda train: at_most(10, train)),
    "Banking77, whole": lambda data: _banking(data, list),
    "sofmattress": _sofmattress,
    "SNIPS, intents": lambda data: _snips(data, lambda record: record["intent"]),
    "SNIPS, tool calls": lambda data: _snips(
        data, lambda record: f"{record['intent']}({', '.join(sorted(record['slots']))})"
    ),
}
TASKS = {**STRUCTURES, **LABELS}


def _labelled(pairs):
    return _shuffled(Case(" ".join(text.split()), label, label) for text, label in pairs)


def _group(case):
    return case.group or case.question


def _split(pool_size, cases):
    rest = cases[pool_size:]
    return cases[:pool_size], rest[:QUESTIONS], rest[QUESTIONS:][:QUESTIONS]


def _worked(structure, *paths):
    """Return the cases of data sets that `load_examples` writes the reasoning for."""
    return _shuffled(
        Case(example["question"], example["answer"], structure(record), example["reasoning"])
        for path in paths
        for example, record in zip(load_examples(path), _records(path), strict=True)
    )


def _shuffled(cases):
    """Return one case for each distinct question that has a structure."""
    distinct = list({case.question: case for case in cases if case.structure}.values())
    random.Random(0).shuffle(distinct)
    return distinct


def _records(path):
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return list(csv.DictReader(file))
        return [json.loads(line) for line in file] if path.suffix == ".jsonl" else json.load(file)
