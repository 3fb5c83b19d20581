"""Public data sets and model replies, which live outside the repository."""

import os
from pathlib import Path

import pytest


def shared_path(relative):
    """Return a path under ICAT_TEST_DATA, such as "data/gsm8k/train.jsonl", or skip the test."""
    root = os.environ.get("ICAT_TEST_DATA")
    if not root:
        pytest.skip("set ICAT_TEST_DATA to a folder that holds data/ and replies/")
    return Path(root, relative)
