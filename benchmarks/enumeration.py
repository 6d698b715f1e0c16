"""Enumerating one space, against Kernel Tuner."""

import sys
import timeit

import pyarrow as pa
from kernel_tuner.searchspace import Searchspace

from harness import report
from tilesweep.core.problem import DType, Kind, Layout, Op
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.enumeration import enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import span, tile_space
from tilesweep.hardware.chip import find_chip

AXES = {"l1_m": span(16, 512), "l1_n": span(16, 512), "l1_k": span(16, 1024), "l0_k": span(16, 256)}
# Strings, which Kernel Tuner compiles to its fastest constraints.
RESTRICTIONS = [
    "l0_k <= l1_k",
    "(l1_m + l1_n) * l1_k <= 131072",
    "l1_m * l0_k <= 16384",
    "l1_n * l0_k <= 16384",
    "l1_m * l1_n <= 32768",
]
REPEATS = 7


def ours() -> pa.Table:
    """With four more axes than Kernel Tuner gets, and a name for each kernel."""
    family = all_families()["00_basic_matmul"]
    space = tile_space(AXES["l1_m"], AXES["l1_n"], AXES["l1_k"], AXES["l0_k"], [3], [0])
    tiles = enumerate_tiles(family, space, Target(find_chip("a2"), DType.FP16, DType.FP16))
    return candidate_table(family, Kind.of(Op.GEMM, DType.FP16, Layout.RR), tiles.columns)


def theirs() -> Searchspace:
    axes = {axis: list(values) for axis, values in AXES.items()}
    return Searchspace(axes, list(RESTRICTIONS), max_threads=1024)


def main() -> bool:
    table = ours()
    if set(zip(*table.select(list(AXES)).to_pydict().values(), strict=True)) != set(theirs().list):
        sys.exit("The two spaces differ.")
    seconds = [min(timeit.repeat(build, number=1, repeat=REPEATS)) for build in (ours, theirs)]
    print(f"{len(table):,} tiles: tilesweep {seconds[0]:.3f} s, Kernel Tuner {seconds[1]:.3f} s")
    ratio = seconds[0] / seconds[1]
    return report("Time, tilesweep over Kernel Tuner", ratio, "at most 0.5", ratio <= 0.5)


if __name__ == "__main__":
    sys.exit(not main())
