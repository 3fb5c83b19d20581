"""Read the arguments of LangChain's `from_examples` as our own. None is dropped."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_icat.examples.keys import ALL_KEYS, input_keys_in, is_identifier, nested_inputs
from langchain_icat.options import checked_keys
from langchain_icat.store.chroma import ChromaExampleStore
from langchain_icat.store.store import ExampleStore


def merged(*given: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments as one dict of options, with those in `vectorstore_kwargs` among them."""
    options: dict[str, Any] = {}
    for arguments in given:
        _join(options, arguments)
    search = dict(options.pop("vectorstore_kwargs", None) or {})
    if isinstance(search.get("filter"), Mapping):
        # FAISS reads a list as any of its values.
        search["filter"] = {
            key: {"$in": value} if isinstance(value, list) and not key.startswith("$") else value
            for key, value in search["filter"].items()
        }
    _join(options, search)
    return options


def compared_keys(rows: Sequence[Mapping[str, Any]], output_keys: Any) -> list[str] | None:
    """Return `None` if each input is evident. Otherwise all but the named outputs is compared."""
    if all(nested_inputs(row) or input_keys_in(row) for row in rows):
        return None
    if outputs := checked_keys(output_keys, "output_keys"):
        return [key for key in rows[0] if key not in outputs and not is_identifier(key)]
    return list(ALL_KEYS)


def take_store(options: dict[str, Any], **settings: Any) -> ExampleStore:
    """Return the store that the arguments of LangChain's `Chroma` ask for, and remove them."""
    if options.get("collection_metadata") == {"hnsw:space": "cosine"}:
        del options["collection_metadata"]
    path = options.pop("persist_directory", None)
    is_chroma = type(options.get("client")).__module__.startswith("chromadb")
    client = options.pop("client", None) if is_chroma or not options.get("client") else None
    name = options.pop("collection_name", "icat-examples")
    if path is None and client is None:
        # In memory a name keeps a pool apart from others, as ours always are.
        return ExampleStore(**settings)
    return ChromaExampleStore(path, client=client, collection_name=name, **settings)


def _join(options: dict[str, Any], more: Mapping[str, Any]) -> None:
    if twice := [key for key in more if options.get(key) is not None and more[key] is not None]:
        raise TypeError(f"from_examples was given {twice[0]} twice. Give it in one place.")
    options.update({key: value for key, value in more.items() if options.get(key) is None})
