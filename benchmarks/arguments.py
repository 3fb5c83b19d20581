"""The argument that names the folder of data sets."""

import argparse
import os
from pathlib import Path


def data_parser(docstring):
    parser = argparse.ArgumentParser(description=docstring.splitlines()[0])
    root = os.environ.get("ICAT_TEST_DATA")
    parser.add_argument(
        "data",
        type=Path,
        help="the folder of data sets; by default $ICAT_TEST_DATA/data",
        **({"nargs": "?", "default": Path(root, "data")} if root else {}),
    )
    return parser
