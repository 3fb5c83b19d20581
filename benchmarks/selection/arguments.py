"""The command-line arguments that both selection benchmarks take."""

import argparse
import os
from pathlib import Path

from benchmarks.selection.tasks import load_tasks


def new_parser(docstring):
    parser = argparse.ArgumentParser(description=docstring.splitlines()[0])
    root = os.environ.get("ICAT_TEST_DATA")
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        default=Path(root, "data") if root else None,
        help="the folder of data sets; by default $ICAT_TEST_DATA/data",
    )
    parser.add_argument("--cache", type=Path, help="keep token vectors in this folder")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser


def tasks_or_exit(parser, options):
    if options.data is None:
        parser.error("give the folder of data sets, or set ICAT_TEST_DATA")
    try:
        return load_tasks(options.data)
    except (OSError, ValueError) as error:
        parser.error(f"{error}\ndocs/selection.md lists the files that {options.data} must hold")
