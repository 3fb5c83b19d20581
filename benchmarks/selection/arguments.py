"""The command-line arguments that both selection benchmarks take."""

from benchmarks.arguments import data_parser
from benchmarks.selection.tasks import TASKS, load_task

# No example of the query split has a question's structure, so only a model can judge it.
SCORED_TASKS = [name for name in TASKS if name != "GeoQuery, query split"]


def new_parser(docstring):
    parser = data_parser(docstring)
    parser.add_argument("--task", action="append", choices=SCORED_TASKS, help="only this task")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser


def tasks_or_exit(parser, options):
    try:
        return [load_task(name, options.data) for name in options.task or SCORED_TASKS]
    except (OSError, ValueError) as error:
        parser.error(f"{error}\ndocs/selection.md lists the files that {options.data} must hold")
