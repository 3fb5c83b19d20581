"""Time FTD selection against LangChain's selector and against brute force, in one run.

    python -m benchmarks.speed [DATA] [--only strategyqa|gsm8k] [--device cuda]

docs/benchmarks.md has the method, the files in DATA and the results.
"""

import tempfile
import uuid
from statistics import median
from unittest.mock import patch

from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector
from langchain_huggingface import HuggingFaceEmbeddings

from benchmarks.arguments import data_parser
from benchmarks.timing.brute_force import BruteForce
from benchmarks.timing.clock import fresh_costs, race, timed
from benchmarks.timing.questions import asking, sample_questions
from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder, load_examples
from langchain_icat.frechet import bounds, kernels

K = 6
BUILDS = 3


def in_folder(examples, folder, encoder):
    """Return a selector over a new store, with all that its first selection would have to do."""
    selector = FTDExampleSelector(ChromaExampleStore(folder, encoder=encoder), k=K)
    selector.store.add_examples(examples)
    selector.select_with_scores("Ready?")
    return selector


def against_langchain(data, scratch, encoder):
    pool = load_examples(data / "strategyqa/train.json")
    embeddings = HuggingFaceEmbeddings(
        model_name=encoder.name, model_kwargs={"device": encoder.device}
    )
    builders = {
        "LangChain, Chroma in memory": lambda examples, name: (
            SemanticSimilarityExampleSelector.from_examples(
                examples, embeddings, Chroma, K, ["question"], collection_name=name
            )
        ),
        "FTD, in memory": lambda examples, _: FTDExampleSelector.from_examples(
            examples, k=K, encoder=encoder
        ),
        "FTD, Chroma in a folder": lambda examples, name: in_folder(
            examples, f"{scratch}/{name}", encoder
        ),
    }
    selectors, seconds = {}, {name: [] for name in builders}
    for examples in [pool[:50], *[pool] * BUILDS]:
        for name, build in builders.items():
            selectors[name], taken = timed(build, examples, uuid.uuid4().hex)
            seconds[name].append(taken)
    builds = {name: median(taken[1:]) for name, taken in seconds.items()}
    questions = sample_questions(data / "strategyqa/dev.json", 200)
    selects, _ = race({name: asking(each) for name, each in selectors.items()}, questions)
    peer = next(iter(builders))
    print(f"| StrategyQA, {len(pool):,} examples | Select, ms | Ratio | Build, s | Ratio |")
    print("|---|---:|---:|---:|---:|")
    for name in builders:
        select, build = selects[name], builds[name]
        print(
            f"| {name} | {select:.1f} | {select / selects[peer]:.2f} "
            f"| {build:.1f} | {build / builds[peer]:.2f} |"
        )


def against_brute_force(data, scratch, encoder):
    pool = load_examples(data / "gsm8k/train.jsonl")
    questions = sample_questions(data / "svamp/SVAMP.json", 40)
    selector, build = timed(in_folder, pool, f"{scratch}/gsm8k", encoder)
    brute = BruteForce([example["question"] for example in pool], encoder)

    def without_integers(text):
        with patch.object(bounds, "best_kernel", lambda _: kernels.FloatKernel):
            return asking(selector)(text)

    contestants = {
        "Batched SVD": lambda text: brute.nearest(text, K),
        f"FTD, {kernels.best_kernel(encoder.device).__name__}": asking(selector),
        **({"FTD, FloatKernel forced": without_integers} if encoder.device == "cpu" else {}),
    }
    times, found = race(contestants, questions)
    print(f"\n| GSM8K, {len(pool):,} examples | Select, ms | Speed-up | Same top {K} |")
    print("|---|---:|---:|---:|")
    for name, taken in times.items():
        same = sum(set(a) == set(b) for a, b in zip(found[name], found["Batched SVD"], strict=True))
        speed_up = times["Batched SVD"] / taken
        print(f"| {name} | {taken:.1f} | {speed_up:.1f} | {same} of {len(questions)} |")
    reopen, megabytes = fresh_costs(f"{scratch}/gsm8k", questions)
    in_memory, built_megabytes = fresh_costs(pool, questions)
    adds = [timed(selector.add_example, {"question": text})[1] for text in questions]
    print(
        f"\nBuilt in {build:.1f} s and reopened in {reopen:.2f} s ({reopen / build:.1%}), taking "
        f"{megabytes:.0f} MB beyond the encoder. Adding one took {1000 * median(adds):.0f} ms."
        f"\nBuilt in memory in {in_memory:.1f} s, taking {built_megabytes:.0f} MB."
    )


def main():
    parts = {"strategyqa": against_langchain, "gsm8k": against_brute_force}
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [options.only] if options.only else parts:
            parts[name](options.data, scratch, TransformerEncoder(device=options.device))


if __name__ == "__main__":
    main()
