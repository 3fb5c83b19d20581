"""Token vectors of several layers, from an encoder that has them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.frechet.distance import token_matrix


def layered_vectors(encoder: TokenEncoder, texts: Sequence[str]) -> list[NDArray[np.float32]]:
    """Return one (tokens, layers, dimensions) array for each text.

    The last layer is always what `encoder.encode` gives. A `TransformerEncoder` puts two earlier
    ones before it, unless a subclass has its own `encode`, which they would bypass.
    """
    if (
        isinstance(encoder, TransformerEncoder)
        and type(encoder).encode is TransformerEncoder.encode
    ):
        return encoder.encode_layers(texts)
    encoded = encoder.encode(texts)
    if len(encoded) != len(texts):
        raise ValueError(
            f"The encoder returned {len(encoded)} arrays for {len(texts)} texts. "
            "It must return one (tokens, dimensions) array for each text."
        )
    matrices = (token_matrix(tokens, "The encoder's output") for tokens in encoded)
    return [matrix[:, None].astype(np.float32) for matrix in matrices]
