"""Get the file of a named set: from the package, from the cache or from its authors."""

from pathlib import Path

from langchain_icat.datasets.catalog import STARTER, DataSet
from langchain_icat.datasets.errors import DataError
from langchain_icat.environment import cache_folder, progress_bar

_TIMEOUT_SECONDS = 30


def local_file(data_set: DataSet, split: str) -> Path:
    """Return where the file of a split is kept, whether or not it is there yet."""
    if split.lower() not in data_set.splits:
        raise DataError(
            f"{data_set.title} has no split {split!r}. It has: {', '.join(data_set.splits)}."
        )
    file_name = data_set.file_name.format(split.lower())
    if data_set is STARTER:
        return Path(__file__).with_name(file_name)
    return cache_folder() / "datasets" / data_set.name / file_name


def download(data_set: DataSet, path: Path) -> None:
    """Fetch a set's file from its authors. It appears at `path` whole or not at all."""
    remedy = f"pass the file's path in place of the name {data_set.name!r}, or save it as {path}."
    if not data_set.address:
        raise DataError(
            f"{data_set.title} has no address to download it from. "
            f"Get it from the link at {data_set.homepage}, then {remedy}"
        )
    url = f"{data_set.address}/{path.name}"
    try:
        _retrieve(url, path, f"{data_set.title} ({data_set.credit}; licence: {data_set.licence})")
    except OSError as error:
        raise DataError(
            f"Could not download {data_set.title} from {url} ({_cause(error)}). "
            f"Try again, or get it another way and {remedy}"
        ) from error


def _retrieve(url: str, path: Path, description: str) -> None:
    import pooch

    logger = pooch.get_logger()
    level = logger.level
    # At its own level pooch prints advice on hashes. The address names a commit, which pins it.
    logger.setLevel("WARNING")
    try:
        with progress_bar(description, total=1, unit="B") as bar:
            # The bar gives the licence, so it shows at once.
            bar.unit_scale, bar.delay = True, 0
            downloader = pooch.HTTPDownloader(progressbar=bar, timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(url, None, fname=path.name, path=path.parent, downloader=downloader)
    finally:
        logger.setLevel(level)


def _cause(error: BaseException) -> str:
    # The HTTP client wraps the one line that matters in several layers of its own.
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return str(error)
