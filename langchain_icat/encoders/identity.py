"""What a store records of an encoder, and whether another encoder makes the same vectors."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.checkpoint import find_checkpoint, is_digest, local_folder
from langchain_icat.encoders.transformer import PROBING, TokenEncoder, TransformerEncoder

if TYPE_CHECKING:
    from langchain_icat.encoders.loaded_model import LoadedModel

Description = Mapping[str, Any]
SETTINGS = ("encoder", "revision", "layer", "window", "preprocessing")
# What `TransformerEncoder.settings` writes. A subclass's name stands before it.
_PREPROCESSING = re.compile(r'none|(?P<mask>mask_names)?(?:, )?(?:prefix (?P<prefix>".*"))?')
# Stores hold the probe's result, so neither its texts nor its size can change.
_PROBE_TEXTS = (
    "Who directed Alien, and where was that director born?",
    "Zoë's café in MÜNCHEN sold 1,250 éclairs at $3.50 each; 東京 (x != y) [SEP] sold none.",
)
_PROBE_NUMBERS = 16
# Processors differ by about 1e-6, and a GPU in its quickest float32 mode by about 1e-3.
_PROBE_TOLERANCE = 3e-3


def describe(encoder: TokenEncoder) -> dict[str, Any]:
    """Return an encoder's settings, and evidence by which to know its vectors again."""
    described = _settings(encoder)
    if isinstance(encoder, TransformerEncoder):
        described["probe"] = " ".join(f"{number:.6g}" for number in _probe(encoder))
    if type(encoder) is TransformerEncoder:
        described["weights"] = _model(encoder).content_digest
    return described


def is_rebuildable(recorded: Description) -> bool:
    """Whether the encoder was a plain `TransformerEncoder`, which its settings define."""
    return bool(_PREPROCESSING.fullmatch(recorded.get("preprocessing", "own")))


def rebuild(recorded: Description) -> TransformerEncoder:
    """Return the encoder that settings describe, unloaded. A folder's is as the folder is now."""
    steps = _PREPROCESSING.fullmatch(recorded["preprocessing"])
    return TransformerEncoder(
        recorded["encoder"],
        revision=None if local_folder(recorded["encoder"]) else recorded["revision"],
        layer=recorded["layer"],
        window=recorded["window"],
        mask_names=bool(steps and steps["mask"]),
        prefix=json.loads((steps and steps["prefix"]) or '""'),
    )


def at_recorded_revision(encoder: TokenEncoder, recorded: Description) -> TokenEncoder:
    """Return `encoder` at the recorded commit, if it names the same model and no revision."""
    commit = recorded.get("revision")
    is_same_model = isinstance(commit, str) and getattr(encoder, "name", "") == recorded["encoder"]
    if isinstance(encoder, TransformerEncoder) and is_same_model and not is_digest(commit):
        # If the commit is gone from the Hub, the newest may still have the same weights.
        with suppress(OSError):
            return encoder.at_revision(recorded["revision"])
    return encoder


def differences(recorded: Description, encoder: TokenEncoder) -> list[str]:
    """Say how an encoder differs from the recorded one, as far as that changes its vectors."""
    given = _settings(encoder)
    names = [name for name in {*SETTINGS, *given} if recorded.get(name) != given.get(name)]
    if isinstance(encoder, TransformerEncoder) and "revision" in recorded:
        harmless = _harmless(recorded, encoder, set(names))
        names = [name for name in names if name not in harmless]
        if not names and not is_rebuildable(recorded) and not _probes_alike(recorded, encoder):
            return [f"a {type(encoder).__name__} whose vectors differ from this one's"]
    names = ["encoder"] if "encoder" in names else sorted(names)
    return [f"{name} {recorded.get(name)!r}, not {given.get(name)!r}" for name in names]


def _harmless(recorded: Description, encoder: TransformerEncoder, names: set[str]) -> set[str]:
    """Return those of the differing settings that only spell the same thing another way."""
    harmless = set()
    # A subclass may have weights of its own, for which only its name or its probe can speak.
    is_vouched_for = is_rebuildable(recorded) or "probe" in recorded
    if "revision" not in names and (is_vouched_for or local_folder(encoder.name)):
        harmless.add("encoder")
    if not names or type(encoder) is not TransformerEncoder or not is_rebuildable(recorded):
        return harmless
    # A layer can be counted from either end.
    if abs(recorded["layer"] - encoder.settings["layer"]) == _model(encoder).network.depth + 1:
        harmless.add("layer")
    if "revision" in names and _has_recorded_weights(recorded, encoder):
        harmless |= {"encoder", "revision"}
    return harmless


def _has_recorded_weights(recorded: Description, encoder: TransformerEncoder) -> bool:
    if "weights" not in recorded:
        # The store has no evidence of its own, but its model may still be at hand.
        try:
            original = describe(rebuild(recorded))
        except (OSError, ValueError):
            return False
        if original["revision"] != recorded["revision"]:
            return False
        recorded = original
    return recorded["weights"] == _model(encoder).content_digest and _probes_alike(
        recorded, encoder
    )


def _settings(encoder: TokenEncoder) -> dict[str, Any]:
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


def _model(encoder: TransformerEncoder) -> "LoadedModel":
    from langchain_icat.encoders.loaded_model import loaded_model

    checkpoint = find_checkpoint(encoder.name, str(encoder.settings["revision"]))
    return loaded_model(checkpoint, encoder.device)


def _probes_alike(recorded: Description, encoder: TokenEncoder) -> bool:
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
