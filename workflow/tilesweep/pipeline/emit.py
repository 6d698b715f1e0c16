"""Stage: write one source file per kernel of a shard."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest, file_digest
from tilesweep.core.kernel import Kernel
from tilesweep.families.own_headers import OwnHeaders
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.pipeline.sweep import Kernels, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save, write_bytes, write_json


@dataclass(frozen=True)
class Original:
    """One of the user's headers, as it was when the sweep copied it."""

    family: str
    path: str
    """From the folder of the family's template."""
    sha256: str


def emit(work: Workspace, round_: int, index: int) -> None:
    kernels = load(work.shard_file("kernels", round_, index), Kernels).kernels
    write_sources(kernels, work, work.sweep())
    write_json(work.shard_file("emitted", round_, index), [each.name for each in kernels])


def write_sources(kernels: Iterable[Kernel], work: Workspace, sweep: Sweep) -> None:
    """Write each kernel's source, and copies of the user's headers that it includes.

    A copy that is there stays, so that an edit in the middle of a sweep changes none of it.
    """
    finders: dict[str, OwnHeaders] = {}
    for path, kernel in {work.source(each.name, sweep): each for each in kernels}.items():
        family = sweep.family(kernel.family)
        source = render(family, kernel).encode()
        if family.name not in all_families():
            toolchain = sweep.toolchains.get(family.name)
            finder = OwnHeaders(family, work.sources, toolchain.include_dirs if toolchain else ())
            source = finders.setdefault(family.name, finder).redirect(source)
        write_bytes(path, source)

    for name, finder in finders.items():
        for copy, header in finder.found.items():
            if not copy.exists():
                way = os.path.relpath(header.original, _home_of(name, sweep))
                note = work.originals / f"{digest(name, way)}.json"
                save(note, Original(name, way, header.original_sha256))
                write_bytes(copy, header.content)


def headers_have_changed(work: Workspace, sweep: Sweep) -> bool:
    """Say whether the user has edited a header since this workspace copied it."""
    for original in (load(path, Original) for path in work.originals.glob("*.json")):
        path = _home_of(original.family, sweep) / original.path
        if not path.is_file() or file_digest(path) != original.sha256:
            return True
    return False


def _home_of(family: str, sweep: Sweep) -> Path:
    return Path(sweep.family(family).template).parent.resolve()
