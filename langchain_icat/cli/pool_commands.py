"""The commands that look after a pool, and call no model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import langchain_icat as icat
from langchain_icat.cli import flags
from langchain_icat.cli.terminal import examples_as_json, examples_as_text, report, table, tell

if TYPE_CHECKING:
    from langchain_icat.selectors.audit import Audit

# Named as an id is, so that it is never taken for an input or an output.
_PLACE = "icat_row_id"
_CELL = 2000
# What `_tuned_selector` reads.
_file_or_store = flags.together(
    click.argument("source", metavar="FILE_OR_STORE"),
    flags.collection,
    flags.reading,
    flags.input_keys,
    flags.output_keys,
)


@click.command()
@click.argument("question")
@flags.pool
@flags.selection
@flags.as_json
def select(
    question: str,
    selector: str | None,
    k: int,
    wanted: dict[str, str],
    tenant_key: str,
    as_json: bool,
    **pool: Any,
) -> None:
    """Print the examples nearest to QUESTION, with their distances. No model is called."""
    if not question.strip():
        raise click.UsageError("The question is empty. Give one to compare.")
    chooser = flags.make_selector(flags.open_pool(**pool), selector, k, wanted, tenant_key)
    examples = chooser.select_with_scores(question)
    report(as_json, examples_as_json(examples), examples_as_text(examples))
    if k and not examples:
        tell(f"No example passes the filter {wanted}.")


@click.command()
@click.argument("sources", metavar="NAME|FILE...", nargs=-1, required=True)
@flags.store(required=True)
@flags.collection
@flags.reading
@click.option("--encoder", metavar="NAME", help="A new store's Hugging Face encoder.")
@flags.input_keys
@click.option("--replace", is_flag=True, help="Then delete the store's other examples.")
@flags.as_json
def index(
    sources: tuple[str, ...],
    store: str,
    collection: str,
    encoder: str | None,
    input_keys: tuple[str, ...],
    replace: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Add data sets or files to a store. Adding them again changes nothing."""
    from langchain_icat.store.connection import collection_names, without_password
    from langchain_icat.store.pool import make_entries

    examples = flags.read_examples(sources, **reading)
    keys = flags.keys_named(input_keys, examples)
    if collection not in collection_names(store):
        # A collection keeps the keys that it is created with, so try them first.
        make_entries(examples, keys)
    chosen = icat.TransformerEncoder(encoder) if encoder else None
    pool = icat.ChromaExampleStore(
        store, collection_name=collection, encoder=chosen, input_keys=keys
    )
    before, ids = set(pool.ids()), set(pool.add_examples(examples))
    deleted = pool.delete(before - ids) if replace else 0
    added, count = len(ids - before), pool.count()
    deletion = f" and deleted {deleted:,}" if replace else ""
    report(
        as_json,
        {"read": len(examples), "added": added, "deleted": deleted, "count": count},
        f"Added {added:,} of {len(examples):,} examples{deletion}. "
        f"{without_password(store)} has {count:,}.",
    )


@click.command()
@click.argument("file")
@flags.pool
@flags.as_json
def export(file: str, as_json: bool, **pool: Any) -> None:
    """Write a store's or a pool's examples to FILE, in the format that its suffix names."""
    from langchain_icat.datasets import write_examples

    if not pool["store"] and not pool["pools"]:
        raise click.UsageError("Say what to export, with --store or --pool.")
    source = flags.open_pool(**pool)
    examples = source if isinstance(source, list) else source.get_examples()
    write_examples(examples, file)
    count = len(examples)
    report(as_json, {"file": file, "count": count}, f"Wrote {count:,} examples to {file}.")


@click.command()
@flags.as_json
def datasets(as_json: bool) -> None:
    """List the data sets that can be given by name."""
    from langchain_icat.datasets.catalog import CATALOG

    fields = ("name", "role", "splits", "licence", "credit")
    rows = [{field: getattr(data_set, field) for field in fields} for data_set in CATALOG.values()]
    cells = ([*(row | {"splits": ", ".join(row["splits"])}).values()] for row in rows)
    report(as_json, rows, table([field.capitalize() for field in fields], *cells))


