"""Stage: list every legal kernel."""

from collections.abc import Sequence

import pyarrow as pa

from tilesweep.families.candidates import candidate_table
from tilesweep.families.registry import all_families
from tilesweep.pipeline.selection import Selected, enumerate_variants
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.tables import axes_of, candidates_schema, write_parquet


def enumerate_kernels(work: Workspace) -> None:
    sweep = work.sweep()
    selected = enumerate_variants(sweep.variants, sweep.space, sweep.chip)
    write_parquet(work.candidates, all_candidates(selected))


def all_candidates(selected: Sequence[Selected]) -> pa.Table:
    tables = [
        candidate_table(
            all_families()[each.variant.family],
            each.variant.dtype,
            each.variant.layout,
            each.tiles.columns,
        )
        for each in selected
    ]
    table = pa.concat_tables(tables, promote_options="default")
    return table.cast(candidates_schema(axes_of(table.column_names)))
