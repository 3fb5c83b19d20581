"""The prompts and demonstrations of the methods that borrow no examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.messages import SystemMessage
from langchain_core.prompts import ChatPromptTemplate

from langchain_icat.datasets import EvaluationQuestion, load_examples
from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.examples.values import as_text
from langchain_icat.parsing.whole_reply import read_reply
from langchain_icat.records import Decomposition
from langchain_icat.scoring.numeric import is_numeric

Example = dict[str, Any]

# Every method ends the same way and has the same parser, so that none loses by its format.
_ENDING = "Always end with one line that holds only the short answer:\n[Final Answer]: the answer"


def _prompt(instruction: str, request: str = "") -> ChatPromptTemplate:
    return ChatPromptTemplate(
        [SystemMessage(f"{instruction}\n{_ENDING}"), ("human", "{question}" + request)]
    )


DIRECT_PROMPT = _prompt("Answer the question directly, as in the examples.")
ZERO_SHOT_PROMPT = _prompt(
    "Work out the answer step by step, and write each step down before you answer.",
    "\nLet's think step by step, and give the final answer only after the steps.",
)
COT_PROMPT = _prompt("Answer the question, thinking step by step as in the examples.")
SELF_ASK_PROMPT = _prompt("Answer the question, asking yourself follow-ups as in the examples.")


def built_in_demonstrations(questions: Sequence[EvaluationQuestion]) -> list[Example]:
    """Return six model-written demonstrations of the task that most of the questions are."""
    kinds = [
        "table" if q.context else "arithmetic" if is_numeric(q.answer) else "multi-hop"
        for q in questions
    ]
    kind = max(sorted(set(kinds)), key=kinds.count)
    demonstrations = load_examples(Path(__file__).with_name("demonstrations.jsonl"))
    return [example for example in demonstrations if example["kind"] == kind]


def without_reasoning(example: Example) -> Example:
    """Return a demonstration for few-shot prompting."""
    return {**example, "reasoning": ""}


def as_chain_of_thought(example: Example) -> Example:
    """Return a demonstration that reasons in prose."""
    parts = _parts(example)
    from_steps = " ".join(f"{step.question} {step.answer or ''}".strip() for step in parts.steps)
    return {**example, "reasoning": parts.rationale or from_steps}


def as_self_ask(example: Example) -> Example:
    """Return a demonstration in the format of Press et al."""
    parts = _parts(example)
    lines = [f"Are follow up questions needed here: {'Yes' if parts.steps else 'No'}."]
    for step in parts.steps:
        lines.append(f"Follow up: {step.question}")
        lines += [f"Intermediate answer: {step.answer}"] if step.answer else []
    if parts.rationale and not any(step.answer for step in parts.steps):
        lines.append(parts.rationale)
    return {**example, "reasoning": "\n".join(lines)}


def cluster_representatives(
    texts: Sequence[str], count: int, encoder: TokenEncoder, seed: int
) -> list[int]:
    """Return the index of the text nearest to the centre of each k-means cluster, for auto-CoT."""
    from scipy.cluster.vq import kmeans, vq

    vectors = np.array([np.mean(np.asarray(tokens), axis=0) for tokens in encoder.encode(texts)])
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    centres, _ = kmeans(vectors, min(count, len(texts)), iter=5, rng=np.random.default_rng(seed))
    return sorted(set(vq(centres, vectors)[0].tolist()))


def _parts(example: Example) -> Decomposition:
    return read_reply(as_text(example.get("reasoning")))