@click.command()
@click.argument("questions")
@click.argument("candidates", nargs=-1, required=True)
@flags.reading
@flags.as_json
def rank(questions: str, candidates: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    """Rank CANDIDATES as pools for QUESTIONS, nearest first. Each is a name or a file.

    --split and --column apply to QUESTIONS.
    """
    asked = flags.read_examples([questions], **reading)
    ranking = icat.rank_transfer_sets(asked, {c: flags.read_examples([c]) for c in candidates})
    report(
        as_json,
        [{"name": name, "divergence": value} for name, value in ranking],
        table(["Divergence", "Set"], *([f"{value:.3f}", name] for name, value in ranking)),
    )


@click.command()
@_file_or_store
@flags.seed
@flags.as_json
def tune(seed: int | None, as_json: bool, **pool: Any) -> None:
    """Learn from a pool, and print how tuned selection compares with KNN.

    FILE_OR_STORE is a file, a data set's name, a store's folder or a Chroma server's address.
    A store keeps the tuning. No model is called.
    """
    tuning = _tuned_selector(seed=seed, **pool).tune()
    report(as_json, tuning.as_dict(), str(tuning))


@click.command()
@_file_or_store
@click.option("--questions", type=Path, help="Real questions, as a table or one a line in .txt.")
@click.option("--out", type=Path, help="The sheet to write. By default NAME-audit.csv, here.")
@flags.as_json
def audit(questions: Path | None, out: Path | None, as_json: bool, **pool: Any) -> None:
    """Print what is wrong in a pool, and write a sheet that names the rows concerned.

    It finds likely wrong outputs, conflicts, duplicates, and labels that are confused or thin.
    FILE_OR_STORE is as for tune, and is left as it is. No model is called.
    """
    from langchain_icat.datasets.export import format_of, write_sheet
    from langchain_icat.store.connection import is_address

    source = Path(pool["source"]).expanduser().resolve()
    name = pool["collection"] if is_address(pool["source"]) else source.stem
    format_of(out := (out or Path(f"{name}-audit.csv")).expanduser())
    if out.resolve() in (source, questions and questions.expanduser().resolve()):
        raise click.UsageError(f"--out {out} would overwrite what is read. Name another file.")
    asked = _questions_in(questions.expanduser()) if questions else []
    selector = _tuned_selector(seed=None, **pool)
    findings = selector.audit(asked)
    sheet = [*_sheet(findings, selector)]
    write_sheet(sheet or [{"message": str(findings)}], out)
    report(as_json, sheet, str(findings))
    tell(f"The findings are in {out}, with their rows.")


def _questions_in(path: Path) -> list[str]:
    from langchain_icat.datasets.files import file_lines
    from langchain_icat.datasets.loading import load_cases

    if path.suffix.lower() == ".txt":
        return file_lines(path)
    return [case.example.input for case in load_cases(path)]


def _sheet(findings: "Audit", selector: "icat.TunedExampleSelector") -> Iterator[dict[str, Any]]:
    """Yield a line for each example or question of each finding."""
    from langchain_icat.examples.values import json_text

    layout, pool = selector.layout(), selector.store.pool()
    for number, finding in enumerate(findings, start=1):
        entries = [pool.entries[pool.positions[each]] for each in finding.ids]
        lines = [(e.row().get(_PLACE, e.id), e.text, e.read(layout).output) for e in entries]
        for row, text, output in lines + [("", question, "") for question in finding.questions]:
            yield {
                "finding": number,
                "kind": finding.kind,
                "row": row,
                "input": text[:_CELL],
                "output": output[:_CELL],
                "suggestion": json_text(finding.suggestion)[:_CELL],
                "message": finding.message,
            }


def _tuned_selector(
    source: str,
    collection: str,
    input_keys: tuple[str, ...],
    output_keys: tuple[str, ...],
    seed: int | None,
    **reading: Any,
) -> "icat.TunedExampleSelector":
    """Return a selector over FILE_OR_STORE. A file's examples are told where they stand in it."""
    from langchain_icat.datasets.loading import load_cases
    from langchain_icat.store.connection import collection_names, is_address
    from langchain_icat.store.store import ExampleStore

    store: ExampleStore
    if is_address(source) or collection_names(source):
        store = flags.open_store(source, collection, input_keys=input_keys, **reading)
    else:
        cases = load_cases(source, input_keys=input_keys, as_pool=True, **reading)
        examples = [{**case.row, _PLACE: case.place} for case in cases]
        flags.credit(str(example.get("source")) for example in examples)
        store = ExampleStore(input_keys=flags.keys_named(input_keys, examples))
        store.add_examples(examples)
    outputs = flags.keys_named(output_keys, store.get_examples() if output_keys else [])
    return icat.TunedExampleSelector(store, output_keys=outputs, seed=seed)
