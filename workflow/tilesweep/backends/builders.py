"""Which families can be built on this machine, and with what."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from tilesweep.backends.base import Backend, DeviceChoice
from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.families.family import Family
from tilesweep.toolchain.compiler import Compiler, NoCompilerError, host_compiler
from tilesweep.toolchain.flags import FlagEdits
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
    backend: Backend, families: Sequence[Family], settings: Settings, choice: DeviceChoice
) -> Builders:
    """Find each family's toolchain, or why it has none.

    With a device, it is an error to have no compiler, or to name a family that won't build.
    """
    required = choice.device.runs_kernels
    try:
        host = host_compiler()
    except NoCompilerError:
        if required:
            raise
        host = None

    outcomes: dict[str, Toolchain | str]
    if host:
        toolchain_for = backend.toolchains(settings, choice, host)
        outcomes = {family.name: toolchain_for(family) for family in families}
    else:
        outcomes = {each.name: "install a C++ compiler, or name one in $CXX" for each in families}
    toolchains = {name: each for name, each in outcomes.items() if isinstance(each, Toolchain)}
    edits = FlagEdits.from_settings(settings)
    edits.check_removes_from(toolchains.values())
    toolchains = {name: edits.apply(each) for name, each in toolchains.items()}
    obstacles = {name: each for name, each in outcomes.items() if isinstance(each, str)}

    patterns = settings.families or (["*"] if choice.must_build else [])
    for pattern in patterns if required else ():
        matches = fnmatch.filter(outcomes, pattern)
        if matches and not toolchains.keys() & matches:
            raise UserError(
                f"{matches[0]} can't be built: {obstacles[matches[0]]}. "
                "device=none predicts without building."
            )
    return Builders(host, toolchains, obstacles)
