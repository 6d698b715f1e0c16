"""A folder of results as a whole: writing it, checking it, and reading it wherever it has moved."""

import contextlib
import importlib.metadata
import platform
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tilesweep import __version__
from tilesweep.core.digest import file_digest
from tilesweep.core.errors import UserError
from tilesweep.core.status import Status
from tilesweep.store import tables
from tilesweep.store.files import write_bytes, write_json
from tilesweep.store.manifest import (
    FILES,
    FORMAT_VERSION,
    HISTORY,
    MANIFEST,
    SOURCE_CHECKSUMS,
    Manifest,
    Work,
    checksums_of,
    not_a_sweep,
    read_source_checksums,
)

_PACKAGES = ("snakemake", "numpy", "pandas", "pyarrow")
_IN_EVERY_RELEASE = (*tables.PROBLEM_COLUMNS, "kernel", "family", "status", "source", "time_us")


def seal(
    folder: Path,
    measurements: pa.Table,
    best: pa.Table,
    *,
    sources: Mapping[str, Path],
    work: Work,
    description: dict[str, Any],
) -> None:
    """Write all but candidates.parquet, which must be there. The manifest comes last.

    `description` is the part of it that only the caller knows. `sources` are by the names that
    they have in a published folder.
    """
    created = datetime.now(UTC).replace(microsecond=0)
    tables.write_parquet(folder / "measurements.parquet", measurements)
    tables.write_parquet(folder / "best.parquet", best)
    tables.write_csv(folder / "best.csv", best)
    tables.write_csv(folder / "workload.csv", best.select([*tables.PROBLEM_COLUMNS, "count"]))
    tables.write_parquet(folder / HISTORY, _history(best, description, created))
    lines = [f"{file_digest(path)}  {name}\n" for name, path in sorted(sources.items())]
    write_bytes(folder / SOURCE_CHECKSUMS, "".join(lines).encode())
    versions = {"tilesweep": __version__, "python": platform.python_version()}
    manifest = {"format_version": FORMAT_VERSION, "created": created.isoformat()} | description
    manifest |= {
        "versions": versions | {name: importlib.metadata.version(name) for name in _PACKAGES},
        "checksums": {name: file_digest(folder / name) for name in FILES if name != HISTORY},
        "history_checksum": file_digest(folder / HISTORY),
        "work": asdict(work),
    }
    write_json(folder / MANIFEST, manifest)


def _history(best: pa.Table, description: dict[str, Any], created: datetime) -> pa.Table:
    environment = description["environment"]
    compilers = {name: each["compiler"] for name, each in environment.get("toolchains", {}).items()}
    rows = best.to_pandas(types_mapper=pd.ArrowDtype).assign(
        sweep=description["config"]["name"],
        swept_at=created,
        tilesweep=__version__,
        compiler=[compilers.get(family) for family in best["family"].to_pylist()],
        **{key: environment.get("device", {}).get(key) for key in ("cann", "cuda", "driver")},
    )
    return tables.to_table(rows, tables.history_schema())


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


def damage_in(folder: Path, manifest: Manifest) -> list[str]:
    """Name each file that is not as the sweep wrote it."""
    expected = dict.fromkeys(FILES[:4], "") | checksums_of(manifest)
    return [
        f"{name} {'has changed' if (folder / name).is_file() else 'is missing'}"
        for name, sha in (expected | read_source_checksums(folder)).items()
        if not (folder / name).is_file() or file_digest(folder / name) != sha
    ]


def changed_files(folder: Path, manifest: Manifest) -> list[str]:
    """Name the tables and sources that are there, but not as the sweep wrote them."""
    return [
        name
        for name, sha in (checksums_of(manifest) | read_source_checksums(folder)).items()
        if (folder / name).exists() and file_digest(folder / name) != sha
    ]


def check_is_whole(folder: Path, manifest: Manifest) -> None:
    if damage := damage_in(folder, manifest):
        more = f", and {len(damage) - 5} more" if len(damage) > 5 else ""
        raise UserError(f"{folder} doesn't match its checksums: {', '.join(damage[:5])}{more}.")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    frame: pd.DataFrame = read_arrow(folder, name).to_pandas()
    return frame


def read_arrow(folder: Path, name: str) -> pa.Table:
    """Read `best` or `measurements`. Columns that came with a later release are empty."""
    if not (folder / name).is_file():
        raise not_a_sweep(folder, name)
    try:
        table = pq.read_table(folder / name)
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Can't read {folder / name}: {str(error).rpartition(': ')[2]}") from None
    if missing := [column for column in _IN_EVERY_RELEASE if column not in table.column_names]:
        raise UserError(f"{folder / name} is not a sweep's table: it has no {missing[0]}.")
    if "verified" not in table.column_names and "error" in table.column_names:
        # Releases without that column checked in full whatever they checked.
        checked = pc.and_(pc.equal(table["status"], Status.OK.value), pc.is_valid(table["error"]))
        table = table.append_column("verified", pc.if_else(checked, 1.0, None))
    for field in (tables.best_schema if name == "best.parquet" else tables.measurements_schema)([]):
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table
