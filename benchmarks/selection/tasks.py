"""Three tasks whose data sets record each question's reasoning structure."""

import json
import random
import re
from dataclasses import dataclass

from langchain_icat import load_examples

TUNING_QUESTIONS = 300
REPORTED_QUESTIONS = 500
# An operator follows an operand, which tells subtraction from a minus sign.
_OPERATOR = re.compile(r"[\d.)]\s*([-+*/])")
_CALCULATION = re.compile(r"<<([^=>]*)=")


@dataclass(frozen=True)
class Task:
    """A pool and two sets of questions. Each maps texts to structures, and no text is in two."""

    name: str
    pool: dict[str, str]
    tuning: dict[str, str]
    reported: dict[str, str]

    def examples(self):
        """Return the pool without its structures, so that no selector can read them."""
        return [{"question": text} for text in self.pool]


def type_and_relations(record):
    return f"{record['type']}: {', '.join(relation for _, relation, _ in record['evidences'])}"


def operators(record):
    """Return the set of operators in a GSM8K, SVAMP or MultiArith solution, as sorted text."""
    if "Equation" in record:
        expressions = [record["Equation"]]
    else:
        expressions = record.get("lEquations") or _CALCULATION.findall(record["answer"])
    return "".join(sorted({sign for text in expressions for sign in _OPERATOR.findall(text)}))


def step_count(record):
    return str(len(record["decomposition"]))


def load_tasks(data):
    """Return the tasks, from the folder that holds one folder for each data set."""
    wiki = _shuffled(type_and_relations, data / "2wikimultihopqa/dev_4000_no_context.json")
    gsm8k = _shuffled(operators, data / "gsm8k/train.jsonl")
    targets = _shuffled(operators, data / "svamp/SVAMP.json", data / "multiarith/MultiArith.json")
    strategy = _shuffled(step_count, data / "strategyqa/train.json")
    return [
        _task("2Wiki", wiki[:1000], wiki[1000:]),
        _task("Arithmetic", gsm8k[:800], targets),
        _task("StrategyQA", strategy[:1000], strategy[1000:]),
    ]


def _task(name, pool, questions):
    reported = questions[TUNING_QUESTIONS:][:REPORTED_QUESTIONS]
    return Task(name, dict(pool), dict(questions[:TUNING_QUESTIONS]), dict(reported))


def _shuffled(structure, *paths):
    """Return (question, structure) for each distinct question that has a structure."""
    labelled = {}
    for path in paths:
        for example, record in zip(load_examples(path), _records(path), strict=True):
            if label := structure(record):
                labelled.setdefault(example["question"], label)
    pairs = list(labelled.items())
    random.Random(0).shuffle(pairs)
    return pairs


def _records(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file] if path.suffix == ".jsonl" else json.load(file)
