"""Building for a card: kernels with CANN's compiler, and the device libraries over its ACL.

The kernels' flags are those with which CATLASS builds msTuner's, so that times are comparable.
docs/npu.md lists the differences.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from tilesweep.backends.ascend.toolchain.cann import Cann, Version
from tilesweep.backends.ascend.toolchain.releases import release_of
from tilesweep.core.digest import digest, tree_digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import NATIVE
from tilesweep.families.family import BuildCost, Library
from tilesweep.hardware.chip import Chip
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import Build, build_kernels
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.flags import FlagEdits
from tilesweep.toolchain.toolchain import Link, Toolchain
from tilesweep.toolchain.worker_libraries import WorkerLibraries

OLDEST_CANN_FOR_ASCENDC: Version = (8, 5)
"""For families with no library: `--npu-arch`, `__cube__` and tensors at fixed addresses."""

SOURCES = NATIVE / "device"
EMPTY_KERNEL, L2_READER = SOURCES / "empty_kernel.cpp", SOURCES / "l2_reader.cpp"

# The seconds are guesses.
_COST = BuildCost(kernel_s=1, headers_s=5, batch=192, memory_mb=1024)

_COMMON = (
    *("-std=c++17", "-fPIC", "-D_GLIBCXX_USE_CXX11_ABI=1"),
    *("-Wno-macro-redefined", "-Wno-ignored-attributes", "-Wno-unused-value"),
    # For the host alone, since CANN's runtime takes no hidden symbol for a kernel.
    *("-Xhost-start", "-fstack-protector-strong", "-fvisibility=hidden", "-Xhost-end"),
    "-DL2_CACHE_HINT",
)
_HARDENED = ("-Wl,-z,relro,-z,now", "-Wl,-z,noexecstack", "-s")

_INCLUDES = ("include", "asc/include")
_LIBRARIES = (
    *("ascendc_runtime", "runtime", "profapi", "mmpa", "ascend_dump", "c_sec", "error_manager"),
    *("ascendcl", "m", "tiling_api", "nnopbase", "platform", "dl"),
)
_LIBRARIES_IF_THERE = ("ascendalog", "unified_dlog")

_OLDER_CORES = {2201: "dav-c220", 3510: "dav-c310"}
_OLDER_2201_OPTIONS = (
    "stack-size=0x8000",
    "function-stack-size=0x8000",
    "record-overflow=true",
    "addr-transform",
    "dcci-insert-for-scalar=false",
)
_OLDER_INCLUDES = (
    *("include", "include/experiment/runtime", "include/experiment/msprof"),
    *(f"compiler/tikcpp{sub}" for sub in ("", "/tikcfw", "/tikcfw/impl", "/tikcfw/interface")),
)


@dataclass(frozen=True)
class Recipe:
    """The flags and libraries that build kernels with any CANN, in a sweep or in an export."""

    flags: tuple[str, ...]
    includes: tuple[str, ...]
    """Under the install."""
    linking: tuple[str, ...]
    libraries: tuple[str, ...]
    libraries_if_there: tuple[str, ...] = ()

    def edited(self, edits: FlagEdits) -> "Recipe":
        return Recipe(
            edits.compiling(self.flags),
            self.includes,
            edits.linking(self.linking),
            edits.kept_libraries(self.libraries),
            edits.kept_libraries(self.libraries_if_there),
        )


def kernel_toolchain(
    cann: Cann,
    chip: Chip,
    library: Library | None = None,
    checkout: Path | None = None,
    *,
    mixed: bool = False,
) -> Toolchain:
    release = release_of(library, checkout) if library and checkout else None
    older_style = bool(release and release.older_style)
    recipe = kernel_recipe(chip, library, older_style=older_style, mixed=mixed)
    extras = [x for x in recipe.libraries_if_there if (cann.libraries / f"lib{x}.so").exists()]
    link = Link(recipe.linking, cann.libraries, (*recipe.libraries, *extras))
    own = [checkout / "include"] if checkout else []
    headers = digest(cann.identity, [tree_digest(folder) for folder in own])
    includes = (*own, *(cann.home / folder for folder in recipe.includes))
    return Toolchain(cann.compiler, recipe.flags, includes, headers, link, _COST)


def kernel_recipe(chip: Chip, library: Library | None, *, older_style: bool, mixed: bool) -> Recipe:
    style = _older_style(chip, mixed=mixed) if older_style else _current_style(chip)
    arch = [f"-D{library.arch_macro}={chip.core_version}"] if library else []
    return replace(style, flags=(*_COMMON, *style.flags, *arch))


def _current_style(chip: Chip) -> Recipe:
    # CANN 9.0's CMake names the language with --asc-aicore-lang, which 8.5 doesn't have.
    flags = ("-O3", "-DNDEBUG", f"--npu-arch=dav-{chip.core_version}", "-x", "asc")
    linking = ("-shared", "-Wno-unused-command-line-argument", *_HARDENED)
    return Recipe(flags, _INCLUDES, linking, _LIBRARIES, _LIBRARIES_IF_THERE)


def _older_style(chip: Chip, *, mixed: bool) -> Recipe:
    """Return the recipe for `-x cce`, in which a flag says which cores a kernel is for.

    The current style says that with an attribute.
    """
    cores = _OLDER_CORES[chip.core_version] + ("" if mixed else "-cube")
    flags = ["-O2", "-x", "cce", "-pthread", f"--cce-aicore-arch={cores}", "-DCATLASS_BUILD_LEGACY"]
    flags += [f"-DTILESWEEP_{kind}_ENTRY=__global__ __aicore__" for kind in ("CUBE", "MIXED")]
    if chip.core_version == 2201:
        flags.append("-DTILING_KEY_VAR")
        for option in _OLDER_2201_OPTIONS:
            flags += ["-mllvm", f"-cce-aicore-{option}"]
    linking = ("--cce-fatobj-link", "-fPIC", "--shared", *_HARDENED)
    return Recipe(tuple(flags), _OLDER_INCLUDES, linking, ("stdc++", "runtime"))


def build_runtime(host: Compiler, cann: Cann, kernels: Toolchain, cache: Cache) -> WorkerLibraries:
    """Build a worker's libraries. All but the L2 reader are for the host's compiler."""

    def build(source: str, *libraries: str) -> Build:
        return build_for_host(SOURCES / source, libraries, host, cann, cache)

    device = build("device.cpp", "ascendcl", "runtime")
    if device.library is None:
        raise UserError(
            f"{host.version} can't build against CANN {cann.release}: {device.error}\n"
            "Check that the toolkit is whole, or name another C++17 compiler in $CXX."
        )
    mspti = build("mspti.cpp", "mspti")
    aclnn = build("aclnn.cpp")
    reader = build_kernels([L2_READER], kernels, [], cache, keep_failures=False)[L2_READER]
    # The version covers the reader's source. Its key would add which family's flags built it.
    runtime = WorkerLibraries(device.library, device.key, aclnn, mspti, reader)
    if reader.library is None:
        return runtime.without_l2_reader(f"{kernels.compiler.name} can't build it: {reader.error}")
    return runtime


def build_for_host(
    source: Path, libraries: tuple[str, ...], host: Compiler, cann: Cann, cache: Cache
) -> Build:
    """Build one of our libraries over CANN's, with the host's compiler."""
    major, minor = cann.version
    flags = ("-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden")
    flags_for_cann = (*flags, f"-DTILESWEEP_CANN={100 * major + minor}")
    folders = ("include", "include/aclnn", "include/mspti", "tools/mspti/include")
    includes = tuple(cann.home / folder for folder in folders)
    headers = digest(cann.identity, tree_digest(SOURCES))
    link = Link(("-shared", "-pthread", "-Wl,--no-undefined"), cann.libraries, libraries)
    toolchain = Toolchain(host, flags_for_cann, includes, headers, link)
    return build_kernels([source], toolchain, [], cache, keep_failures=False)[source]
