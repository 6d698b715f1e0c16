"""manifest.json: what was asked for, what it ran on, and what came out."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import PLAIN_NAME

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CANDIDATES = "candidates.parquet"
HISTORY = "history.parquet"
SOURCE_CHECKSUMS = "sources.sha256"
FILES = (
    *(CANDIDATES, "measurements.parquet", "best.parquet", "best.csv"),
    *(HISTORY, "workload.csv", SOURCE_CHECKSUMS),
)
"""The manifest has their checksums. Older results lack the last three."""
REPORT, EXPORT = "report.html", "export"
"""Made from those files. The manifest's `deliverables` says which of the two a folder has."""
SWEEP_NAMES = (*FILES, MANIFEST, REPORT, EXPORT, "sources", "logs")
"""All that a sweep publishes in its folder."""
WORK = ".work"
"""Beside those, the folder of the jobs' own files."""

IN_OTHER_PARTS = "its problems are in other parts"
"""A reason in a part's `left_out`."""

Manifest = dict[str, Any]

_PARTS = {
    "versions": dict,
    "config": dict,
    "checksums": dict,
    "environment": dict,
    "problems": list,
}


@dataclass(frozen=True)
class Work:
    """What one invocation did itself, and what it found done."""

    compiled: int
    compile_cached: int
    measured: int
    measure_cached: int


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise not_a_sweep(folder, MANIFEST) from None
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}.") from None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, from a later tilesweep. Upgrade this one.")
    if version is None or not all(isinstance(manifest.get(k), kind) for k, kind in _PARTS.items()):
        raise UserError(f"{path} is not the manifest of a sweep.")
    result: Manifest = manifest
    return result


def checksums_of(manifest: Manifest) -> dict[str, str]:
    """The history has a date, so it is kept out of `checksums`, which equal results share."""
    listed = manifest["checksums"] | {HISTORY: manifest.get("history_checksum")}
    return {name: listed[name] for name in FILES if listed.get(name)}


def not_a_sweep(folder: Path, missing: str) -> UserError:
    if not folder.is_dir():
        return UserError(f"{folder} is not a folder. Name a sweep's, such as results/a2.")
    if (folder / WORK).is_dir():
        return UserError(f"{folder} has no {missing}: its sweep has not finished.")
    return UserError(f"{folder} has no {missing}, so it is not a sweep's folder.")


def read_source_checksums(folder: Path) -> dict[str, str]:
    """Return each SHA-256 by its file's path in the folder. `sha256sum -c` reads the same."""
    path = folder / SOURCE_CHECKSUMS
    text = path.read_text(errors="replace") if path.exists() else ""
    lines = re.findall(rf"^(\w{{64}})  (sources(?:/{PLAIN_NAME})+)$", text, re.M)
    return {name: sha for sha, name in lines}


def changed_sources(old: Path, new: Path) -> list[str]:
    """Of those that both sweeps have."""
    before, after = read_source_checksums(old), read_source_checksums(new)
    return [name for name, sha in before.items() if after.get(name, sha) != sha]
