"""CUTLASS's `SparseGemm`, for an A with 2:4 sparsity. Sizes along K count the zeros too.

It has no split_k: in CUTLASS 4.2, slices after the first read metadata from the wrong place.
"""

from dataclasses import replace

from tilesweep.core.problem import DType, Op, Problem
from tilesweep.families.cutlass import tensor_cores
from tilesweep.families.cutlass.common import FROM_SM80, TENSOR_CORES, tiled_family
from tilesweep.families.cutlass.problems import problem_rule, too_large, widest_alignment
from tilesweep.families.cutlass.rules import (
    ASYNC_COPY_BYTES,
    SHAPES,
    Tile,
    is_in,
    one_of,
    rule,
    tile_rule,
    warps_share_no_k,
)
from tilesweep.families.family import Bools, Ints, Target
from tilesweep.hardware.gpu import Gpu
from tilesweep.ops.sparse import sparse_block

INSTRUCTIONS = {DType.FP16: (16, 8, 32), DType.BF16: (16, 8, 32), DType.INT8: (16, 8, 64)}

_STEP_BYTES = 128


@tile_rule("the instruction must be 16x8x32, or 16x8x64 for int8", *tensor_cores.INSTRUCTION)
def sparse_instruction(target: Target[Gpu], tile: Tile) -> Bools:
    return tensor_cores.has_instruction(tile, INSTRUCTIONS[target.dtype])


@rule("tile_k must be 128 or 256 bytes")
def kept_half_is_a_line(target: Target[Gpu], tile_k: Ints) -> Bools:
    return is_in(tile_k * target.dtype.bytes, (_STEP_BYTES, 2 * _STEP_BYTES))


@rule("stages must be at least 3")
def asynchronous(_: Target[Gpu], stages: Ints) -> Bools:
    return stages >= 3


@rule("tile_m x tile_k must be at least 4096")
def a_warp_loads_metadata(_: Target[Gpu], tile_m: Ints, tile_k: Ints) -> Bools:
    # SparseMmaMultistage gives it to whole warps, so none loads less than 512 bytes of it.
    return tile_m * tile_k >= 4096


@tile_rule(
    "a thread's share of a stage of A's kept half, and of B, must be from 16 bytes to 64 accesses",
    *SHAPES,
    "alignment",
)
def threads_share_loads(target: Target[Gpu], tile: Tile) -> Bools:
    of_a, of_b = (
        tensor_cores.shared_out(rows * tile["tile_k"], tile, target.dtype)
        for rows in (tile["tile_m"] // 2, tile["tile_n"])
    )
    return of_a & of_b


@problem_rule("tile_k must divide K")
def whole_steps(_: Gpu, problem: Problem, tile_k: Ints) -> Bools:
    # A partial step would be filled with zeros, which are not valid metadata.
    divides: Bools = problem.shape.k % tile_k.clip(min=1) == 0
    return divides


def _refusal(problem: Problem) -> str | None:
    shape, dtype = problem.shape, problem.kind.dtype
    m, n, k = sparse_block(dtype)[0], ASYNC_COPY_BYTES // dtype.bytes, _STEP_BYTES // dtype.bytes
    if shape.m % m or shape.n % n or shape.k % k:
        return f"M must be a multiple of {m}, N of {n} and K of {k}"
    return too_large(problem)


def _tile(dtype: DType, alignment: int) -> dict[str, int]:
    """Return a tile of CUTLASS's generator that fits on every GPU. CUTLASS has no default."""
    shapes = tensor_cores.block((128, 128, _STEP_BYTES // dtype.bytes), (64, 64))
    rest = {"stages": 3, "alignment": alignment, "swizzle": 1}
    return shapes | tensor_cores.instruction(INSTRUCTIONS[dtype]) | rest


_BLOCK = replace(
    TENSOR_CORES,
    axes=tensor_cores.AXES
    | dict.fromkeys(("tile_k", "warp_k"), (64, 128, 256))
    | {"warp_m": (32, 64), "inst_m": (16,), "inst_k": (32, 64)},
    constraints=(
        *tensor_cores.WARP_RULES,
        # SparseMmaTensorOpMetaTileIterator loads a warp's metadata with one `ldmatrix`.
        one_of("warp_m", 32, 64),
        sparse_instruction,
        kept_half_is_a_line,
        warps_share_no_k,
        asynchronous,
        a_warp_loads_metadata,
        threads_share_loads,
    ),
    pruning=(),
    problem_constraints=(*TENSOR_CORES.problem_constraints, whole_steps),
    default_tile=_tile(DType.FP16, alignment=8),
    heuristic=lambda problem, _: _tile(problem.kind.dtype, widest_alignment(problem)),
)

FAMILIES = (
    replace(
        tiled_family(
            "cutlass_sparse",
            _BLOCK,
            tensor_cores.DTYPES,
            op=Op.SPARSE,
            word="spgemm",
            template="sparse",
            header="device/gemm_sparse",
        ),
        archs=FROM_SM80,
        refusal=_refusal,
    ),
)
