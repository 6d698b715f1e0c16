"""The user's headers that a sweep's kernels were built from, and noticing edits to them."""

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest, file_digest
from tilesweep.core.kernel import headers_folder
from tilesweep.families.family import Family
from tilesweep.families.own_headers import includes_by_macro, is_toolkits, place_of
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, save, write_bytes
from tilesweep.sweep.sweep import Sweep


@dataclass(frozen=True)
class Original:
    """One of the user's headers, as it was when the sweep read it."""

    family: str
    path: str
    """From the folder of the family's template."""
    sha256: str


def note_original(path: Path, sha256: str, family: Family, work: Workspace) -> None:
    way = os.path.relpath(path, _home_of(family))
    note = work.originals / f"{digest(family.name, way, sha256)}.json"
    save(note, Original(family.name, way, sha256))


def headers_have_changed(work: Workspace, sweep: Sweep) -> bool:
    """Say whether the user has edited a header since this workspace read it."""
    for original in (load(path, Original) for path in work.originals.glob("*.json")):
        path = _home_of(sweep.family(original.family)) / original.path
        if not path.is_file() or file_digest(path) != original.sha256:
            return True
    return False


def pin_headers_named_by_macros(
    read: Mapping[Path, str], sources: Iterable[Path], family: Family, work: Workspace
) -> None:
    """Keep a copy and a checksum of each header of the user's that was compiled where it lies.

    Only an #include by a macro does that. An export's Makefile checks these checksums.
    `read` has the SHA-256 of each file from outside the sources and the toolchain's folders.
    """
    folder = work.sources / headers_folder(family.name)
    texts = (path.read_bytes() for path in (*sources, *folder.rglob("[!.]*")) if path.is_file())
    if not any(map(includes_by_macro, texts)):
        return
    is_theirs = functools.cache(is_toolkits)
    for path, sha256 in read.items():
        if not any(map(is_theirs, path.parents)):
            note_original(path, sha256, family, work)
            pin = folder / f"{digest(str(path), sha256)[:12]}.pinned"
            write_bytes(pin, os.fsencode(f"{sha256}  {path}\n"))
            if not (copy := work.sources / place_of(path, family)).exists():
                write_bytes(copy, path.read_bytes())


def _home_of(family: Family) -> Path:
    return Path(family.template).parent.resolve()
