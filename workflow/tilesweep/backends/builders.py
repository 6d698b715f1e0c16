"""Which families can be built on this machine, and with what."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesweep.backends.base import Backend, DeviceChoice
from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.problem import PROGRAM, Op
from tilesweep.core.settings import Settings
from tilesweep.families.family import Family
from tilesweep.families.registry import all_families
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


def find_program_builders(
    backend: Backend, program: Path, settings: Settings, choice: DeviceChoice
) -> Builders:
    """Find a program's toolchain. Cards also get a family's, for their reference kernel."""
    host, edits = host_compiler(), FlagEdits.from_settings(settings)
    toolchains = {PROGRAM: backend.program_toolchain(program, settings, choice, host)}
    if choice.device.has_noise:
        toolchain_for = backend.toolchains(settings, choice, host)
        plain = (x for x in all_families().values() if x.op is Op.GEMM and not x.runtime_axes)
        families = [each for each in plain if choice.chip.arch in each.archs]
        outcomes = {
            x.name: toolchain_for(x) for x in sorted(families, key=lambda x: bool(x.library))
        }
        able = [(name, each) for name, each in outcomes.items() if isinstance(each, Toolchain)]
        if not able:
            why = next(iter(outcomes.values()))
            raise UserError(f"No reference kernel can be built for these cards: {why}.")
        toolchains |= able[:1]
    edits.check_removes_from(toolchains.values())
    return Builders(host, {name: edits.apply(each) for name, each in toolchains.items()}, {})
