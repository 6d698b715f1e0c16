"""The columns of the published tables. docs/results.md describes them."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tilesweep.store.files import replacing

_KERNEL = dict.fromkeys(("kernel", "family", "op", "dtype", "out_dtype", "layout"), pa.string())
_PROBLEM = dict.fromkeys(("batch", "m", "n", "k", "groups"), pa.int64())
PROBLEM_COLUMNS = ["op", "dtype", "out_dtype", "layout", *_PROBLEM]
OUTCOME = {
    "round": pa.int32(),
    "status": pa.string(),
    "detail": pa.string(),
    "source": pa.string(),
    "time_us": pa.float64(),
    "predicted_us": pa.float64(),
    "spread": pa.float64(),
    "samples": pa.int32(),
    "tflops": pa.float64(),
    "error": pa.float64(),
    "host": pa.string(),
    "device": pa.string(),
    "soc": pa.string(),
    "card": pa.int32(),
    "timer": pa.string(),
    "l2_cache": pa.string(),
    "clock_mhz": pa.int32(),
}
_WINNER = {
    "count": pa.int64(),
    "baseline_us": pa.float64(),
    "speedup": pa.float64(),
    "confirmed_us": pa.float64(),
    "ties": pa.int32(),
    "vendor_us": pa.float64(),
    "vendor_speedup": pa.float64(),
    "beats_vendor": pa.bool_(),
    "vendor_detail": pa.string(),
}
_DATE = {"measured_at": pa.timestamp("ms", "UTC")}
# Columns go after those of earlier releases, for scripts that count them.
_VERIFIED = {"verified": pa.float64()}
_WORKLOAD = {"label": pa.string(), "profile_us": pa.float64(), "profile_speedup": pa.float64()}
_ARGUMENTS = {"arguments": pa.string()}
RESOURCES = dict.fromkeys(("registers", "spill_bytes", "shared_bytes"), pa.int32())
_FINAL_CHECK = {"final_check": pa.bool_()}
SHIPPED = {"shipped_kernel": pa.string(), "shipped_us": pa.float64(), "declined": pa.string()}
_ENVIRONMENT = ("tilesweep", "compiler", "cann", "driver")
_FORMULA = r'(^|[;\t\r\n])([\s"]*[=+\-@])'


def axes_of(columns: Iterable[str]) -> list[str]:
    """Pick out the columns that are a family's axes."""
    fixed = _KERNEL | _PROBLEM | OUTCOME | _WINNER | _DATE | _VERIFIED | _WORKLOAD | _ARGUMENTS
    fixed |= RESOURCES | _FINAL_CHECK | SHIPPED
    return [column for column in columns if column not in fixed]


def candidates_schema(axes: Iterable[str]) -> pa.Schema:
    return pa.schema(_KERNEL | dict.fromkeys(axes, pa.int32()))


def measurements_schema(axes: Iterable[str]) -> pa.Schema:
    rest = pa.schema(_PROBLEM | OUTCOME | _DATE | _VERIFIED | _ARGUMENTS | RESOURCES)
    return pa.unify_schemas([candidates_schema(axes), rest, pa.schema(_FINAL_CHECK)])


def best_schema(axes: Iterable[str]) -> pa.Schema:
    rest = pa.schema(_PROBLEM | OUTCOME | _WINNER | _DATE | _VERIFIED | _WORKLOAD | _ARGUMENTS)
    later = pa.schema(RESOURCES | _FINAL_CHECK | SHIPPED)
    return pa.unify_schemas([candidates_schema(axes), rest, later])


def history_schema() -> pa.Schema:
    """It has no axes, which differ between families, so that all sweeps have the same columns."""
    sweep = pa.schema({"sweep": pa.string(), "swept_at": pa.timestamp("ms", "UTC")})
    winner = pa.schema(_KERNEL | _PROBLEM | OUTCOME | _WINNER | _DATE)
    environment = pa.schema(dict.fromkeys(_ENVIRONMENT, pa.string()))
    later = pa.schema(_VERIFIED | _WORKLOAD | _ARGUMENTS | RESOURCES | {"cuda": pa.string()})
    return pa.unify_schemas([sweep, winner, environment, later, pa.schema(_FINAL_CHECK | SHIPPED)])


def to_table(frame: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    """Keep the schema's columns, with its types even where a column is all empty or absent."""
    absent = dict.fromkeys(name for name in schema.names if name not in frame)
    table = pa.Table.from_pandas(frame.assign(**absent)[schema.names], preserve_index=False)
    return table.cast(schema).replace_schema_metadata()


def write_parquet(path: Path, table: pa.Table) -> None:
    with replacing(path) as temporary:
        pq.write_table(table, temporary, compression="zstd")


def write_csv(path: Path, table: pa.Table) -> None:
    """Text that a spreadsheet would take for a formula gets a ' before it.

    So does what follows a semicolon or a tab, where a spreadsheet may split cells instead.
    """
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    for field in table.schema:
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
            frame[field.name] = frame[field.name].str.replace(_FORMULA, r"\1'\2", regex=True)
    with replacing(path) as temporary:
        frame.to_csv(temporary, index=False)
