"""`langchain-icat tune`."""

from pathlib import Path

import click

from langchain_icat.cli import terminal
from langchain_icat.cli.pools import (
    collection_option,
    column_option,
    field_name,
    read_sources,
    split_option,
)
from langchain_icat.cli.stores import Place


@click.command()
@click.argument("source", metavar="FILE_OR_STORE")
@collection_option
@split_option
@column_option
@click.option("--input-key", "input_keys", multiple=True, help="A field to compare. Repeatable.")
@click.option(
    "--output-key",
    "output_keys",
    multiple=True,
    help="A field to learn from. Repeatable. By default the reasoning and the output.",
)
@click.option("--seed", default=0, type=click.IntRange(min=0), help="Decides what is held out.")
@terminal.json_option
def tune(
    source: str,
    collection: str,
    split: str | None,
    columns: dict[str, str],
    input_keys: tuple[str, ...],
    output_keys: tuple[str, ...],
    seed: int,
    as_json: bool,
) -> None:
    """Learn from a pool, and print how tuned selection compares with FTD, KNN and BM25.

    FILE_OR_STORE is a file, a data set's name, a store's folder or a Chroma server's address.
    A store keeps the tuning. No model is called.
    """
    from langchain_icat.selectors.tuned import TunedExampleSelector
    from langchain_icat.store.access.server import is_address
    from langchain_icat.store.example_store import ExampleStore

    if is_address(source) or (Path(source).expanduser() / "chroma.sqlite3").exists():
        if columns or split or input_keys:
            raise click.UsageError(
                "--column, --split and --input-key say how to read a file, and a store has been "
                "read already. Give them to index."
            )
        store: ExampleStore = Place(source).filled_store(collection)
        examples = store.get_examples() if output_keys else []
    else:
        examples = read_sources([source], split, columns)
        store = ExampleStore(input_keys=[field_name(key, examples) for key in input_keys])
        store.add_examples(examples)
    learned_keys = [field_name(key, examples) for key in output_keys]
    report = TunedExampleSelector(store, output_keys=learned_keys, seed=seed).tune()
    if as_json:
        terminal.show_json(report.as_dict())
    else:
        terminal.show(str(report))
