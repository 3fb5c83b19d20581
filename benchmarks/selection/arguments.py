"""The command-line arguments that both selection benchmarks take."""

from pathlib import Path

from benchmarks.arguments import data_parser
from benchmarks.selection.tasks import TASKS, load_task


def new_parser(docstring):
    parser = data_parser(docstring)
    parser.add_argument("--cache", type=Path, help="keep token vectors in this folder")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser


def tasks_or_exit(parser, options):
    try:
        return [load_task(name, options.data) for name in TASKS]
    except (OSError, ValueError) as error:
        parser.error(f"{error}\ndocs/selection.md lists the files that {options.data} must hold")
