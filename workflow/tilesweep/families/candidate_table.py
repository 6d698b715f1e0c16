"""Listing whole spaces by name, as candidates.parquet does."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.core.problem import Kind
from tilesweep.families.candidates import name_form
from tilesweep.families.family import Family, Ints


def candidate_table(family: Family, kind: Kind, tiles: Mapping[str, Ints]) -> pa.Table:
    """Return a row per tile, with the columns of candidates.parquet."""
    parts = [
        _labels(text, tiles[axis], family.options.get(axis)) if axis else text
        for text, axis in name_form(family, kind)
    ]
    names = pc.binary_join_element_wise(*map(_large_text, [*parts, ""]))
    shared = {"family": family.name} | kind.row
    repeated = {column: pa.repeat(value, len(names)) for column, value in shared.items()}
    axes = {axis: pa.array(column.astype(np.int32)) for axis, column in tiles.items()}
    return pa.table({"kernel": names} | repeated | axes)


def _labels(separator: str, values: Ints, unspelt: int | None) -> pa.Array:
    """Put the separator before each value, formatting each distinct value once."""
    encoded = pa.array(values).dictionary_encode()
    labels = ["" if x == unspelt else f"{separator}{x}" for x in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.large_string()).take(encoded.indices)


def _large_text(part: str | pa.Array) -> pa.Scalar | pa.Array:
    return pa.scalar(part, pa.large_string()) if isinstance(part, str) else part
