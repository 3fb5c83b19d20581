"""Matrices whose rows are mostly zero."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from langchain_icat.tuning.terms import Floats


def stacked(rows: Iterable[tuple[NDArray[np.intp], Floats]], width: int) -> Any:
    """Return a sparse matrix, given each row's columns and values."""
    columns, values = zip(*rows, strict=True)
    ends = np.cumsum([0, *map(len, columns)])
    return csr_array((np.concatenate(values), np.concatenate(columns), ends), (len(columns), width))


def inner_products(matrix: Any) -> Floats:
    """Return matrix · matrixᵀ. Common columns are multiplied densely, which is far quicker."""
    common = np.bincount(matrix.indices, minlength=matrix.shape[1]) > matrix.shape[0] / 50
    dense, rare = matrix[:, common].toarray(), matrix[:, ~common]
    products: Floats = (rare @ rare.T).toarray()
    products += dense @ dense.T
    return products
