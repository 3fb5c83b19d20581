"""How often the tuned selector's first example has the question's intent, in each language of xSID.

    python -m benchmarks.languages FOLDER

FOLDER holds `de.jsonl` and the like, with `split`, `text` and `intent`. The validation split is
the pool, and the test split gives the questions.
"""

import argparse
import json
import warnings
from pathlib import Path

from langchain_icat import TransformerEncoder, TunedExampleSelector
from langchain_icat.encoders.transformer import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

ENCODERS = {"English": DEFAULT_ENCODER, "multilingual": MULTILINGUAL_ENCODER}


def read(path, split):
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [{"text": row["text"], "intent": row["intent"]} for row in rows if row["split"] == split]


def percent_right(selector, questions):
    encoded = selector.encode_questions([question["text"] for question in questions])
    firsts = [selector.select_with_scores(each, k=1)[0].example for each in encoded]
    right = [a["intent"] == b["intent"] for a, b in zip(firsts, questions, strict=True)]
    return 100 * sum(right) / len(right)


def measure(pool, questions):
    """Return the name of the encoder that is chosen by default, and each encoder's figure."""
    default = TunedExampleSelector.from_examples(pool)
    figures = {}
    for name, model in ENCODERS.items():
        if model == default.store.encoder.name:
            chosen, selector = name, default
        else:
            selector = TunedExampleSelector.from_examples(pool, encoder=TransformerEncoder(model))
        figures[name] = percent_right(selector, questions)
    return chosen, figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    warnings.filterwarnings("ignore", ".*cannot read the script")
    print("| Language | Pool | Questions | English | Multilingual | Default | Behind the better |")
    print("|---" * 7 + "|")
    for path in sorted(parser.parse_args().folder.glob("*.jsonl")):
        pool, questions = read(path, "valid"), read(path, "test")
        chosen, figures = measure(pool, questions)
        behind = max(figures.values()) - figures[chosen]
        cells = [path.stem, len(pool), len(questions), *(f"{f:.1f}" for f in figures.values())]
        print("|", " | ".join(map(str, [*cells, chosen, f"{behind:.1f}"])), "|", flush=True)


if __name__ == "__main__":
    main()
