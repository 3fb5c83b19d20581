"""Try to beat plain FTD: choose each idea's setting on some questions and report it on others.

    python -m benchmarks.selection_variants [DATA] [--cache FOLDER] [--json]

All figures are for MiniLM. docs/selection.md describes the ideas and has the results.
"""

import json
from functools import cache, partial

import numpy as np
from tqdm import tqdm

from benchmarks.selection import variants
from benchmarks.selection.arguments import new_parser, tasks_or_exit
from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.scores import K, as_dicts, estimate, print_table, shares
from langchain_icat import FTDExampleSelector, KNNExampleSelector
from langchain_icat.encoders.masking import without_names

# The ideas that are too slow for a whole pool choose among so many of FTD's nearest.
CANDIDATES = 20
MASKS = {
    "names": without_names,
    "numbers": variants.mask_numbers,
    "names and numbers": variants.mask_both,
}


class Workbench:
    """Builds and scores variants on some of a task's questions.

    `encoders(layer)` gives a cached encoder.
    """

    def __init__(self, task, questions, encoders):
        self.task, self._questions, self._encoders = task, questions, encoders
        self.plain = self.encoded()
        self._nearest = cache(self._candidates)

    def encoded(self, layer=-1, mask=None, kind=FTDExampleSelector):
        encoder = self._encoders(layer)
        return self._selector(variants.Masked(encoder, mask) if mask else encoder, kind)

    def whitened(self):
        return self._selector(variants.Whitened(self._encoders(-1), self.task.pool))

    def length_limited(self, ratio):
        return variants.NotMuchLonger(self.plain, ratio)

    def reranked(self, choose, **settings):
        return variants.Reranked(self._nearest, self._encoders(-1), partial(choose, **settings))

    def score(self, selector):
        return shares(selector, self.task.pool, self._questions)

    def _selector(self, encoder, kind=FTDExampleSelector):
        examples = [{**e, "words": len(e["question"].split())} for e in self.task.examples()]
        # In one call, which is quicker than one question at a time.
        encoder.encode([*self.task.pool, *self._questions])
        return kind.from_examples(examples, k=K, encoder=encoder)

    def _candidates(self, question):
        return [example for example, _ in self.plain.select_with_scores(question, k=CANDIDATES)]


IDEAS = {
    "Layer": {str(layer): partial(Workbench.encoded, layer=layer) for layer in (0, 2, 4)},
    "Masking": {name: partial(Workbench.encoded, mask=mask) for name, mask in MASKS.items()},
    "Shrinkage": {
        str(amount): partial(Workbench.reranked, choose=variants.by_shrunk_distance, amount=amount)
        for amount in (0.1, 0.5)
    },
    "Set": {
        "as one text": partial(Workbench.reranked, choose=variants.as_one_text),
        "near each other": partial(Workbench.reranked, choose=variants.near_each_other),
    },
    "Whitening": {"half": Workbench.whitened},
    "Length limit": {
        str(ratio): partial(Workbench.length_limited, ratio=ratio) for ratio in (1.0, 1.25)
    },
}


def gains(tasks, part, builds, encoders):
    """Return {task: {variant: Estimate}} of the paired difference from plain FTD."""
    results = {}
    for task in tasks:
        bench = Workbench(task, getattr(task, part), encoders)
        plain = bench.score(bench.plain)
        progress = tqdm(builds.items(), f"{task.name}, {part}", disable=None, leave=False)
        results[task.name] = {
            name: estimate(bench.score(build(bench)) - plain) for name, build in progress
        }
    return results


def best_setting(tuning, idea):
    """Return the idea's setting of highest gain, averaged over the tasks."""
    return max(
        IDEAS[idea],
        key=lambda setting: np.mean([rows[f"{idea}: {setting}"].mean for rows in tuning.values()]),
    )


def finalists(tuning):
    """Return each idea at its best setting, and a control: does masking help KNN as much?"""
    best = {idea: best_setting(tuning, idea) for idea in IDEAS}
    builds = {f"{idea}: {setting}": IDEAS[idea][setting] for idea, setting in best.items()}
    builds[f"KNN, masking: {best['Masking']}"] = partial(
        Workbench.encoded, mask=MASKS[best["Masking"]], kind=KNNExampleSelector
    )
    return builds


def main():
    parser = new_parser(__doc__)
    options = parser.parse_args()
    encoders = cache(partial(CachedEncoder, "MiniLM", options.cache))
    tasks = tasks_or_exit(parser, options)
    builds = {f"{idea}: {name}": build for idea in IDEAS for name, build in IDEAS[idea].items()}
    report = {"tuning": gains(tasks, "tuning", builds, encoders)}
    report["reported"] = gains(tasks, "reported", finalists(report["tuning"]), encoders)
    if options.json:
        print(json.dumps({part: as_dicts(results) for part, results in report.items()}, indent=2))
        return
    for part, results in report.items():
        print_table(f"Gain over FTD, {part} questions", results, results[tasks[0].name])


if __name__ == "__main__":
    main()
