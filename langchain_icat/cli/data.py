"""`langchain-icat datasets`, `index`, `export` and `rank`."""

from typing import Any

import click

from langchain_icat.cli import pools, terminal
from langchain_icat.cli.stores import Place


@click.command()
@terminal.json_option
def datasets(as_json: bool) -> None:
    """List the data sets that can be given by name."""
    from langchain_icat.datasets.catalog import CATALOG

    fields = ("name", "role", "splits", "licence", "credit")
    rows = [{field: getattr(data_set, field) for field in fields} for data_set in CATALOG.values()]
    if as_json:
        terminal.show_json(rows)
        return
    cells = [list({**row, "splits": ", ".join(row["splits"])}.values()) for row in rows]
    terminal.show_table([[field.capitalize() for field in fields], *cells])


@click.command()
@click.argument("sources", metavar="NAME|FILE...", nargs=-1, required=True)
@click.option("--store", metavar="FOLDER|URL", required=True, help=pools.STORE_HELP)
@pools.collection_option
@pools.split_option
@pools.column_option
@click.option("--encoder", metavar="NAME", help="A new store's Hugging Face encoder.")
@click.option(
    "--input-key",
    "input_keys",
    multiple=True,
    help="A field that a new store compares. Repeatable.",
)
@click.option("--replace", is_flag=True, help="Then delete the store's other examples.")
@terminal.json_option
def index(
    sources: tuple[str, ...],
    store: str,
    collection: str,
    split: str | None,
    columns: dict[str, str],
    encoder: str | None,
    input_keys: tuple[str, ...],
    replace: bool,
    as_json: bool,
) -> None:
    """Add data sets or files to a store. Adding them again changes nothing."""
    from langchain_icat.encoders.transformer import TransformerEncoder
    from langchain_icat.store.entries import make_entries

    examples = pools.read_sources(sources, split, columns)
    keys = [pools.field_name(key, examples) for key in input_keys]
    place = Place(store)
    if collection not in place.collections():
        # A collection keeps the keys that it is created with, so try them first.
        make_entries(examples, keys)
    chosen = TransformerEncoder(encoder) if encoder else None
    opened = place.store(collection, encoder=chosen, input_keys=keys)
    before = opened.count()
    ids = set(opened.add_examples(examples))
    added = opened.count() - before
    stale = {entry.id for entry in opened.backend.pool().entries} - ids if replace else set()
    opened.delete(stale)
    count = opened.count()
    if as_json:
        terminal.show_json(
            {"read": len(examples), "added": added, "deleted": len(stale), "count": count}
        )
    else:
        deleted = f" and deleted {len(stale):,}" if replace else ""
        terminal.show(
            f"Added {added:,} of {len(examples):,} examples{deleted}. {store} has {count:,}."
        )


@click.command()
@click.argument("file")
@pools.pool_options
@terminal.json_option
def export(file: str, as_json: bool, **pool: Any) -> None:
    """Write a store's or a pool's examples to FILE, in the format that its suffix names."""
    from langchain_icat.datasets import write_examples

    if not pool["store"] and not pool["pools"]:
        raise click.UsageError("Say what to export, with --store or --pool.")
    source = pools.read_pool(**pool)
    examples = source if isinstance(source, list) else source.get_examples()
    write_examples(examples, file)
    if as_json:
        terminal.show_json({"file": file, "count": len(examples)})
    else:
        terminal.show(f"Wrote {len(examples):,} examples to {file}.")


@click.command()
@click.argument("questions")
@click.argument("candidates", nargs=-1, required=True)
@pools.split_option
@pools.column_option
@terminal.json_option
def rank(
    questions: str,
    candidates: tuple[str, ...],
    split: str | None,
    columns: dict[str, str],
    as_json: bool,
) -> None:
    """Rank CANDIDATES as pools for QUESTIONS, nearest first. Each is a name or a file.

    --split and --column apply to QUESTIONS.
    """
    from langchain_icat.datasets import rank_transfer_sets

    asked = pools.read_sources([questions], split, columns)
    ranking = rank_transfer_sets(asked, {name: pools.read_sources([name]) for name in candidates})
    if as_json:
        terminal.show_json([{"name": name, "divergence": value} for name, value in ranking])
    else:
        terminal.show_table([["Divergence", "Set"], *([f"{v:.3f}", name] for name, v in ranking)])
