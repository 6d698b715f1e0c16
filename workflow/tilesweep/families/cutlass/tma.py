"""CUTLASS 3.x kernels for Hopper: TMA loads the tiles, and two warpgroups multiply with wgmma."""

import math
from pathlib import Path

import numpy as np

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Kind, Layout, Op, Problem
from tilesweep.families.cutlass.library import CUTLASS
from tilesweep.families.cutlass.names import layouts
from tilesweep.families.cutlass.problems import problem_rule
from tilesweep.families.cutlass.rules import rule
from tilesweep.families.cutlass.tma_rules import (
    CONSTRAINTS,
    WGMMA_ROWS,
    footprint,
    refusal,
    shared_memory,
)
from tilesweep.families.family import Bools, BuildCost, Family, Ints, Space, Target
from tilesweep.families.rounding import cdiv
from tilesweep.hardware.gpu import Gpu

_MOST_STAGES = 16
# One line of the widest swizzle of shared memory.
_DEPTH_BYTES = 128
# CUTLASS's stream-K gives no block fewer steps along K.
_LEAST_STEPS = 8
_TYPE_NAMES = {DType.FP16: "f16", DType.BF16: "bf16", DType.INT8: "s8", DType.INT32: "s32"}


def naming(kind: Kind) -> str:
    """Return the format of names: cutlass_library's, with a number for each word or omission."""
    element, output = _TYPE_NAMES[kind.dtype], _TYPE_NAMES[kind.out_dtype]
    sums = "s32" if kind.dtype is DType.INT8 else "f32"
    return (
        f"cutlass3x_sm90_tensorop_gemm_{element}_{element}_{sums}_void_{output}"
        "_{tile_m}x{tile_n}x{tile_k}_{cluster_m}x{cluster_n}x1_{stages}"
        f"_{layouts(kind)}t_align{16 // kind.dtype.bytes}"
        "_stream_k{stream_k}_warpspecialized_pingpong{pingpong}_epi_tma"
        "-swizzle{swizzle}_along_n{along_n}_splitk{split_k}"
    )


@rule("no further stage would fit. tile_k has 128 bytes, or more if that leaves 4 stages")
def deepest(
    target: Target[Gpu], tile_m: Ints, tile_n: Ints, tile_k: Ints, pingpong: Ints, stages: Ints
) -> Bools:
    has_room = shared_memory.holds(target, tile_m, tile_n, tile_k, pingpong, stages + 1)
    depth_bytes = tile_k * target.dtype.bytes
    deep = (depth_bytes == _DEPTH_BYTES) | ((depth_bytes > _DEPTH_BYTES) & (stages >= 4))
    kept: Bools = deep & (~has_room | (stages == _MOST_STAGES))
    return kept


@rule("a cluster has at most 4 blocks")
def small_cluster(target: Target[Gpu], cluster_m: Ints, cluster_n: Ints) -> Bools:
    return cluster_m * cluster_n <= 4


@problem_rule(
    "a side over 64 is under twice the problem's, and a tile_m under 64 is for 128 rows at most"
)
def tile_suits(gpu: Gpu, problem: Problem, tile_m: Ints, tile_n: Ints) -> Bools:
    m, n = problem.shape.m, problem.shape.n
    inside = (tile_m <= max(2 * m - 1, WGMMA_ROWS)) & (tile_n <= max(2 * n - 1, WGMMA_ROWS))
    return inside & ((tile_m >= WGMMA_ROWS) | (m <= 2 * WGMMA_ROWS))


@problem_rule("the problem has a tile for each block of a cluster")
def cluster_suits(
    gpu: Gpu, problem: Problem, tile_m: Ints, tile_n: Ints, cluster_m: Ints, cluster_n: Ints
) -> Bools:
    shape = problem.shape
    filled: Bools = (cluster_m <= cdiv(shape.m, tile_m)) & (cluster_n <= cdiv(shape.n, tile_n))
    return filled


@problem_rule("the swizzle divides both sides of the grid, and a grid of one line has along_n=0")
def raster_suits(
    gpu: Gpu,
    problem: Problem,
    tile_m: Ints,
    tile_n: Ints,
    cluster_m: Ints,
    cluster_n: Ints,
    swizzle: Ints,
    along_n: Ints,
) -> Bools:
    shape = problem.shape
    rows, columns = cdiv(shape.m, tile_m * cluster_m), cdiv(shape.n, tile_n * cluster_n)
    kept: Bools = (np.gcd(rows, columns) % swizzle == 0) & (along_n < np.minimum(rows, columns))
    return kept


