"""Open the examples that `--store` or `--pool` names."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

import langchain_icat
from langchain_icat.cli.stores import Place
from langchain_icat.cli.terminal import tell

if TYPE_CHECKING:
    from langchain_icat.selectors.base import StoreSelector
    from langchain_icat.store.chroma import ChromaExampleStore

F = TypeVar("F", bound=Callable[..., Any])

_SELECTORS = {
    "tuned": "TunedExampleSelector",
    "ftd": "FTDExampleSelector",
    "knn": "KNNExampleSelector",
    "mmr": "MMRExampleSelector",
    "random": "RandomExampleSelector",
    "static": "StaticExampleSelector",
}
_DEFAULT_COLLECTION = "icat-examples"


def pairs(_: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    """Read the values of a repeated `NAME=VALUE` option."""
    if strays := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{strays[0]!r} must be written {option.metavar}.")
    return {name.strip(): rest.strip() for name, _, rest in (v.partition("=") for v in values)}


STORE_HELP = "A store's folder, or the address of a Chroma server."
collection_option = click.option(
    "--collection", default=_DEFAULT_COLLECTION, help="The store's collection."
)
split_option = click.option("--split", help="A data set's split, or a workbook's sheet.")
column_option = click.option(
    "--column",
    "columns",
    metavar="FIELD=COLUMN",
    multiple=True,
    callback=pairs,
    help="Take a field from a file's column, as in question=Frage. Repeatable.",
)
pool_option = click.option(
    "--pool",
    "pools",
    metavar="NAME|FILE",
    multiple=True,
    help="A data set or a file of examples; repeat it to mix. By default the starter pool.",
)
k_option = click.option("-k", "--k", default=6, type=click.IntRange(min=0), help="Examples to use.")
selector_option = click.option(
    "--selector", default="ftd", type=click.Choice(list(_SELECTORS), case_sensitive=False)
)


def pool_options(command: F) -> F:
    """Add the options that `read_pool` takes."""
    store_option = click.option("--store", metavar="FOLDER|URL", help=STORE_HELP)
    return store_option(collection_option(pool_option(split_option(column_option(command)))))


def read_sources(
    sources: Sequence[str], split: str | None = None, columns: dict[str, str] | None = None
) -> list[dict[str, Any]]:
    """Return the examples of data sets and files, and credit the public ones."""
    from langchain_icat.datasets import load_examples
    from langchain_icat.datasets.catalog import CATALOG

    examples = [
        e for source in sources for e in load_examples(source, split=split, columns=columns)
    ]
    for name in dict.fromkeys(str(example.get("source")) for example in examples):
        if name in CATALOG and name != "starter":
            tell(f"{CATALOG[name].title}: {CATALOG[name].credit}; licence: {CATALOG[name].licence}")
    return examples


def field_name(typed: str, examples: Sequence[Mapping[str, Any]]) -> str:
    """Return the field that `typed` means. It may be spelt as in a file's header."""
    from langchain_icat.datasets.columns import column_name

    fields = dict.fromkeys(key for example in examples for key in example)
    alike = (field for field in fields if column_name(field) == column_name(typed))
    return typed if typed in fields else next(alike, typed)


def read_pool(
    store: str | None,
    collection: str,
    pools: Sequence[str],
    split: str | None,
    columns: dict[str, str],
) -> "ChromaExampleStore | list[dict[str, Any]]":
    """Return the store or the examples that the options name."""
    if store is None:
        return read_sources(pools or ["starter"], split, columns)
    if pools:
        raise click.UsageError("Give --store or --pool. To add a pool to a store, use index.")
    return Place(store).filled_store(collection)


def make_selector(name: str, k: int, **pool: Any) -> "StoreSelector":
    """Return the selector `name` over the pool that the options name."""
    kind: type[StoreSelector] = getattr(langchain_icat, _SELECTORS[name])
    source = read_pool(**pool)
    return kind.from_examples(source, k=k) if isinstance(source, list) else kind(source, k=k)
