"""Which families can be built on this machine, and with what."""

import fnmatch
import functools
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
from tilesweep.toolchain import emulator, npu
from tilesweep.toolchain.cann import OLDEST_CANN_FOR_950, Cann, spell
from tilesweep.toolchain.compiler import Compiler, NoCompilerError, find_clang, host_compiler
from tilesweep.toolchain.releases import why_unsupported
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
    families: Sequence[Family], settings: Settings, chip: Chip, cann: Cann | None, *, required: bool
) -> Builders:
    """Build for a card if there is a `cann`, and else for the emulator.

    If `required`, it is an error to have no compiler, or to name a family that won't build.
    """
    try:
        host = host_compiler()
    except NoCompilerError:
        if required:
            raise
        host = None

    site = _Site(host, cann, settings, chip)
    outcomes = {family.name: site.toolchain_or_obstacle(family) for family in families}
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


class _Site:
    def __init__(
        self, host: Compiler | None, cann: Cann | None, settings: Settings, chip: Chip
    ) -> None:
        self._host, self._cann, self._settings, self._chip = host, cann, settings, chip
        # A toolchain hashes its headers, so make each once.
        self._toolchain = functools.cache(self._make_toolchain)

    def toolchain_or_obstacle(self, family: Family) -> Toolchain | str:
        library, cann = family.library, self._cann
        if self._host is None:
            return "install a C++ compiler, or name one in $CXX"
        if cann and self._chip.arch == "950" and cann.version < OLDEST_CANN_FOR_950:
            return f"the 950 needs CANN {spell(OLDEST_CANN_FOR_950)}, and you have {cann.release}"
        if library is None:
            if cann and cann.version < (oldest := npu.OLDEST_CANN_FOR_ASCENDC):
                return f"its AscendC needs CANN {spell(oldest)}, and you have {cann.release}"
            return self._toolchain(None, None, False)
        checkout = find_checkout(library, self._settings)
        if checkout is None:
            return f"set {library.setting}= or ${library.variable} to your {library.name} checkout"
        if reason := why_unsupported(library, checkout, cann):
            return reason
        if family.header and not (checkout / "include" / family.header).is_file():
            return f"your {library.name} has no {family.header}"
        return self._toolchain(library, checkout, family.mixed and cann is not None)

    def _make_toolchain(
        self, library: Library | None, checkout: Path | None, mixed: bool
    ) -> Toolchain | str:
        if self._cann:
            return npu.kernel_toolchain(self._cann, self._chip, library, checkout, mixed=mixed)
        assert self._host
        if not library or not library.needs_clang or self._host.is_clang:
            return emulator.kernel_toolchain(self._host, self._chip, library, checkout)
        if clang := find_clang():
            return emulator.kernel_toolchain(clang, self._chip, library, checkout)
        return f"install clang++, which {library.name} needs on the emulator"


def find_checkout(library: Library, settings: Settings) -> Path | None:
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
