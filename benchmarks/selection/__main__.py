"""Measure the selectors, `predict` and `audit` on public data, with no language model.

    python -m benchmarks.selection [DATA] [--only PART]... [--development]

docs/results.md has the method, the files in DATA and the results.
"""

from benchmarks.arguments import data_parser
from benchmarks.selection import measures
from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.tasks import LABELS, STRUCTURES
from benchmarks.timing.clock import print_header, print_row


def main(arguments=None):
    parts = {
        "labels": lambda: measures.quality(data, encoder, LABELS, options.development),
        "structures": lambda: measures.quality(data, encoder, STRUCTURES, options.development),
        "starter": lambda: measures.starter(data, encoder),
        "hard": lambda: measures.hard_cases(data, encoder),
        "predict": lambda: measures.predictions(data, encoder),
        "audit": lambda: measures.audits(data, encoder),
        "cost": lambda: measures.costs(data, encoder),
    }
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="by default, all")
    parser.add_argument("--development", action="store_true", help="ask the unreported questions")
    options = parser.parse_args(arguments)
    data, encoder = options.data, CachedEncoder()
    for name in options.only or parts:
        try:
            rows = parts[name]()
        except FileNotFoundError as error:
            parser.error(f"{error}\ndocs/results.md lists the files that {data} must hold")
        columns = dict.fromkeys(column for cells in rows.values() for column in cells)
        print_header(name.capitalize(), *columns)
        for title, cells in rows.items():
            print_row(title, *(_text(cells.get(column, [])) for column in columns))


def _text(figures):
    return " / ".join(f"{figure:.1f}" for figure in figures)


if __name__ == "__main__":
    main()
