"""What a collection records about how its vectors were made, and whether an encoder fits that.

An encoder of the user's own is known by its name, and `Embeddings` by their class and model. A
`TransformerEncoder` is known by its settings, a digest of its weights, and a probe of its vectors,
so that a copy in another place still fits.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.checkpoint import is_digest, local_folder
from langchain_icat.encoders.transformer import (
    PROBING,
    Encoder,
    TokenEncoder,
    TransformerEncoder,
    is_embeddings,
)

FORMAT = 1
Settings = Mapping[str, Any]
_DECIDING = ("encoder", "revision", "layer", "window", "preprocessing")
# What `TransformerEncoder.settings` writes. A subclass's name stands before it.
_PREPROCESSING = re.compile(r'none|(?P<mask>mask_names)?(?:, )?(?:prefix (?P<prefix>".*"))?')
# The attributes in which providers' `Embeddings` say what decides their vectors.
_MODEL_ATTRIBUTES = (
    *("model", "model_name", "model_id", "repo_id", "deployment", "deployment_name", "name"),
    *("model_path", "model_uid", "model_url", "endpoint_name"),
    *("dimensions", "dimension", "output_dimensionality", "output_dimension", "size", "task_type"),
)
# A model may be named by its address, which may hold a password or a key.
_SECRET_IN_ADDRESS = re.compile(r"(?<=://).*@|\?.*")
# Stores hold the probe's result, so neither its texts nor its size can change.
_PROBE_TEXTS = (
    "Who directed Alien, and where was that director born?",
    "Zoë's café in MÜNCHEN sold 1,250 éclairs at $3.50 each; 東京 (x != y) [SEP] sold none.",
)
_PROBE_NUMBERS = 16
# Processors differ by about 1e-6, and a GPU in its quickest float32 mode by about 1e-3.
_PROBE_TOLERANCE = 3e-3


def new_settings(encoder: Encoder, input_keys: list[str] | None) -> dict[str, Any]:
    """Return the metadata of a new collection."""
    settings = {"icat_format": FORMAT, "input_keys": json.dumps(input_keys), **_described(encoder)}
    if isinstance(encoder, TransformerEncoder):
        settings["probe"] = " ".join(f"{number:.6g}" for number in _probe(encoder))
    if type(encoder) is TransformerEncoder:
        settings["weights"] = encoder.loaded_model().content_digest
    if is_embeddings(encoder):
        # Its description may fit other models too, so the store shares its cache with no other.
        settings["cache"] = secrets.token_hex(8)
    return settings


def adopt_settings(
    recorded: Settings, encoder: "Encoder | None", input_keys: list[str] | None, where: str
) -> tuple[Encoder, list[str] | None]:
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
        encoder = _at_recorded_revision(encoder, recorded)
        differences = _differences(recorded, encoder)
    if input_keys is not None and input_keys != recorded_keys:
        differences.append(f"input_keys {recorded_keys!r}, not {input_keys!r}")
    if differences:
        raise ValueError(
            f"{where} was built with {'; '.join(differences)}. Open it with those settings, "
            "or add the examples to a new store."
        )
    return _recorded_encoder(recorded, where) if encoder is None else encoder, recorded_keys


def fingerprint(recorded: Settings) -> str:
    """Return a short name that stores share only if they make the same vectors."""
    deciding = [recorded.get(name) for name in _DECIDING]
    if "probe" in recorded and not _plain_steps(recorded):
        deciding.append(recorded["probe"])
    if "cache" in recorded:
        deciding.append(recorded["cache"])
    return hashlib.sha256(json.dumps(deciding).encode()).hexdigest()[:24]


def _described(encoder: Encoder) -> dict[str, Any]:
    if is_embeddings(encoder):
        return {"encoder": _embeddings_name(encoder)}
    if type(encoder) is TransformerEncoder:
        return dict(encoder.settings)
    if isinstance(encoder, TransformerEncoder):
        settings = encoder.settings
        own = f"{type(encoder).__qualname__}, {settings['preprocessing']}"
        return {**settings, "preprocessing": own}
    name = getattr(encoder, "name", None)
    if not isinstance(name, str) or not name:
        raise TypeError(
            f"{type(encoder).__name__} has no name for the store to record. Give it a string "
            "attribute `name` that changes whenever its vectors do."
        )
    return {"encoder": name}


def _embeddings_name(embeddings: object) -> str:
    # `CacheBackedEmbeddings` gives the vectors of what it wraps.
    embeddings = getattr(embeddings, "underlying_embeddings", embeddings)
    found = {name: getattr(embeddings, name, None) for name in _MODEL_ATTRIBUTES}
    if type(embeddings).__name__ == "OpenAIEmbeddings":
        # Only Azure reads it. Here it is a constant that names another model.
        del found["deployment"]
    parts = [
        f"{name}={_SECRET_IN_ADDRESS.sub('', str(value))}"
        for name, value in found.items()
        if isinstance(value, str | int)
    ]
    return f"{type(embeddings).__name__}({', '.join(parts)})"


def _plain_steps(recorded: Settings) -> re.Match[str] | None:
    """Read the preprocessing of a plain `TransformerEncoder`, which its settings alone define."""
    return _PREPROCESSING.fullmatch(recorded.get("preprocessing", "own"))


def _recorded_encoder(recorded: Settings, where: str) -> TokenEncoder:
    name = recorded["encoder"]
    if not (steps := _plain_steps(recorded)):
        raise ValueError(f"{where} was built with your own encoder, {name!r}. Pass it as encoder=.")
    encoder = TransformerEncoder(
        name,
        revision=None if local_folder(name) else recorded["revision"],
        layer=recorded["layer"],
        window=recorded["window"],
        mask_names=bool(steps["mask"]),
        prefix=json.loads(steps["prefix"] or '""'),
    )
    # A commit on the Hub never changes, so that encoder can wait until it is needed.
    if local_folder(name) and (differences := _differences(recorded, encoder)):
        raise ValueError(
            f"{where} was built with other files in the encoder's folder {name!r} "
            f"({'; '.join(differences)}). Pass encoder= with a copy of the old ones. To change "
            "to the new ones, rename their folder: the store then opens, and you can add its "
            "get_examples() to a new store."
        )
    return encoder


def _at_recorded_revision(encoder: Encoder, recorded: Settings) -> Encoder:
    """Return `encoder` at the recorded commit, if it names the same model and no revision."""
    commit = recorded.get("revision")
    is_same_model = isinstance(commit, str) and getattr(encoder, "name", "") == recorded["encoder"]
    if isinstance(encoder, TransformerEncoder) and is_same_model and not is_digest(commit):
        # If the commit is gone from the Hub, the newest may still have the same weights.
        with suppress(OSError):
            return encoder.at_revision(recorded["revision"])
    return encoder


def _differences(recorded: Settings, encoder: Encoder) -> list[str]:
    """Say how an encoder differs from the recorded one, as far as that changes its vectors."""
    given = _described(encoder)
    names = {name for name in (*_DECIDING, *given) if recorded.get(name) != given.get(name)}
    if isinstance(encoder, TransformerEncoder) and "revision" in recorded:
        if "revision" not in names or _has_recorded_weights(recorded, encoder):
            names -= {"encoder", "revision"}
        # A layer can be counted from either end.
        if abs(recorded["layer"] - given["layer"]) == encoder.loaded_model().network.depth + 1:
            names.remove("layer")
        if not names and not _plain_steps(recorded) and not _probes_alike(recorded, encoder):
            return [f"a {type(encoder).__name__} whose vectors differ from this one's"]
    shown = ["encoder"] if "encoder" in names else sorted(names)
    return [f"{name} {recorded.get(name)!r}, not {given.get(name)!r}" for name in shown]


def _has_recorded_weights(recorded: Settings, encoder: TransformerEncoder) -> bool:
    # The probe tells what the digest leaves out: the settings of the model and of its tokenizer.
    is_same = recorded.get("weights") == encoder.loaded_model().content_digest
    return is_same and _probes_alike(recorded, encoder)


def _probes_alike(recorded: Settings, encoder: TokenEncoder) -> bool:
    if "probe" not in recorded:
        return True
    then = np.array(recorded["probe"].split(), dtype=float)
    return bool(np.linalg.norm(_probe(encoder) - then) <= _PROBE_TOLERANCE * np.linalg.norm(then))


def _probe(encoder: TokenEncoder) -> NDArray[np.float64]:
    """Return a few sums of some texts' vectors with random signs, which keep their distances."""
    context = copy_context()
    context.run(PROBING.set, True)
    encoded = context.run(encoder.encode, list(_PROBE_TEXTS))
    values = np.concatenate([np.asarray(tokens, dtype=float).ravel() for tokens in encoded])
    # From a hash, because NumPy does not promise the same random numbers in later versions.
    noise = np.frombuffer(hashlib.shake_128().digest(_PROBE_NUMBERS * len(values)), np.int8)
    return np.asarray(np.where(noise.reshape(_PROBE_NUMBERS, -1) < 0, -values, values).sum(axis=1))
