"""Time our selectors beside LangChain's on Chroma, with the same model, in one run.

    python -m benchmarks.speed [DATA] --folder FOLDER [--only PART]... [--device cuda]

FOLDER keeps the stores, so an interrupted run resumes. docs/results.md has the method, the
files in DATA and the results.
"""

import tempfile
import uuid
from functools import partial
from pathlib import Path
from statistics import fmean, median

from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector

from benchmarks.arguments import data_parser
from benchmarks.timing.clock import asking, print_header, print_row, race, timed, with_ratio
from benchmarks.timing.pools import PEER, K, Pools
from benchmarks.timing.startup import startup
from langchain_icat import (
    ChromaExampleStore,
    FTDExampleSelector,
    KNNExampleSelector,
    TunedExampleSelector,
)
from tests.stand_ins.chroma_server import ChromaServer

SELECTORS = {"Tuned": TunedExampleSelector, "KNN": KNNExampleSelector, "FTD": FTDExampleSelector}
SHORTLISTS = (20, 50, 100)
QUESTIONS = 200
BUILDS = 2
# Exact FTD takes time in proportion to the pool, and is not meant for more.
_MOST_FOR_FTD = 10_000


def selection(pools, sizes):
    print_header("Pool", f"{PEER}, ms", *(c for n in SELECTORS for c in (f"{n}, ms", "Ratio")))
    for pool in ("strategyqa", *sizes):
        with pools.opened(pool) as (store, peer):
            kinds = [name for name in SELECTORS if name != "FTD" or store.count() <= _MOST_FOR_FTD]
            ours = {name: SELECTORS[name](store, k=K) for name in kinds}
            times, _ = _race({PEER: peer, **ours}, pools.questions(pool, QUESTIONS))
            cells = (cell for name in ours for cell in with_ratio(times[name], times[PEER]))
            size = store.count()
            title = "Banking77" if pool in sizes else "StrategyQA"
            print_row(f"{title}, {size:,}", f"{times[PEER]:.1f}", *cells)


def building(pools, size):
    def theirs(examples):
        return SemanticSimilarityExampleSelector.from_examples(
            examples, pools.embeddings, Chroma, K, ["question"], collection_name=uuid.uuid4().hex
        )

    def in_folder(examples):
        with tempfile.TemporaryDirectory() as folder:
            store = ChromaExampleStore(folder, encoder=pools.encoder)
            store.add_examples(examples)
            TunedExampleSelector(store).tune()

    builders = {
        f"{PEER}, Chroma in memory": theirs,
        "Tuned, in memory": partial(TunedExampleSelector.from_examples, encoder=pools.encoder),
        "Tuned, Chroma in a folder": in_folder,
    }
    examples = pools.examples(size)
    # The first round only loads what each needs.
    _, *rounds = (
        [timed(build, part)[1] for build in builders.values()]
        for part in [examples[:200], *[examples] * BUILDS]
    )
    seconds = [median(each) for each in zip(*rounds, strict=True)]
    print_header(f"Build {size:,} examples", "Seconds", "Ratio")
    for name, taken in zip(builders, seconds, strict=True):
        print_row(name, *with_ratio(taken, seconds[0]))


def on_a_server(pools, size):
    with ChromaServer(pools.folder(size)) as server:
        store, peer = pools.contestants(server.client())
        print_header(
            f"{size:,} examples on a server", "Recall", "Select, ms", f"{PEER}, ms", "Ratio"
        )
        questions = pools.questions(size, QUESTIONS)
        exact = list(map(asking(TunedExampleSelector(store, k=K)), questions))
        # A store of their own, which has not loaded the pool.
        remote, _ = pools.contestants(server.client())
        ours = {n: TunedExampleSelector(remote, k=K, shortlist=n) for n in SHORTLISTS}
        times, found = _race({PEER: peer, **ours}, questions)
        for n in SHORTLISTS:
            recall = fmean(len({*a} & {*b}) / K for a, b in zip(found[n], exact, strict=True))
            taken, ratio = with_ratio(times[n], times[PEER])
            print_row(f"shortlist={n}", f"{recall:.3f}", taken, f"{times[PEER]:.1f}", ratio)


def _race(selectors, questions):
    return race({name: asking(selector) for name, selector in selectors.items()}, questions)


def main():
    parts = {
        "stores": lambda: [pools.folder(name) for name in ("strategyqa", *sizes)],
        "selection": lambda: selection(pools, sizes),
        "building": lambda: building(pools, sizes[len(sizes) // 2]),
        "startup": lambda: startup(pools),
        "server": lambda: on_a_server(pools, sizes[-1]),
    }
    parser = data_parser(__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 10_000, 75_000])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    pools, sizes = Pools(options.data, options.folder, options.device), options.sizes
    for name in options.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
