"""Compile CPU per kernel in batches, against one file to a process."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import cpu_seconds, has_catlass, report
from tilesweep.measure.cards.device import link_libraries
from tilesweep.stages.emit import emit
from tilesweep.stages.enumerate import enumerate_kernels
from tilesweep.stages.plan import plan
from tilesweep.stages.probe import probe
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.records import Kernels
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import load
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.toolchain.batches import build_kernels

# The 1,701 tiles of msTuner's 00_basic_matmul.
SPACE = {
    "l1_m": {"min": 32, "max": 128, "step": 16},
    "l1_n": {"min": 128, "max": 256, "step": 16},
    "l1_k": {"min": 128, "max": 256, "step": 16},
    "l0_k": [32, 48, 64],
    "swizzle_offset": [3],
    "swizzle_direction": [0],
}
ASCEND: dict[str, object] = {"shapes": "256x512x1024", "search": "exhaustive", "space": SPACE}
# The prior's favourites, as a sweep's first round has them.
NVIDIA: dict[str, object] = {
    "arch": "sm80",
    "device": "none",
    "shapes": "4096x4096x4096",
    "job_time": "1h",
}


def compare(family: str, config: Mapping[str, object], least: int, folder: Path) -> bool:
    """Build a real sweep's first batch both ways, with the same flags and an empty cache."""
    sweep = resolve(
        load_settings({**config, "families": family, "cache_dir": str(folder / "cache")})
    )
    if family in sweep.obstacles:
        print(f"{family} is left out: {sweep.obstacles[family]}")
        return True
    work, cache = Workspace.of(sweep, folder), Cache(sweep.cache_dir)
    prepare(work, sweep)
    enumerate_kernels(work)
    plan(work, 0)
    emit(work, 0, 0)
    toolchain = sweep.toolchains[family]
    kernels = load(work.shard_file("kernels", 0, 0), Kernels).kernels
    sources = list(dict.fromkeys(work.source(kernel.name, sweep) for kernel in kernels))
    sources = sources[: toolchain.cost.batch]
    probe(work)
    link = link_libraries(work.probe().runtime, cache)

    batched = cpu_seconds(lambda: build_kernels(sources, toolchain, link, cache)) / len(sources)
    alone = cpu_seconds(lambda: [toolchain.build([s], link, cache) for s in sources]) / len(sources)
    print(
        f"{family}, {len(sources)} kernels, {toolchain.compiler.version}: "
        f"{1000 * alone:.0f} ms each alone, {1000 * batched:.1f} ms in a batch"
    )
    ratio = alone / batched
    return report("CPU, alone over batched", ratio, f"at least {least}", ratio >= least)


def main(only: Sequence[str]) -> bool:
    """`only` names some of the families."""
    cases = [("ascendc_matmul", ASCEND, 8), ("cutlass_tensorop", NVIDIA, 3)]
    cases += [("00_basic_matmul", ASCEND, 8)] * has_catlass()
    if only and not (cases := [case for case in cases if case[0] in only]):
        sys.exit(f"There is no case for {', '.join(only)}.")
    with tempfile.TemporaryDirectory() as folder:
        outcomes = [compare(*case, Path(folder)) for case in cases]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
