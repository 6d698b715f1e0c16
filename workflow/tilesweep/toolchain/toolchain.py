"""A compiler with the flags and headers that one kind of source needs."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest, tree_digest
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import Compiler

# Hidden visibility, or two batches would share their inline statics. And a missing symbol must
# fail the link, where it costs one kernel, not the load, where it would cost the batch.
_SHARED_OBJECT = (
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    *(() if sys.platform == "darwin" else ("-Wl,--no-undefined",)),
)


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    flags: tuple[str, ...]
    """They include the target."""
    include_dirs: tuple[Path, ...]
    headers_digest: str

    @classmethod
    def create(
        cls, compiler: Compiler, flags: Sequence[str], include_dirs: Sequence[Path]
    ) -> "Toolchain":
        headers = digest([tree_digest(folder) for folder in include_dirs])
        return cls(compiler, (*_SHARED_OBJECT, *flags), tuple(include_dirs), headers)

    @property
    def identity(self) -> str:
        """Covers all that decides what a source compiles to, and no path."""
        return digest(self.compiler.identity, self.flags, self.headers_digest)

    def build(self, sources: Sequence[Path], link: Sequence[Path], cache: Cache) -> str:
        """Compile sources as one translation unit into a cached library, and return its digest."""
        folders = dict.fromkeys([*self.include_dirs, *(source.parent for source in sources)])
        with tempfile.TemporaryDirectory(prefix="tilesweep-") as scratch:
            unit, library = Path(scratch, "batch.cpp"), Path(scratch, "batch.so")
            unit.write_text("".join(f'#include "{source.name}"\n' for source in sources))
            includes = [f"-I{folder.absolute()}" for folder in folders]
            self.compiler.run([*self.flags, *includes, unit, *link, "-o", library])
            return cache.add_library(library)
