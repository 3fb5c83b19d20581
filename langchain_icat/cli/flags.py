"""The flags that several commands share, and the examples that they name."""

import json
import runpy
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

import click

import langchain_icat
from langchain_icat.cli.terminal import tell

if TYPE_CHECKING:
    from langchain_icat import ChromaExampleStore
    from langchain_icat.selectors import StoreSelector

F = TypeVar("F", bound=Callable[..., Any])
Examples = list[dict[str, Any]]

_SELECTORS = {
    "tuned": "TunedExampleSelector",
    "ftd": "FTDExampleSelector",
    "knn": "KNNExampleSelector",
    "mmr": "MMRExampleSelector",
    "random": "RandomExampleSelector",
    "static": "StaticExampleSelector",
}


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that adds these options, in order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def repeatable(*names: str, help: str, **settings: Any) -> Callable[[F], F]:
    """Return an option that may be given several times."""
    return click.option(*names, multiple=True, help=f"{help} Repeatable.", **settings)


def _read_pairs(_: click.Context, option: click.Parameter, typed: Sequence[str]) -> dict[str, str]:
    parts = [each.partition("=") for each in typed]
    found = {name.strip(): value.strip() for name, sign, value in parts if sign}
    if len(found) < len(typed):
        raise click.BadParameter(f"write {option.metavar}, once for each name, not {list(typed)}.")
    return found


def _read_metric(_: click.Context, option: click.Parameter, typed: str) -> Any:
    place, _colon, name = typed.rpartition(":")
    if not place:
        from langchain_icat.scoring.metrics import read_metric

        return read_metric(typed).name
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise click.BadParameter(f"there is no file {place!r}.")
    # As when Python runs a script, so that the metric can import its neighbours.
    sys.path.append(str(Path(place).parent.resolve() if is_file else Path.cwd()))
    names = runpy.run_path(place) if is_file else vars(resolve_name(f"{place}:"))
    if not callable(names.get(name)):
        raise click.BadParameter(f"{place!r} has no function {name!r}.")
    return names[name]


pairs = partial(repeatable, callback=_read_pairs)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
store = partial(
    click.option, "--store", metavar="FOLDER|URL", help="A store's folder or its Chroma server."
)
collection = click.option("--collection", default="icat-examples", help="The store's collection.")
pools = repeatable(
    "--pool", "pools", metavar="NAME|FILE", help="A set or a file of examples. By default starter."
)
reading = together(
    click.option("--split", help="A data set's split, or a workbook's sheet."),
    pairs("--column", "columns", metavar="FIELD=COLUMN", help="Take a field from this column."),
)
pool = together(store(), collection, pools, reading)
k = click.option("-k", "--k", default=6, type=click.IntRange(min=0), help="Examples to use.")
selection = together(
    click.option(
        "--selector",
        type=click.Choice(list(_SELECTORS), case_sensitive=False),
        help="By default tuned, but ftd for a store that has not been tuned.",
    ),
    k,
    pairs("--filter", "wanted", metavar="FIELD=VALUE", help="Only examples with this value."),
    click.option(
        "--tenant-key",
        metavar="FIELD|none",
        default="tenant",
        help="An example with this field is selected only if --filter names its value.",
    ),
)
input_keys = repeatable("--input-key", "input_keys", help="A field that holds the input.")
output_keys = repeatable("--output-key", "output_keys", help="A field that holds the output.")
seed = click.option("--seed", type=click.IntRange(min=0), help="Decides the sample.")
task = together(
    input_keys,
    output_keys,
    click.option(
        "--metric",
        metavar="NAME|FILE.py:FUNCTION",
        default="accuracy",
        callback=_read_metric,
        help="accuracy, exact_match, cover_em, f1, or your function of a case and an answer.",
    ),
    click.option("--instruction", default="", help="What the model is told in every prompt."),
    click.option("--concurrency", default=4, type=click.IntRange(min=1), help="Requests at once."),
    click.option("--dry-run", is_flag=True, help="Count requests and tokens; call no model."),
)


def open_pool(
    store: str | None, collection: str, pools: Sequence[str], **reading: Any
) -> "ChromaExampleStore | Examples":
    """Return the store or the examples that the flags of `pool` name."""
    if store is None:
        return read_examples(pools or ["starter"], **reading)
    return open_store(store, collection, pools=pools, **reading)


def read_examples(sources: Sequence[str], **reading: Any) -> Examples:
    """Return the examples of data sets and files, and credit the public ones."""
    examples = [e for source in sources for e in langchain_icat.load_examples(source, **reading)]
    credit(str(example.get("source")) for example in examples)
    return examples


def credit(names: Iterable[str]) -> None:
    """Print the authors and the licence of each public set among these names."""
    from langchain_icat.datasets.catalog import find_data_set

    for data_set in map(find_data_set, dict.fromkeys(names)):
        if data_set and data_set.name != "starter":
            tell(f"{data_set.title}: {data_set.credit}; licence: {data_set.licence}")


def open_store(place: str, collection: str, **reading: Any) -> "ChromaExampleStore":
    """Return a store that has examples. A mistyped name creates none."""
    from langchain_icat.store.connection import collection_names, without_password

    if any(reading.values()):
        raise click.UsageError(
            "A store has been read already. Its files and their --split, --column and "
            "--input-key go to index."
        )
    shown = without_password(place)
    remedy = f"Fill it with: langchain-icat index starter --store {shown}"
    names = [name for name in collection_names(place) if not name.startswith("icat-tuning-")]
    if not names:
        raise ValueError(f"There is no store in {shown}. {remedy}")
    if collection not in names:
        raise ValueError(f"{shown} has no collection {collection!r}, only {names}. {remedy}")
    opened = langchain_icat.ChromaExampleStore(place, collection_name=collection)
    if not opened.count():
        raise ValueError(f"The store in {shown} is empty. {remedy}")
    return opened


def make_selector(
    source: "ChromaExampleStore | Examples",
    selector: str | None,
    k: int,
    wanted: Mapping[str, str],
    tenant_key: str,
) -> "StoreSelector":
    """Return the selector that the flags of `selection` describe."""
    is_tuned = isinstance(source, list) or source.is_tuned
    name = _SELECTORS[selector or ("tuned" if is_tuned else "ftd")]
    kind: type[StoreSelector] = getattr(langchain_icat, name)
    is_typed = wanted or tenant_key != "tenant"
    examples = source if isinstance(source, list) else source.get_examples() if is_typed else []
    tenants, *fields = keys_named([tenant_key, *wanted], examples)
    options: dict[str, Any] = {
        "k": k,
        "filter": dict(zip(fields, map(_text_or_number, wanted.values()), strict=True)),
        "tenant_key": None if tenant_key.lower() in ("none", "") else tenants,
    }
    if isinstance(source, list):
        return kind.from_examples(source, **options)
    return kind(source, **options)


def _text_or_number(value: str) -> dict[str, list[Any]]:
    """A command line cannot tell the text 2 from the number, so either passes."""
    with suppress(ValueError):
        return {"$in": [value, json.loads(value)]}
    return {"$in": [value]}


def keys_named(typed: Iterable[str], examples: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the examples' keys for names that may be spelt as in a file's header."""
    from langchain_icat.datasets.rows import key_named

    keys = dict.fromkeys(key for example in examples for key in example)
    return [key_named(name, keys) for name in typed]
