"""CUTLASS's `GemvBatchedStrided`, for M = 1. A thread sums `thread_n` columns over all of K."""

from pathlib import Path

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Kind, Op, Problem
from tilesweep.families.cutlass.common import ARCHS
from tilesweep.families.cutlass.library import CUTLASS
from tilesweep.families.cutlass.names import layouts, operation
from tilesweep.families.cutlass.problems import problem_rule, too_large
from tilesweep.families.cutlass.rules import (
    MAX_ACCESSES,
    VECTOR_BYTES,
    Tile,
    fits_registers,
    one_of,
    per,
    rule,
)
from tilesweep.families.family import Bools, BuildCost, Family, Footprint, Ints, Space, Target
from tilesweep.hardware.gpu import Gpu

_AXES = {
    "tile_n": (32, 64, 128, 256, 512),
    "tile_k": (1, 2, 4, 8, 16, 32),
    "thread_n": (1, 2, 4, 8),
    "thread_k": (1, 2, 4, 8),
}
_MAX_THREADS = 256
# Fitted to ptxas's reports.
_OTHER_REGISTERS = 16


@rule(f"tile_n must be at most {_MAX_THREADS} times thread_n")
def can_launch(_: Target[Gpu], tile_n: Ints, thread_n: Ints) -> Bools:
    return tile_n <= _MAX_THREADS * thread_n


@rule("thread_n and thread_k must be at most 16 bytes each")
def vectors_fit(target: Target[Gpu], thread_n: Ints, thread_k: Ints) -> Bools:
    most = VECTOR_BYTES // target.dtype.bytes
    return (thread_n <= most) & (thread_k <= most)


@rule("thread_k must be 1, or equal tile_k")
def one_vector_along_k(_: Target[Gpu], tile_k: Ints, thread_k: Ints) -> Bools:
    # PitchLinearTilePolicyStripminedThreadContiguous steps by one element, not by one vector.
    allowed: Bools = (thread_k == 1) | (thread_k == tile_k)
    return allowed


@rule(f"thread_n x tile_k / thread_k must be at most {MAX_ACCESSES}")
def few_accesses(_: Target[Gpu], tile_k: Ints, thread_n: Ints, thread_k: Ints) -> Bools:
    return thread_n * tile_k <= MAX_ACCESSES * thread_k


@problem_rule("thread_n must divide N, and thread_k must divide K")
def aligned(_: Gpu, problem: Problem, thread_n: Ints, thread_k: Ints) -> Bools:
    left_over: Ints = problem.shape.n % thread_n.clip(min=1) + problem.shape.k % thread_k.clip(
        min=1
    )
    return left_over <= 0


def _footprint(tile: Tile, kind: Kind) -> Footprint:
    threads = per(tile["tile_n"], tile["thread_n"])
    # Two steps of A and B are held at a time. A lone 16-bit element takes a whole register.
    along_b = tile["thread_n"] if kind.layout.b_row_major else tile["thread_k"]
    of_a = per(tile["tile_k"], tile["thread_k"].clip(max=4 // kind.dtype.bytes))
    of_b = per(tile["tile_k"] * tile["thread_n"], along_b.clip(max=4 // kind.dtype.bytes))
    return Footprint(threads, 0 * threads, 2 * (of_a + of_b) + tile["thread_n"] + _OTHER_REGISTERS)


def _refusal(problem: Problem) -> str | None:
    return "M must be 1" if problem.shape.m != 1 else too_large(problem)


def _naming(kind: Kind) -> str:
    stem = f"cutlass_simt_{operation(kind, 'gemv_batched_strided')}"
    return stem + "_1x{tile_n}_{tile_k}_" + layouts(kind) + "_align{thread_k}x{thread_n}"


def _heuristic(problem: Problem, _: Gpu) -> dict[str, int]:
    """Return our baseline, with vectors of 4 where the problem allows. CUTLASS has no default."""
    along_n, along_k = (1 if size % 4 else 4 for size in (problem.shape.n, problem.shape.k))
    return {"tile_n": 128, "tile_k": 4, "thread_n": along_n, "thread_k": along_k}


FAMILIES = (
    Family(
        name="cutlass_gemv",
        op=Op.GEMM,
        archs=ARCHS,
        dtypes=(DType.FP16, DType.BF16, DType.FP32),
        layouts=PLAIN_LAYOUTS,
        batched=True,
        constraints=(
            *(one_of(axis, *values) for axis, values in _AXES.items()),
            can_launch,
            vectors_fit,
            one_vector_along_k,
            few_accesses,
        ),
        problem_constraints=(aligned,),
        refusal=_refusal,
        wide=Space(_AXES, pruning=(fits_registers(_footprint, Op.GEMM, _AXES),)),
        default_tile={"tile_n": 128, "tile_k": 4, "thread_n": 4, "thread_k": 4},
        heuristic=_heuristic,
        naming=_naming,
        brief="{tile_n}x{tile_k}/{thread_n}x{thread_k}",
        legend="A cutlass_gemv kernel reads tile/thread as N x K.",
        footprint=_footprint,
        template=Path(__file__).with_suffix(".cu.j2"),
        source_refuses=True,
        library=CUTLASS,
        header="cutlass/gemm/kernel/gemv_batched_strided.h",
        build_cost=BuildCost(kernel_s=0.7, headers_s=7, batch=16, memory_mb=768),
    ),
)
