"""Writing kernels' sources into the work folder."""

from collections.abc import Iterable

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import PROGRAM
from tilesweep.families.own_headers import OwnHeaders
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.stages.work.originals import note_original
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import write_bytes
from tilesweep.sweep.sweep import Sweep


def write_sources(kernels: Iterable[Kernel], work: Workspace, sweep: Sweep) -> None:
    """Write each kernel's source, and copies of the user's headers that it includes.

    A copy that is there stays, so that an edit in the middle of a sweep changes none of it.
    """
    finders: dict[str, OwnHeaders] = {}
    for path, kernel in {work.source(each.name, sweep): each for each in kernels}.items():
        if (program := sweep.selection.program) and kernel.family == PROGRAM:
            write_bytes(path, program.source(kernel.axes))
            continue
        family = sweep.family(kernel.family)
        source = render(family, kernel).encode()
        if family.name not in all_families():
            toolchain = sweep.toolchains.get(family.name)
            finder = OwnHeaders(family, work.sources, toolchain.include_dirs if toolchain else ())
            source = finders.setdefault(family.name, finder).redirect(source)
        write_bytes(path, source)

    for finder in finders.values():
        for copy, header in finder.found.items():
            if not copy.exists():
                note_original(header.original, header.original_sha256, finder.family, work)
                write_bytes(copy, header.content)
