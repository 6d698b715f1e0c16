"""Building for the emulator: its runtime, the device library over it, and kernels' flags."""

import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tilesweep.core.digest import digest, tree_digest
from tilesweep.core.errors import UserError
from tilesweep.core.machine import usable_cores
from tilesweep.core.paths import NATIVE
from tilesweep.families.family import Library
from tilesweep.hardware.chip import Chip
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError, Compiler
from tilesweep.toolchain.toolchain import Toolchain
from tilesweep.toolchain.worker_libraries import WorkerLibraries

INCLUDE = NATIVE / "emulator" / "include"
_RUNTIME = NATIVE / "emulator" / "src"
_DEVICE = NATIVE / "device" / "device.cpp"

# Libraries that link to the runtime ask for it by this name, and get the copy already loaded.
RUNTIME_NAME = "libtilesweep_acl.so"
_SONAME = f"-Wl,{'-install_name' if sys.platform == 'darwin' else '-soname'},{RUNTIME_NAME}"
# Each unit of the runtime reads the same headers again, so more would save little.
_MOST_UNITS = 4


def kernel_toolchain(
    compiler: Compiler, chip: Chip, library: Library | None = None, checkout: Path | None = None
) -> Toolchain:
    headers = [checkout / "include"] if checkout else []
    return Toolchain.create(compiler, kernel_flags(chip, library), [INCLUDE, *headers])


def kernel_flags(chip: Chip, library: Library | None) -> list[str]:
    # A kernel only queues instructions, so optimising it costs more time than it saves.
    flags = ["-O0", "-w", f"-D__NPU_ARCH__={chip.core_version}"]
    if library:
        flags += [f"-D{library.arch_macro}={chip.core_version}", *library.emulator_flags]
    return flags


def core_flags(core_version: int, *, vector: bool) -> list[str]:
    """Return the macros by which the NPU compiler tells a source which kind of core it is for."""
    kind, core = "VEC" if vector else "CUBE", {2201: 220, 3510: 310}[core_version]
    macros = [f"__DAV_{kind}__", f"__DAV_C{core}_{kind}__", f"__CCE_AICORE__={core}"]
    return [f"-D{macro}" for macro in (*macros, *(["__DAV_C310__"] if core == 310 else []))]


def for_both_cores(toolchain: Toolchain, chip: Chip) -> Toolchain:
    """Return a toolchain that builds a mixed kernel once for each kind of core."""
    cube, vector = (tuple(core_flags(chip.core_version, vector=each)) for each in (False, True))
    return replace(toolchain, twice=(cube, vector))


def build_runtime(compiler: Compiler, cache: Cache) -> WorkerLibraries:
    emulator = Toolchain.create(compiler, ["-O2", "-pthread", _SONAME], [INCLUDE, _RUNTIME])
    device = Toolchain.create(compiler, ["-O2"], [INCLUDE])
    version = digest(emulator.identity, device.identity, tree_digest(_DEVICE.parent))
    journal = cache.journal("runtime")
    for record in journal.records(version):
        if cache.has_library(record["acl"]) and cache.has_library(record["device"]):
            return WorkerLibraries(record["device"], version, linked=record["acl"])
    acl = _build(emulator, sorted(_RUNTIME.rglob("*.cpp")), [], cache)
    library = _build(device, [_DEVICE], [cache.library_path(acl)], cache)
    journal.append(version, {"acl": acl, "device": library})
    return WorkerLibraries(library, version, linked=acl)


def _build(
    toolchain: Toolchain, sources: Sequence[Path], link: Sequence[Path], cache: Cache
) -> str:
    """Build a library from a translation unit for each CPU, and return its digest."""
    count, compiler = min(usable_cores(), len(sources), _MOST_UNITS), toolchain.compiler
    flags = toolchain.compiling_flags
    flags += [f"-I{folder}" for folder in (*toolchain.include_dirs, NATIVE)]
    with tempfile.TemporaryDirectory(prefix="tilesweep-") as scratch:

        def compile_unit(index: int) -> Path:
            unit = Path(scratch, f"unit{index}.cpp")
            names = [source.relative_to(NATIVE) for source in sources[index::count]]
            unit.write_text("".join(f'#include "{name}"\n' for name in names))
            compiler.run([*flags, "-c", unit, "-o", unit.with_suffix(".o")])
            return unit.with_suffix(".o")

        library = Path(scratch, "library.so")
        try:
            with ThreadPoolExecutor(count) as pool:
                objects = list(pool.map(compile_unit, range(count)))
            compiler.run([*toolchain.flags, *objects, *link, "-o", library])
        except CompileError as error:
            raise UserError(
                f"{compiler.version} can't build the emulator: {error}\n"
                "It needs a C++17 compiler and its standard library. Name one in $CXX."
            ) from None
        return cache.add_library(library)
