"""manifest.json: what was asked for, what it ran on, and what came out."""

import importlib.metadata
import json
import platform
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tilesweep import __version__
from tilesweep.core.digest import file_digest
from tilesweep.store.files import write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TABLES = ("candidates.parquet", "measurements.parquet", "best.parquet", "best.csv")


@dataclass(frozen=True)
class Work:
    """What one invocation did itself, and what it found done."""

    compiled: int
    compile_cached: int
    measured: int
    measure_cached: int


def is_manifest(path: Path) -> bool:
    try:
        return "tilesweep" in json.loads(path.read_bytes())["versions"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def write_manifest(
    folder: Path,
    *,
    fingerprint: str,
    config: dict[str, Any],
    problems: list[dict[str, Any]],
    environment: dict[str, Any],
    not_built: dict[str, str],
    work: Work,
) -> None:
    """Describe the tables that are in `folder`."""
    versions = {"tilesweep": __version__, "python": platform.python_version()} | {
        package: importlib.metadata.version(package)
        for package in ("snakemake", "numpy", "pandas", "pyarrow")
    }
    manifest = {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": config,
        "problems": problems,
        "versions": versions,
        "environment": environment,
        "not_built": not_built,
        "checksums": {name: file_digest(folder / name) for name in TABLES},
        "work": asdict(work),
    }
    write_json(folder / MANIFEST, manifest)
