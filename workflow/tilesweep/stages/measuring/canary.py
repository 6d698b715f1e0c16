"""Choosing the reference kernel, by which every shard checks its card."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import replace

from tilesweep.core.measurement import CardError, NodeError
from tilesweep.core.problem import PROGRAM, Problem, Shape
from tilesweep.core.status import Source, Status
from tilesweep.families.candidates import baseline_kernel
from tilesweep.families.family import Family
from tilesweep.measure.cards.device import link_libraries
from tilesweep.measure.cards.health import CanaryKernel
from tilesweep.measure.cards.runner import Runner
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.work.sources import write_sources
from tilesweep.stages.work.workspace import Workspace
from tilesweep.sweep.selection import Variant
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import build_kernels

# Long enough on a card that the launch is a small share of it. The emulator has no noise to drown.
_SIDE, _EMULATED_SIDE = 2048, 256
_MOST_TRIES = 3

logger = logging.getLogger(__name__)


def find_canary(work: Workspace, sweep: Sweep, runner: Runner) -> CanaryKernel | None:
    """Take the first of the sweep's default tiles that is right on some card, if any is."""
    side = _SIDE if runner.labels["source"] is Source.MEASURED else _EMULATED_SIDE
    tolerance, link = sweep.device.tolerance, link_libraries(runner.context.runtime, runner.cache)
    for family, problem in itertools.islice(_choices(sweep, side), _MOST_TRIES):
        default = baseline_kernel(family, problem, sweep.chip)
        # Under another name, or the cache would have the default tile before any shard built it.
        kernel = replace(default, name=f"reference_{default.name}")
        write_sources([kernel], work, sweep)
        source = work.source(kernel.name, sweep)
        build = build_kernels([source], sweep.toolchains[family.name], link, runner.cache)[source]
        if build.library:
            arguments = family.arguments(kernel.axes, problem, sweep.chip)
            untimed = CanaryKernel(problem, kernel.name, build.library, 0, arguments, tolerance)
            if time_us := _time_us(runner, untimed):
                return replace(untimed, time_us=time_us)
    return None


def _choices(sweep: Sweep, side: int) -> Iterator[tuple[Family, Problem]]:
    """Yield a problem for each family. Some take only batches, or only unaligned rows."""
    odd = side - 6
    shapes = [Shape(1, side, side, side), Shape(2, side // 2, side, side)]
    shapes += [Shape(1, *sizes) for sizes in itertools.product((side, odd), repeat=3)]
    variants = sweep.selection.variants
    if sweep.running:
        others = (sweep.family(name) for name in sweep.toolchains if name != PROGRAM)
        variants = [Variant(family.name, family.kinds[0]) for family in others]
    for variant in variants:
        family, axis = sweep.family(variant.family), variant.kind.op.grouped_axis
        problems = (Problem(variant.kind, s, (getattr(s, axis),) if axis else ()) for s in shapes)
        able = [problem for problem in problems if family.why_not(problem) is None]
        if family.name in sweep.toolchains and able:
            yield family, able[0]


def _time_us(runner: Runner, canary: CanaryKernel) -> float | None:
    def run(supervisor: Supervisor, _: None) -> float | None:
        result = canary.run(supervisor, runner.cache.library_path(canary.library))
        if result.status is not Status.OK:
            raise CardError(f"{canary.kernel} gave {result.status}")
        return result.time_us

    try:
        return runner.map(run, [None])[0]
    except NodeError as error:
        logger.warning("No reference kernel: %s", error)
        return None
