"""Where downloads and other files that can be made again are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Return `$LANGCHAIN_ICAT_CACHE` if it is set, else the user's cache folder."""
    chosen = os.environ.get("LANGCHAIN_ICAT_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("langchain-icat")
