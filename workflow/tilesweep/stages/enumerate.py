"""Stage: list every legal kernel by name. No other stage reads the list."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tilesweep.families.candidate_table import candidate_table
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.columns import Table
from tilesweep.store.files import replacing
from tilesweep.store.tables import schema_of, with_texts
from tilesweep.sweep.spaces import KernelSet, axes_in_order, enumerate_selection


def enumerate_kernels(work: Workspace) -> None:
    sweep = work.sweep()
    sets = enumerate_selection(sweep.selection, sweep.chip)
    write_candidates(work.candidates, sets, sweep.selection.column_texts)


def write_candidates(
    path: Path, sets: Sequence[KernelSet], texts: Mapping[str, Mapping[int, str]]
) -> None:
    """Write one set at a time, since a million names take hundreds of megabytes."""
    schema = schema_of(Table.CANDIDATES, axes_in_order([each.family for each in sets]))
    stored = with_texts(schema.empty_table(), texts).schema
    # A name is stored as how it differs from the one before, which is a few characters.
    encodings = {
        "use_dictionary": schema.names[1:],
        "column_encoding": {"kernel": "DELTA_BYTE_ARRAY"},
    }
    with (
        replacing(path) as temporary,
        pq.ParquetWriter(temporary, stored, compression="zstd", **encodings) as writer,
    ):
        for each in sets:
            table = candidate_table(each.family, each.variant.kind, each.tiles.columns)
            own = dict(zip(table.column_names, table.columns, strict=True))
            columns = [own.get(x.name, pa.nulls(len(table), x.type)) for x in schema]
            writer.write_table(with_texts(pa.table(columns, schema=schema), texts))
