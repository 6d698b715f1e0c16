"""Stage: compile the kernels of a shard that the cache lacks."""

import logging

from tilesweep.core.errors import UserError
from tilesweep.families.registry import all_families
from tilesweep.stages.work.nodes import check_compilers
from tilesweep.stages.work.originals import pin_headers_named_by_macros
from tilesweep.stages.work.records import Built, BuiltKernel, Kernels, ProgramProbe
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build, build_kernels, input_log
from tilesweep.toolchain.inputs import InputLog

logger = logging.getLogger(__name__)


def compile_shard(work: Workspace, round_: int, index: int) -> None:
    sweep, probe = work.sweep(), work.probe()
    runtime, program = probe.runtime, probe.program
    check_compilers(sweep)
    shard = load(work.shard_file("kernels", round_, index), Kernels)
    cache = Cache(sweep.cache_dir)
    builds: dict[str, Build] = {}
    for family, toolchain in sweep.toolchains.items():
        link = [work.cached_library(cache, runtime.linked)] if runtime and runtime.linked else []
        sources = {k.name: work.source(k.name, sweep) for k in shard.kernels if k.family == family}
        built = build_kernels(list(dict.fromkeys(sources.values())), toolchain, link, cache)
        builds |= {name: built[source] for name, source in sources.items()}
        if built and program:
            _check_headers_are_unchanged(program, input_log(toolchain, cache, work.sources))
        elif built and family not in all_families():
            read = input_log(toolchain, cache, work.sources).outside(
                x.inputs for x in built.values()
            )
            pin_headers_named_by_macros(read, built, sweep.family(family), work)

    if not all(build.cacheable for build in builds.values()):
        work.retry_marker.touch()
    cached = {build.key: build.cached for build in builds.values()}.values()
    logger.info("%d kernels compiled, %d cached", len(cached) - sum(cached), sum(cached))
    obstacles = {k.name: sweep.obstacles[k.family] for k in shard.kernels if k.name not in builds}
    kernels = {k.name: BuiltKernel(k, builds[k.name]) for k in shard.kernels if k.name in builds}
    save(work.shard_file("built", round_, index), Built(sweep.invocation, kernels, obstacles))


def _check_headers_are_unchanged(program: ProgramProbe, log: InputLog) -> None:
    """Refuse to compare variants that were built from other headers than the baseline was."""
    if program.inputs and not log.still_true([program.inputs]):
        raise UserError(
            "A file that the program includes has changed since the sweep began. "
            "Run the same command again."
        )
