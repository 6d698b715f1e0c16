"""Building a user's whole program for a card: as kernels are built, or with the user's script."""

import functools
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tilesweep.backends.ascend.toolchain.cann import Cann
from tilesweep.backends.ascend.toolchain.npu import kernel_toolchain
from tilesweep.backends.ascend.toolchain.program_includes import (
    catlass_checkout,
    catlass_folders,
    more_sources,
    own_headers_digest,
    users_folders,
)
from tilesweep.core.digest import digest, file_digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import users_path
from tilesweep.core.settings import Settings
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.family import BuildCost
from tilesweep.hardware.chip import Chip
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError
from tilesweep.toolchain.toolchain import Batch, Toolchain, build_executable

# The seconds are a guess.
_COST = BuildCost(kernel_s=15, headers_s=0, batch=1, memory_mb=2048)
# A program may check its result with assert.
_NOT_FOR_PROGRAMS = ("-DNDEBUG", "-shared", "--shared")


@dataclass(frozen=True, kw_only=True)
class CardProgramToolchain(Toolchain):
    """Builds one variant into an executable."""

    program: Path
    more_sources: tuple[Path, ...]
    script: Path | None

    def build(self, sources: Sequence[Path], link: Sequence[Path], cache: Cache) -> Batch:
        (source,) = sources
        if self.script:
            # A script leaves no list of what it read, so no other sweep takes this build.
            make = functools.partial(self._run_script, self.script, source)
        else:
            make = functools.partial(self._compile_and_link, [source, *self.more_sources])
        batch = build_executable(source, cache, make)
        return replace(batch, read=None) if self.script else batch

    def _compile_and_link(self, sources: list[Path], executable: Path) -> str:
        assert self.link
        objects = [executable.with_name(f"{index}.o") for index in range(len(sources))]
        folders, report = [f"-I{folder}" for folder in self.include_dirs], ""
        for source, compiled in zip(sources, objects, strict=True):
            words = ["-MD", "-MT", "program", "-MF", str(compiled.with_suffix(".d")), *folders]
            report += self._make(compiled, [*words, *self.flags, "-c", source.absolute()])
        self._make(executable, [*objects, f"-L{self.link.folder}", *self.link.words])
        return report

    def _run_script(self, script: Path, source: Path, executable: Path) -> str:
        """Run `bash SCRIPT SOURCE OUTPUT`, as msKL does.

        msKL puts the variant beside the program. Here $CPATH finds the headers that are there.
        """
        copy = Path(tempfile.mkdtemp(dir=executable.parent), self.program.name)
        shutil.copyfile(source, copy)
        folders = [str(self.program.parent), *filter(None, [os.environ.get("CPATH")])]
        command = ("env", f"CPATH={os.pathsep.join(folders)}", "bash", str(script))
        report = replace(self.compiler, command=command).run([copy, executable])
        if not executable.is_file():
            why = f"error: {script.name} wrote nothing to its second argument"
            raise CompileError(f"{report}\n{why}", cacheable=False)
        return report


def card_program_toolchain(
    cann: Cann, chip: Chip, settings: Settings, program: Path
) -> CardProgramToolchain:
    script = users_path(settings.build_script) if settings.build_script else None
    if script and not script.is_file():
        raise UserError(f"build_script: there is no file {script}.")
    # A script finds CATLASS by itself.
    checkout = None if script else catlass_checkout(settings, program)
    others = () if script else tuple(more_sources(settings))
    folders = [program.parent, *users_folders(settings)]
    kernels = kernel_toolchain(cann, chip, CATLASS if checkout else None, checkout, mixed=True)
    assert kernels.link
    link = replace(
        kernels.link,
        flags=tuple(flag for flag in kernels.link.flags if flag not in _NOT_FOR_PROGRAMS),
        libraries=tuple(dict.fromkeys([*kernels.link.libraries, "ascendcl", "stdc++", "pthread"])),
    )
    flags = [flag for flag in kernels.flags if flag not in _NOT_FOR_PROGRAMS]
    # The folders are hashed because a header above one of them is listed by its full path.
    own = [list(map(str, folders)), [file_digest(x) for x in (*others, script) if x]]
    return CardProgramToolchain(
        kernels.compiler,
        (*flags, *(f"-D{define}" for define in settings.defines or ())),
        (*folders, *kernels.include_dirs, *(catlass_folders(checkout)[1:] if checkout else ())),
        digest(kernels.headers_digest, own, own_headers_digest(settings, program)),
        link,
        _COST,
        program=program,
        more_sources=others,
        script=script,
    )
