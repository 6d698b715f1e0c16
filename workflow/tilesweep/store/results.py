"""A folder of results as a whole: writing it, checking it, and reading it wherever it has moved."""

import contextlib
import importlib.metadata
import platform
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tilesweep import __version__
from tilesweep.core.digest import file_digest
from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op, Scales
from tilesweep.core.status import Status
from tilesweep.store import tables
from tilesweep.store.columns import FIRST_PROBLEM_COLUMNS, SCALING_COLUMNS, Table
from tilesweep.store.files import write_bytes
from tilesweep.store.intervals import Interval, write_intervals
from tilesweep.store.manifest import (
    FILES,
    FORMAT_VERSION,
    HISTORY,
    INTERVALS,
    SOURCE_CHECKSUMS,
    Manifest,
    SweepRecord,
    read_manifest,
    read_source_checksums,
    write_manifest,
)
from tilesweep.store.range_rows import history_rows, workload_table

_PACKAGES = ("snakemake", "numpy", "pandas", "pyarrow")
_IN_EVERY_RELEASE = (*FIRST_PROBLEM_COLUMNS, "kernel", "family", "status", "source", "time_us")


def write_results(
    folder: Path,
    measurements: pa.Table,
    best: pa.Table,
    record: SweepRecord,
    sources: Mapping[str, Path],
    intervals: Sequence[Interval] = (),
) -> None:
    """Write the tables, the checksums and last the manifest. candidates.parquet must be there.

    `sources` are by the names that they have in a published folder.
    """
    created = datetime.now(UTC).replace(microsecond=0)
    tables.write_parquet(folder / "measurements.parquet", measurements)
    tables.write_parquet(folder / "best.parquet", best)
    tables.write_csv(folder / "best.csv", best)
    tables.write_csv(folder / "workload.csv", workload_table(best, record.ranges))
    history = history_rows(best, record.ranges, intervals)
    tables.write_parquet(folder / HISTORY, _history(history, record, created))
    if intervals:
        write_intervals(folder, intervals)
    files = [name for name in FILES if name != HISTORY and (name != INTERVALS or intervals)]
    lines = [f"{file_digest(path)}  {name}\n" for name, path in sorted(sources.items())]
    write_bytes(folder / SOURCE_CHECKSUMS, "".join(lines).encode())
    versions = {"tilesweep": __version__, "python": platform.python_version()}
    manifest = Manifest(
        **dict(record),
        format_version=FORMAT_VERSION,
        created=created.isoformat(),
        versions=versions | {name: importlib.metadata.version(name) for name in _PACKAGES},
        checksums={name: file_digest(folder / name) for name in files},
        history_checksum=file_digest(folder / HISTORY),
    )
    write_manifest(folder, manifest)


def _history(rows: pd.DataFrame, record: SweepRecord, created: datetime) -> pa.Table:
    environment = record.environment
    compilers = {name: each["compiler"] for name, each in environment.get("toolchains", {}).items()}
    rows = rows.assign(
        sweep=record.config["name"],
        swept_at=created,
        tilesweep=__version__,
        compiler=rows["family"].astype(object).map(compilers),
        **{key: environment.get("device", {}).get(key) for key in ("cann", "cuda", "driver")},
    )
    return tables.to_table(rows, tables.schema_of(Table.HISTORY))


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a place to write in, which becomes `folder` whole or not at all."""
    staged = folder.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield staged
        # This fails if anything has appeared in the folder meanwhile.
        staged.rename(folder)
    except OSError as error:
        raise UserError(f"Can't write {folder}: {error.strerror}.") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def is_taken(folder: Path) -> bool:
    return folder.is_symlink() or (
        folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    )


def damage_in(folder: Path) -> dict[str, str]:
    """Return `has changed` or `is missing` for each file that is not as the sweep wrote it."""
    expected = dict.fromkeys(FILES[:4], "") | read_manifest(folder).all_checksums
    return {
        name: "has changed" if (folder / name).exists() else "is missing"
        for name, sha in (expected | read_source_checksums(folder)).items()
        if not (folder / name).is_file() or file_digest(folder / name) != sha
    }


def check_is_whole(folder: Path) -> None:
    if damage := [f"{name} {fault}" for name, fault in damage_in(folder).items()]:
        more = f", and {len(damage) - 5} more" if len(damage) > 5 else ""
        raise UserError(f"{folder} doesn't match its checksums: {', '.join(damage[:5])}{more}.")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    frame: pd.DataFrame = read_arrow(folder, name).to_pandas()
    return frame


def read_arrow(folder: Path, name: str) -> pa.Table:
    """Read `best` or `measurements`. Columns that came with a later release are empty."""
    table = tables.read_parquet(folder, name)
    if missing := [column for column in _IN_EVERY_RELEASE if column not in table.column_names]:
        raise UserError(f"{folder / name} is not a sweep's table: it has no {missing[0]}.")
    if "verified" not in table.column_names and "error" in table.column_names:
        # Releases without that column checked in full whatever they checked.
        checked = pc.and_(pc.equal(table["status"], Status.OK.value), pc.is_valid(table["error"]))
        table = table.append_column("verified", pc.if_else(checked, 1.0, None))
    if not has_scaling(table.schema):
        table = _with_usual_scaling(table)
    for field in tables.schema_of(Table.BEST if name == "best.parquet" else Table.MEASUREMENTS):
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table


def has_scaling(schema: pa.Schema) -> bool:
    """Say whether a table has `scales` and `bias`. In an older one, they may name a user's axes."""
    return "bias" in schema.names and pa.types.is_boolean(schema.field("bias").type)


def _with_usual_scaling(table: pa.Table) -> pa.Table:
    """Add `scales` and `bias` to an older table. An axis of either name gets the suffix `_axis`."""
    names = [f"{x}_axis" if x in SCALING_COLUMNS else x for x in table.column_names]
    usual = pa.array([str(op.usual_scales) for op in Op])
    at = pc.index_in(table["op"], pa.array(map(str, Op)))
    scales = usual.take(at).fill_null(Scales.NONE.value)
    renamed = table.rename_columns(names).append_column("scales", scales)
    return renamed.append_column("bias", pa.repeat(False, len(table)))
