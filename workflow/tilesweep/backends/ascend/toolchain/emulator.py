"""Building for the emulator: its runtime, the device library over it, and kernels' flags."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tilesweep.core.digest import digest, tree_digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import NATIVE
from tilesweep.families.family import Library
from tilesweep.hardware.chip import Chip
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError, Compiler
from tilesweep.toolchain.toolchain import Toolchain
from tilesweep.toolchain.worker_libraries import WorkerLibraries

_INCLUDE = NATIVE / "emulator" / "include"
_RUNTIME = NATIVE / "emulator" / "src"
_DEVICE = NATIVE / "device" / "device.cpp"

# Libraries that link to the runtime ask for it by this name, and get the copy already loaded.
_SONAME = f"-Wl,{'-install_name' if sys.platform == 'darwin' else '-soname'},libtilesweep_acl.so"


def kernel_toolchain(
    compiler: Compiler, chip: Chip, library: Library | None = None, checkout: Path | None = None
) -> Toolchain:
    headers = [checkout / "include"] if checkout else []
    return Toolchain.create(compiler, kernel_flags(chip, library), [_INCLUDE, *headers])


def kernel_flags(chip: Chip, library: Library | None) -> list[str]:
    # A kernel only queues instructions, so optimising it costs more time than it saves.
    flags = ["-O0", "-w", f"-D__NPU_ARCH__={chip.core_version}"]
    if library:
        flags += [f"-D{library.arch_macro}={chip.core_version}", *library.emulator_flags]
    return flags


def build_runtime(compiler: Compiler, cache: Cache) -> WorkerLibraries:
    emulator = Toolchain.create(compiler, ["-O2", "-pthread", _SONAME], [_INCLUDE, _RUNTIME])
    device = Toolchain.create(compiler, ["-O2"], [_INCLUDE])
    version = digest(emulator.identity, device.identity, tree_digest(_DEVICE.parent))
    journal = cache.journal("runtime")
    for record in journal.records(version):
        if cache.has_library(record["acl"]) and cache.has_library(record["device"]):
            return WorkerLibraries(record["device"], version, linked=record["acl"])
    acl = _build(emulator, sorted(_RUNTIME.glob("*.cpp")), [], cache)
    library = _build(device, [_DEVICE], [cache.library_path(acl)], cache)
    journal.append(version, {"acl": acl, "device": library})
    return WorkerLibraries(library, version, linked=acl)


def _build(
    toolchain: Toolchain, sources: Sequence[Path], link: Sequence[Path], cache: Cache
) -> str:
    try:
        return toolchain.build(sources, link, cache).library
    except CompileError as error:
        raise UserError(
            f"{toolchain.compiler.version} can't build the emulator: {error}\n"
            "It needs a C++17 compiler and its standard library. Name one in $CXX."
        ) from None
