"""Reading the rows that the profile stage wrote, one JSON object a line."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.json

from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.tables import OUTCOME

_SCHEMA = pa.schema(
    {
        "problem": pa.int64(),
        "kernel": pa.string(),
        "reference": pa.bool_(),
        # The invocation that did the work, "cache", or null if there was none to do.
        "compiled_by": pa.string(),
        "measured_by": pa.string(),
    }
    | OUTCOME
)


def read_rows(work: Workspace, rounds: Iterable[int]) -> pd.DataFrame:
    """Return them in an order that doesn't depend on the shards."""
    options = pyarrow.json.ParseOptions(explicit_schema=_SCHEMA, unexpected_field_behavior="error")
    tables = [
        pyarrow.json.read_json(path, parse_options=options)
        for round_ in rounds
        for path in work.profiled(round_)
    ]
    rows: pd.DataFrame = pa.concat_tables([_SCHEMA.empty_table(), *tables]).to_pandas()
    return rows.sort_values(["problem", "round", "kernel"], ignore_index=True)
