"""The check that a command's output file doesn't overwrite a file of a sweep."""

import contextlib
import os
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.store.manifest import SWEEP_NAMES, WORK, read_manifest


def check_not_in_sweep(out: Path, option: str = "--out") -> None:
    """Raise UserError if writing `out` would replace a sweep's file, even through a link."""
    if not os.path.lexists(out):
        return
    for path in (out.parent.resolve() / out.name, Path(os.path.realpath(out))):
        for entry in (path, *path.parents):
            if entry.name in (*SWEEP_NAMES, WORK) and _is_sweep(entry.parent):
                raise UserError(
                    f"Bad {option} {out}: that file is part of a sweep. Name another file."
                )


def _is_sweep(folder: Path) -> bool:
    """Say whether a folder has results, even damaged or unfinished ones."""
    with contextlib.suppress(UserError):
        return bool(read_manifest(folder))
    return (folder / WORK / "serial").exists() or (folder / "measurements.parquet").exists()
