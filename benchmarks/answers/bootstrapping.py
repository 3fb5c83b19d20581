"""A pool whose reasoning the model wrote, against the same pairs without it."""

import random
import warnings

from benchmarks.answers.chat_model import ChatModel
from langchain_icat import (
    FTDExampleSelector,
    RandomExampleSelector,
    bootstrap_examples,
    create_icat_chain,
    load_examples,
)
from langchain_icat.evaluation import compare

NAME = "Bootstrapping"
PAIRS = 48
QUESTIONS = 48
_K = 2
_REPLY_TOKENS = 120


def measure(data, runner, limit=None, out=None):
    """Return `compare`'s summary on MultiArith, with the number of `pairs` and of those `kept`."""
    examples = load_examples(data / "multiarith/MultiArith.json")
    pairs = list({each["question"]: _bare(each) for each in examples}.values())
    random.Random(0).shuffle(pairs)
    pairs, cases = pairs[:PAIRS], pairs[PAIRS:][: limit or QUESTIONS]
    model = ChatModel(runner, _REPLY_TOKENS)
    # One set of demonstrations for all pairs, so that the model reads it once.
    shown = RandomExampleSelector.from_examples(
        load_examples("starter"), per_question=False, filter={"kind": "arithmetic"}
    )
    written = bootstrap_examples(pairs, _chain(model, shown), concurrency=len(pairs))
    pools = {"Bare": list(map(_bare, written)), "Written": written}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*bootstrap_examples")
        apps = {
            name: _chain(model, FTDExampleSelector.from_examples(pool, k=_K))
            for name, pool in pools.items()
        }
        summary = compare(apps, cases, out=out, concurrency=len(cases))
    return {**summary, "pairs": len(pairs), "kept": len(written)}


def _chain(model, selector):
    return create_icat_chain(model, selector, follow_up=False)


def _bare(example):
    return {"question": example["question"], "answer": example["answer"]}
