"""Time the exact FTD search beside brute force, on the CPU and on any other device, in one run.

    python -m benchmarks.ftd [DATA] [--device cuda]

The pool is GSM8K's training set, and the questions are SVAMP's. docs/results.md has the results.
"""

import random
from collections import defaultdict

import numpy as np
import torch

from benchmarks.arguments import data_parser
from benchmarks.timing.clock import asking, print_header, print_row, race, timed, with_ratio
from langchain_icat import FTDExampleSelector, TransformerEncoder, load_examples
from langchain_icat.frechet.gaussian import centre

K = 6
QUESTIONS = 40


class BruteForce:
    """One batched SVD for all examples of a length, in float32: the plain way at its quickest."""

    def __init__(self, store):
        self._encoder = store.encoder
        pool, by_length = store.pool(gaussians=True), defaultdict(list)
        for position, entry in enumerate(pool.entries):
            gaussian = pool.gaussians.gaussian(position)
            row = (entry.text, _tensor(gaussian.mean), _tensor(gaussian.factor()))
            by_length[len(gaussian.scales)].append(row)
        rows = [row for group in by_length.values() for row in group]
        self._texts = [text for text, _, _ in rows]
        self._means = torch.stack([mean for _, mean, _ in rows])
        self._stacks = [torch.stack([row[2] for row in group]) for group in by_length.values()]
        self._traces = torch.cat([stack.square().sum((1, 2)) for stack in self._stacks])

    def __call__(self, question):
        mean, factor = map(_tensor, centre(self._encoder.encode([question])[0].astype(float)))
        overlaps = torch.cat([torch.linalg.svdvals(s @ factor.T).sum(1) for s in self._stacks])
        distances = (self._means - mean).norm(dim=1) + self._traces - 2 * overlaps
        return [self._texts[i] for i in distances.topk(K, largest=False).indices]


def _tensor(array):
    return torch.from_numpy(array.astype(np.float32))


def _built(examples, device):
    selector = FTDExampleSelector.from_examples(
        examples, encoder=TransformerEncoder(device=device), k=K
    )
    selector.warm_up()
    return selector


def main(arguments=None):
    parser = data_parser(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int, help="take only so many examples")
    options = parser.parse_args(arguments)
    examples = load_examples(options.data / "gsm8k/train.jsonl")[: options.size]
    asked = random.Random(0).sample(load_examples(options.data / "svamp/SVAMP.json"), QUESTIONS)
    selectors, builds = {}, {"Brute force": ""}
    for device in dict.fromkeys(["cpu", options.device]):
        # The first round only loads the model.
        _built(examples[:50], device)
        selectors[device], seconds = timed(_built, examples, device)
        builds[device] = f"{seconds:.1f}"
    contestants = {"Brute force": BruteForce(selectors["cpu"].store)}
    contestants |= {device: asking(selector) for device, selector in selectors.items()}
    times, found = race(contestants, [each["question"] for each in asked], chunk=5)
    print_header(f"{len(examples):,} examples", "Build, s", "Select, ms", "Ratio", "The same six")
    for name in contestants:
        same = sum({*a} == {*b} for a, b in zip(found[name], found["Brute force"], strict=True))
        taken = with_ratio(times[name], times["Brute force"])
        print_row(name, builds[name], *taken, f"{same} of {QUESTIONS}")


if __name__ == "__main__":
    main()
