"""Which families can be built on this machine, and with what."""

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import users_path
from tilesweep.core.settings import Settings
from tilesweep.families.family import Family, Library
from tilesweep.hardware.chip import Chip
from tilesweep.toolchain.compiler import Compiler, NoCompilerError, find_clang, host_compiler
from tilesweep.toolchain.emulator import kernel_toolchain
from tilesweep.toolchain.toolchain import Toolchain


@dataclass(frozen=True)
class Builders:
    host: Compiler | None
    toolchains: dict[str, Toolchain]
    obstacles: dict[str, str]

    @property
    def identity(self) -> str:
        toolchains = {family: each.identity for family, each in self.toolchains.items()}
        return digest(self.host.identity if self.host else None, toolchains, self.obstacles)


def find_builders(
    families: Sequence[Family], settings: Settings, chip: Chip, *, required: bool
) -> Builders:
    """If `required`, it is an error to have no compiler, or to name a family that won't build."""
    try:
        host = host_compiler()
    except NoCompilerError:
        if required:
            raise
        host = None

    libraries = dict.fromkeys(family.library for family in families)
    found = {
        library: _toolchain_or_obstacle(library, host, settings, chip) for library in libraries
    }
    outcomes = {family.name: found[family.library] for family in families}
    toolchains = {name: each for name, each in outcomes.items() if isinstance(each, Toolchain)}
    obstacles = {name: each for name, each in outcomes.items() if isinstance(each, str)}

    for pattern in (settings.families or ()) if required else ():
        matches = fnmatch.filter(outcomes, pattern)
        if matches and not toolchains.keys() & matches:
            raise UserError(
                f"{matches[0]} can't be built: {obstacles[matches[0]]}. "
                "device=none predicts without building."
            )
    return Builders(host, toolchains, obstacles)


def _toolchain_or_obstacle(
    library: Library | None, host: Compiler | None, settings: Settings, chip: Chip
) -> Toolchain | str:
    if host is None:
        return "install a C++ compiler, or name one in $CXX"
    if library is None:
        return kernel_toolchain(host, chip)
    checkout = _find_checkout(library, settings)
    if checkout is None:
        return f"set {library.setting}= or ${library.variable} to your {library.name} checkout"
    compiler = find_clang() if library.needs_clang and not host.is_clang else host
    if compiler is None:
        return f"install clang++, which {library.name} needs on the emulator"
    return kernel_toolchain(compiler, chip, library, checkout)


def _find_checkout(library: Library, settings: Settings) -> Path | None:
    setting: str | None = getattr(settings, library.setting)
    given = setting or os.environ.get(library.variable)
    if not given:
        return None
    checkout = users_path(given)
    if not (checkout / "include" / library.landmark).is_file():
        origin = library.setting if setting else f"${library.variable}"
        raise UserError(
            f"{origin} is {given!r}, which has no include/{library.landmark}. "
            f"Point it at the top of a {library.name} checkout."
        )
    return checkout
