"""Stage: list every legal kernel."""

from collections.abc import Sequence

import pyarrow as pa

from tilesweep.families.candidates import candidate_table
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.columns import Table, axes_of
from tilesweep.store.tables import schema_of, write_parquet
from tilesweep.sweep.spaces import Selected, enumerate_selection


def enumerate_kernels(work: Workspace) -> None:
    sweep = work.sweep()
    selected = enumerate_selection(sweep.selection, sweep.chip)
    write_parquet(work.candidates, all_candidates(selected))


def all_candidates(selected: Sequence[Selected]) -> pa.Table:
    tables = [
        candidate_table(each.family, each.variant.kind, each.tiles.columns) for each in selected
    ]
    table = pa.concat_tables(tables, promote_options="default")
    present = axes_of(table.column_names)
    usual = [axis for x in selected if x.family.library for axis in x.family.library.axes]
    schema = schema_of(Table.CANDIDATES, [axis for axis in usual if axis in present] + present)
    return table.select(schema.names).cast(schema)
