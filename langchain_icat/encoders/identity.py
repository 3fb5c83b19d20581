"""What a store records of an encoder."""

from collections.abc import Mapping
from typing import Any

from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder


def describe(encoder: TokenEncoder) -> Mapping[str, Any]:
    """Return the settings that decide an encoder's vectors."""
    if type(encoder) is TransformerEncoder:
        return encoder.settings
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
