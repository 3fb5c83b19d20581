"""Time and memory from the start of a process to its first selection from a stored pool."""

import subprocess
import sys
import time
from statistics import median

import psutil

from benchmarks.timing.clock import print_header, print_row, with_ratio
from benchmarks.timing.pools import PEER, K

_STARTS = 3
_THEIRS = """
from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector
from langchain_huggingface import HuggingFaceEmbeddings
store = Chroma({peer!r}, HuggingFaceEmbeddings(model_name={model!r}), {folder!r})
selector = SemanticSimilarityExampleSelector(vectorstore=store, k={k})
"""
_OURS = """
from langchain_icat import ChromaExampleStore, {kind}ExampleSelector
selector = {kind}ExampleSelector(ChromaExampleStore({folder!r}), k={k})
"""
_SELECT = """
print(len(selector.select_examples({"question": "Can a llama swim?"})), flush=True)
input()
"""


def startup(pools):
    folder = str(pools.folder("strategyqa"))
    programs = {
        PEER: _THEIRS.format(peer=PEER, model=pools.model_folder, folder=folder, k=K),
        **{kind: _OURS.format(kind=kind, folder=folder, k=K) for kind in ("Tuned", "FTD")},
    }
    runs = [{name: _costs(program) for name, program in programs.items()} for _ in range(_STARTS)]
    seconds, memory = ({n: median(run[n][i] for run in runs) for n in programs} for i in (0, 1))
    print_header("Start on StrategyQA", "Seconds", "Ratio", "Memory, MB", "Ratio")
    for name in programs:
        times = with_ratio(seconds[name], seconds[PEER])
        print_row(name, *times, *with_ratio(memory[name], memory[PEER], 0))


def _costs(program):
    start = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program + _SELECT], text=True, **pipes) as child:
        if child.stdout.readline() != f"{K}\n":
            raise RuntimeError(f"The program did not select: {child.communicate()[1]}")
        costs = time.perf_counter() - start, psutil.Process(child.pid).memory_info().rss / 1e6
        child.communicate("\n")
    return costs
