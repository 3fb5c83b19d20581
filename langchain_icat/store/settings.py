"""What a collection records about how its vectors were made."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from langchain_icat.encoders.identity import describe
from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder

FORMAT = 1
Settings = Mapping[str, Any]
_VECTOR_SETTINGS = ("encoder", "revision", "layer", "window", "preprocessing")


def new_settings(encoder: TokenEncoder, input_keys: list[str] | None) -> dict[str, Any]:
    """Return the metadata of a new collection."""
    return {"icat_format": FORMAT, "input_keys": json.dumps(input_keys), **describe(encoder)}


def adopt_settings(
    recorded: Settings, encoder: TokenEncoder | None, input_keys: list[str] | None, where: str
) -> tuple[TokenEncoder, list[str] | None]:
    """Return the encoder and keys for an existing collection: those given must match its own."""
    if "icat_format" not in recorded:
        raise ValueError(f"{where} was not made by langchain-icat. Choose another collection_name.")
    if recorded["icat_format"] != FORMAT:
        raise ValueError(
            f"{where} has format {recorded['icat_format']}, and this version reads format "
            f"{FORMAT}. Upgrade langchain-icat; the store is untouched."
        )
    recorded_keys = json.loads(recorded["input_keys"])
    differences = [] if encoder is None else _differences(recorded, describe(encoder))
    if input_keys is not None and input_keys != recorded_keys:
        differences.append(f"input_keys {recorded_keys!r}, not {input_keys!r}")
    if differences:
        raise ValueError(
            f"{where} was built with {'; '.join(differences)}. Leave the argument out to use "
            "the store's own settings, or add the examples to a new store."
        )
    return _recorded_encoder(recorded, where) if encoder is None else encoder, recorded_keys


def fingerprint(recorded: Settings) -> str:
    """Return a short name that stores share if, and only if, they make the same vectors."""
    deciding = json.dumps([recorded.get(name) for name in _VECTOR_SETTINGS])
    return hashlib.sha256(deciding.encode()).hexdigest()[:24]


def _differences(recorded: Settings, given: Settings) -> list[str]:
    names = [name for name in _VECTOR_SETTINGS if recorded.get(name) != given.get(name)]
    if "encoder" in names:
        # The same weights under another name, or in a folder that has moved, are no mismatch.
        same_weights = "revision" in recorded and "revision" not in names
        names = names[1:] if same_weights else ["encoder"]
    return [f"{name} {recorded.get(name)!r}, not {given.get(name)!r}" for name in names]


def _recorded_encoder(recorded: Settings, where: str) -> TransformerEncoder:
    if recorded.get("preprocessing") not in ("none", "mask_names"):
        raise ValueError(
            f"{where} was built with your own encoder, {recorded['encoder']!r}. "
            "Pass it as encoder=."
        )
    return TransformerEncoder(
        recorded["encoder"],
        revision=recorded["revision"],
        layer=recorded["layer"],
        window=recorded["window"],
        mask_names=recorded["preprocessing"] == "mask_names",
    )
