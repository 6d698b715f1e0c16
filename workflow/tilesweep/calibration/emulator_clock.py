"""Kernels' times from the emulator's clock alone. Nothing is verified, so no sweep uses them."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tilesweep.backends.ascend.emulator.clock import ClockSupervisor
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.ascend.emulator.perfetto import MAX_TRACED_INSTRUCTIONS, write_events
from tilesweep.backends.ascend.toolchain.emulator import build_runtime
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel, source_name
from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Problem
from tilesweep.core.status import Source
from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards.device import DeviceContext, link_libraries
from tilesweep.stages.work.sources import write_sources
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import replacing
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build, build_kernels


@dataclass(frozen=True)
class Traced:
    time_us: float
    """Of the whole launch, even if the trace is cut."""
    cut: bool


def time_builds(
    sweep: Sweep,
    kernels: Sequence[Kernel],
    builds: Sequence[Build],
    problem: Problem,
    chip: Chip | None = None,
) -> tuple[NDArray[np.float64], float]:
    """Return the times of the builds from `compile_kernels`, and the emulator's CPU seconds.

    The times are those of a full run, and NaN for kernels that fail or refuse. `chip` may have
    other rates than the sweep's.
    """
    cache, times_us = Cache(sweep.cache_dir), np.full(len(kernels), np.nan)
    with ClockSupervisor(
        emulator_of(sweep), cache, chip or emulated_chip(sweep), sweep.settings.timeout_s
    ) as clock:
        for index, (kernel, build) in enumerate(zip(kernels, builds, strict=True)):
            if build.library and kernel.kind == problem.kind:
                result = _run(clock, sweep, kernel, cache.library_path(build.library), problem)
                times_us[index] = result.time_us or np.nan
        return times_us, clock.cpu_seconds()


def write_trace(sweep: Sweep, kernel: Kernel, problem: Problem, path: Path) -> Traced:
    """Write a Perfetto trace of a launch. Raises UserError if the kernel can't be built or run."""
    if kernel.kind != problem.kind:
        raise UserError(f"{kernel.name} is not a kernel for {problem}.")
    (build,) = compile_kernels(sweep, [kernel])
    if build.library is None:
        raise UserError(f"{kernel.name} doesn't compile: {build.error}")
    cache, chip = Cache(sweep.cache_dir), emulated_chip(sweep)
    with tempfile.TemporaryDirectory(prefix="tilesweep-") as folder:
        listing = Path(folder, "instructions.tsv")
        # One more than is kept, which shows whether any was left out.
        trace = listing, MAX_TRACED_INSTRUCTIONS + 1
        with ClockSupervisor(
            emulator_of(sweep), cache, chip, sweep.settings.timeout_s, trace
        ) as clock:
            result = _run(clock, sweep, kernel, cache.library_path(build.library), problem)
        if result.time_us is None:
            raise UserError(f"{kernel.name} can't run {problem}: {result.status}: {result.detail}")
        lines = listing.read_text().splitlines()
    traced = Traced(result.time_us, cut=len(lines) > MAX_TRACED_INSTRUCTIONS)
    about: dict[str, object] = {
        "source": Source.EMULATED,
        "kernel": kernel.name,
        "problem": str(problem),
    }
    if sweep.family(kernel.family).uses_vector_cores(problem.kind.op):
        chip = replace(chip, launch_us=chip.launch_us + chip.mixed_launch_us)
    with replacing(path) as temporary, temporary.open("w") as file:
        write_events(file, lines[:MAX_TRACED_INSTRUCTIONS], chip, about | asdict(traced))
    return traced


def _run(
    clock: ClockSupervisor, sweep: Sweep, kernel: Kernel, library: Path, problem: Problem
) -> Measurement:
    arguments = sweep.family(kernel.family).arguments(kernel.axes, problem, sweep.chip)
    return clock.measure(problem, library, kernel.name, arguments)


def emulated_chip(sweep: Sweep) -> Chip:
    if not isinstance(sweep.chip, Chip):
        raise UserError(f"The emulator has Ascend's chips only, and no {sweep.chip.arch}.")
    return sweep.chip


def emulator_of(sweep: Sweep) -> DeviceContext:
    if sweep.device.cards:
        raise UserError("These kernels are built for a card. Set device=emulator.")
    if sweep.host_compiler is None:
        reason = next(iter(sweep.obstacles.values()))
        raise UserError(f"No kernel can be built for the emulator: {reason}.")
    return DeviceContext(Emulator(), build_runtime(sweep.host_compiler, Cache(sweep.cache_dir)))


def compile_kernels(sweep: Sweep, kernels: Sequence[Kernel]) -> list[Build]:
    """Build what the cache lacks. Raises UserError if a family can't be built."""
    cache = Cache(sweep.cache_dir)
    link = link_libraries(emulator_of(sweep).runtime, cache)
    builds: dict[str, Build] = {}
    with tempfile.TemporaryDirectory(prefix="tilesweep-") as folder:
        for name in dict.fromkeys(kernel.family for kernel in kernels):
            if name not in sweep.toolchains:
                reason = sweep.obstacles.get(name, "it is not among the selected families")
                raise UserError(f"{name} can't be built: {reason}.")
            own = [kernel for kernel in kernels if kernel.family == name]
            write_sources(own, work := Workspace(Path(folder)), sweep)
            sources = dict.fromkeys(work.source(kernel.name, sweep) for kernel in own)
            built = build_kernels(list(sources), sweep.toolchains[name], link, cache)
            builds |= {source.stem: build for source, build in built.items()}
    return [builds[source_name(kernel.name)] for kernel in kernels]
