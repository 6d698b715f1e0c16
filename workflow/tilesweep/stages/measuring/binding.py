"""Giving a kernel with run-time axes its arguments for one problem."""

from dataclasses import replace

from tilesweep.core.digest import digest
from tilesweep.core.kernel import RUNTIME_MARK
from tilesweep.families.candidates import parse_kernel
from tilesweep.families.registry import all_families
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build


def bound(build: Build, name: str, problem: int, sweep: Sweep) -> Build:
    """The key then covers the arguments too, so that no tiling gets another's measurement."""
    if RUNTIME_MARK not in name:
        return build
    kernel = parse_kernel(name, all_families(*sweep.selection.folders).values())
    assert kernel
    family = sweep.family(kernel.family)
    arguments = family.arguments(kernel.axes, sweep.problems[problem], sweep.chip)
    return replace(build, key=digest(build.key, name, arguments), arguments=arguments)
