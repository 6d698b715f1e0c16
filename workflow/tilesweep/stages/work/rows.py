"""Reading the rows that the profile stage wrote, one JSON object a line."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tilesweep.core.kernel import Kernel
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.columns import Table
from tilesweep.store.tables import schema_of

_KEY = ("problem", "round", "kernel", "baseline_only")
_SCHEMA = schema_of(Table.JOB_ROWS)


def all_row_files(work: Workspace, rounds: range | None = None) -> list[Path]:
    rounds = work.rounds() if rounds is None else rounds
    return [path for round_ in rounds for path in work.profiled(round_)]


def read_rows(
    files: Iterable[Path], columns: Sequence[str] = _SCHEMA.names, *, checks: bool = False
) -> pd.DataFrame:
    """Return the trials, or else the ranges' checks, in an order that doesn't depend on shards."""
    schema = pa.schema({name: _SCHEMA.field(name).type for name in (*_KEY, "is_check", *columns)})
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    tables = [pyarrow.json.read_json(path, parse_options=options) for path in files]
    table = pa.concat_tables([schema.empty_table(), *tables])
    table = table.filter(pc.equal(table["is_check"], checks)).drop_columns("is_check")
    rows: pd.DataFrame = table.sort_by([(name, "ascending") for name in _KEY]).to_pandas()
    return rows


def rows_of_baselines(
    baselines: Mapping[tuple[int, str], Kernel], rows: pd.DataFrame
) -> pd.DataFrame:
    """Pick out the rows of `Sweep.baselines`."""
    pairs = [(problem, kernel.name) for (problem, _), kernel in baselines.items()]
    rows = rows[rows["kernel"].isin({name for _, name in pairs})]
    return rows[rows.set_index(["problem", "kernel"]).index.isin(pairs)]
