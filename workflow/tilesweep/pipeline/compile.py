"""Stage: compile the kernels of a shard that the cache lacks."""

import logging

from tilesweep.pipeline.nodes import check_compilers
from tilesweep.pipeline.sweep import Built, Kernels
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build, build_kernels
from tilesweep.toolchain.emulator import Runtime

logger = logging.getLogger(__name__)


def compile_shard(work: Workspace, round_: int, index: int) -> None:
    sweep, device = work.sweep(), work.probe().device
    check_compilers(sweep)
    shard = load(work.shard_file("kernels", round_, index), Kernels)
    cache = Cache(sweep.cache_dir)
    builds: dict[str, Build] = {}
    for family, toolchain in sweep.toolchains.items():
        link = [work.cached_library(cache, device.acl)] if isinstance(device, Runtime) else []
        sources = [work.source(kernel.name) for kernel in shard.kernels if kernel.family == family]
        built = build_kernels(sources, toolchain, link, cache)
        builds |= {source.stem: build for source, build in built.items()}

    if not all(build.lasting for build in builds.values()):
        work.retry_marker.touch()
    cached = sum(build.cached for build in builds.values())
    logger.info("%d kernels compiled, %d cached", len(builds) - cached, cached)
    obstacles = {k.name: sweep.obstacles[k.family] for k in shard.kernels if k.name not in builds}
    save(work.shard_file("built", round_, index), Built(sweep.invocation, builds, obstacles))
