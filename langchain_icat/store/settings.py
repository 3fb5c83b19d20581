"""What a collection records about how its vectors were made."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from langchain_icat.encoders import identity
from langchain_icat.encoders.checkpoint import local_folder
from langchain_icat.encoders.transformer import TokenEncoder

FORMAT = 1
Settings = Mapping[str, Any]


def new_settings(encoder: TokenEncoder, input_keys: list[str] | None) -> dict[str, Any]:
    """Return the metadata of a new collection."""
    described = identity.describe(encoder)
    return {"icat_format": FORMAT, "input_keys": json.dumps(input_keys), **described}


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
    differences = []
    if encoder is not None:
        encoder = identity.at_recorded_revision(encoder, recorded)
        differences = identity.differences(recorded, encoder)
    if input_keys is not None and input_keys != recorded_keys:
        differences.append(f"input_keys {recorded_keys!r}, not {input_keys!r}")
    if differences:
        raise ValueError(
            f"{where} was built with {'; '.join(differences)}. Leave the argument out to use "
            "the store's own settings, or add the examples to a new store."
        )
    return _recorded_encoder(recorded, where) if encoder is None else encoder, recorded_keys


def fingerprint(recorded: Settings) -> str:
    """Return a short name that stores share only if they make the same vectors."""
    deciding = [recorded.get(name) for name in identity.SETTINGS]
    if "probe" in recorded and not identity.is_rebuildable(recorded):
        deciding.append(recorded["probe"])
    return hashlib.sha256(json.dumps(deciding).encode()).hexdigest()[:24]


def _recorded_encoder(recorded: Settings, where: str) -> TokenEncoder:
    name = recorded["encoder"]
    if not identity.is_rebuildable(recorded):
        raise ValueError(f"{where} was built with your own encoder, {name!r}. Pass it as encoder=.")
    encoder = identity.rebuild(recorded)
    # A commit on the Hub never changes, so that encoder can wait until it is needed.
    if local_folder(name) and (differences := identity.differences(recorded, encoder)):
        raise ValueError(
            f"{where} was built with other files in the encoder's folder {name!r} "
            f"({'; '.join(differences)}). Pass encoder= with a copy of the old ones. To change "
            "to the new ones, rename their folder: the store then opens, and you can add its "
            "get_examples() to a new store."
        )
    return encoder
