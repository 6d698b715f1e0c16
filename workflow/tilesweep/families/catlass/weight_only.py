"""CATLASS's examples with narrow weights: 30 and 32 widen them, and 36 splits A to match them.

The examples have one scale, given on the host. These kernels keep CATLASS's blocks for the cube
core, and have their own code for the vector cores, which reads a layer's scales from device memory.
"""

from collections.abc import Mapping
from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Op, Problem
from tilesweep.families.catlass.common import example, with_flags
from tilesweep.families.family import Bools, Constraint, Family, Ints, Target
from tilesweep.families.tiling import tile


def _whole_blocks(axis: str, weights: DType) -> Constraint:
    unit = 256 // weights.bits

    def holds(_: Target, size: Ints) -> Bools:
        whole: Bools = size % unit == 0
        return whole

    rule = f"{axis} must be a multiple of {unit}, which is 32 bytes of {weights}"
    return Constraint(f"{axis}_whole_blocks", rule, (axis,), holds)


def _family(
    name: str, op: Op, weights: DType, *, template: str, block: str, whole: tuple[str, ...]
) -> Family:
    """`whole` are the axes that can't end inside 32 bytes of weights."""
    family = example(name, header=block, template=template)
    is_int8 = op.usual_dtype is DType.INT8
    return replace(
        family,
        op=op,
        dtypes=(DType.INT8,) if is_int8 else (DType.FP16, DType.BF16),
        layouts=(Layout.RZ, Layout.RR, Layout.RC),
        constraints=(*(_whole_blocks(axis, weights) for axis in whole), *family.constraints),
        default_tile=tile(128, 256, 512, l0_k=128) if is_int8 else family.default_tile,
        header=f"catlass/gemm/block/block_mmad_{block}.hpp",
        mixed=True,
        optional_bias=op.spec.optional_bias,
        source_refuses=True,
    )


def _widening(name: str, op: Op, weights: DType) -> Family:
    block = "pingpong_with_prologue"
    return _family(name, op, weights, template="widening_matmul", block=block, whole=("l1_n",))


def _refuse_odd_k(problem: Problem) -> str | None:
    return "it multiplies pairs of int4, so K must be even" if problem.shape.k % 2 else None


def _in_rows_of_a(tiles: Mapping[str, Ints], _: Problem) -> dict[str, Ints]:
    """Translate tiles whose `l1_m` counts two rows of int4 for each row of A."""
    return {**tiles, "l1_m": tiles["l1_m"] // 2}


FAMILIES = (
    with_flags(_widening("30_w8a16_matmul", Op.W8A16, DType.INT8)),
    _widening("32_w4a8_matmul", Op.W4A8, DType.INT4),
    replace(
        _family(
            "36_w4a8_matmul_msd",
            Op.W4A8,
            DType.INT4,
            template="msd_matmul",
            block="preload_async_with_callback",
            whole=("l1_m", "l1_n", "l1_k", "l0_k"),
        ),
        shuffles_k=True,
        refusal=_refuse_odd_k,
        as_tile=_in_rows_of_a,
    ),
)