@problem_rule(
    "K is shared out only in parts of over 8 steps, and split only while SMs would be idle"
)
def split_suits(
    gpu: Gpu,
    problem: Problem,
    tile_m: Ints,
    tile_n: Ints,
    tile_k: Ints,
    cluster_m: Ints,
    cluster_n: Ints,
    stream_k: Ints,
    split_k: Ints,
) -> Bools:
    shape = problem.shape
    clusters = cdiv(shape.m, tile_m * cluster_m) * cdiv(shape.n, tile_n * cluster_n)
    blocks = shape.batch * clusters * cluster_m * cluster_n * split_k
    long = cdiv(shape.k, tile_k) > _LEAST_STEPS * split_k
    kept: Bools = (stream_k == 0) | (long & ((split_k == 1) | (blocks <= gpu.sms)))
    return kept


def heuristic(problem: Problem, gpu: Gpu) -> dict[str, int]:
    """Take the largest of a few usual tiles that gives two thirds of the SMs work."""
    shape, kind = problem.shape, problem.kind
    usual = [(128, 256), (128, 128), (64, 128)]
    smallest = min((side for side in (16, 32) if side >= shape.m), default=WGMMA_ROWS), WGMMA_ROWS
    m, n = next(
        (
            (m, n)
            for m, n in usual
            if m < 2 * shape.m
            and n < 2 * shape.n
            and 3 * shape.batch * cdiv(shape.m, m) * cdiv(shape.n, n) >= 2 * gpu.sms
        ),
        smallest,
    )
    k = _DEPTH_BYTES // kind.dtype.bytes * (2 if (m, n) == smallest else 1)
    pingpong = int((m, n) != usual[0])
    stages = np.arange(_MOST_STAGES + 1)
    fits = shared_memory.holds(Target(gpu, kind.dtype, kind.out_dtype), m, n, k, pingpong, stages)
    cluster_m = 2 - cdiv(shape.m, m) % 2
    rows, columns = cdiv(shape.m, m * cluster_m), cdiv(shape.n, n)
    return _DEFAULT | {
        "tile_m": m,
        "tile_n": n,
        "tile_k": k,
        "cluster_m": cluster_m,
        "pingpong": pingpong,
        "stages": int(stages[fits].max()),
        "swizzle": math.gcd(rows, columns, 8),
        "along_n": int(rows > columns > 1),
    }


_WIDE = Space(
    {
        "tile_m": (16, 32, 64, 128, 192, 256),
        "tile_n": range(32, 257, 16),
        "tile_k": (64, 128, 256),
        "cluster_m": (1, 2, 4),
        "cluster_n": (1, 2, 4),
        "pingpong": (0, 1),
        "stages": range(3, _MOST_STAGES + 1),
        "stream_k": (0, 1),
        "swizzle": (1, 2, 4, 8),
        "along_n": (0, 1),
        "split_k": (1, 2, 3, 4, 8),
    },
    pruning=(deepest, small_cluster),
    problem_pruning=(tile_suits, cluster_suits, raster_suits, split_suits),
)
_DEFAULT = dict(zip(_WIDE.axes, (128, 256, 64, 2, 1, 0, 4, 0, 1, 0, 1), strict=True))

FAMILIES = [
    Family(
        name="cutlass_tma",
        op=Op.GEMM,
        archs=("sm90",),
        dtypes=(DType.FP16, DType.BF16),
        layouts=PLAIN_LAYOUTS,
        # wgmma transposes only 16-bit types.
        more_kinds=(Kind.of(Op.GEMM, DType.INT8, Layout.RC),),
        constraints=CONSTRAINTS,
        wide=_WIDE,
        default_tile=_DEFAULT,
        template=Path(__file__).with_name("tma.cu.j2"),
        kernel_prefix="cutlass3x_sm90",
        batched=True,
        refusal=refusal,
        source_refuses=True,
        library=CUTLASS,
        header="cutlass/gemm/kernel/sm90_gemm_tma_warpspecialized_pingpong.hpp",
        runtime_axes=("swizzle", "along_n", "split_k"),
        heuristic=heuristic,
        naming=naming,
        brief="{tile_m}x{tile_n}x{tile_k}/{cluster_m}x{cluster_n} s{stages} p{pingpong} "
        "sk{stream_k} sw{swizzle} n{along_n} k{split_k}",
        legend="A cutlass_tma kernel reads tile/cluster, then stages (s), pingpong (p), "
        "stream_k (sk), swizzle (sw), along_n (n) and split_k (k).",
        footprint=footprint,
        # Each further kernel in a batch would take 1.3 GB, and save little time.
        build_cost=BuildCost(kernel_s=40, headers_s=25, batch=1, memory_mb=4608),
    )
]
