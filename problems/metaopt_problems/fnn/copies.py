"""Finding rows that are copies of one another. On both sides of a split they would reward learning by heart."""

from typing import Any

import numpy as np
from pandas.util import hash_array
from scipy import sparse

from metaopt import Indices

_BEYOND_CHANCE = 3
_MOSTLY = 0.75


def number_copies(rows: Any, targets: Any) -> Indices | None:
    """For each row a number that its copies share, and that does not depend on the rows' order.

    None where rows repeat as separate observations do: no more often than the few values in their columns
    explain, or with other targets.
    """
    inputs = _fingerprints(rows)
    numbers: Indices = np.unique(hash_array(inputs) + _fingerprints(targets), return_inverse=True)[1]
    pairs = _equal_pairs(inputs)
    if pairs and (_equal_pairs(numbers) < _MOSTLY * pairs or pairs <= _BEYOND_CHANCE * _pairs_by_chance(rows)):
        return None
    return numbers


def _fingerprints(rows: Any) -> Any:
    """64 bits for each row. Whole numbers add up exactly, so equal rows agree wherever they stand."""
    factors = hash_array(np.arange(1, rows.shape[1] + 1)) | np.uint64(1)
    if sparse.issparse(rows):
        return sparse.csr_array((hash_array(rows.data + 0.0), rows.indices, rows.indptr), rows.shape) @ factors
    return sum(hash_array(column + 0.0) * factor for column, factor in zip(rows.T, factors, strict=True))


def _equal_pairs(values: Any, zeros: int = 0) -> float:
    counts = np.append(np.unique(values, return_counts=True)[1], zeros)
    return float(counts @ (counts - 1.0) / 2)


def _pairs_by_chance(rows: Any) -> float:
    """How many pairs of rows would be equal if each column were shuffled."""
    count = rows.shape[0]
    pairs = count * (count - 1) / 2
    columns = np.split((stored := rows.tocsc()).data, stored.indptr[1:-1]) if sparse.issparse(rows) else rows.T
    return float(pairs * np.prod([_equal_pairs(column, count - len(column)) / pairs for column in columns]))
