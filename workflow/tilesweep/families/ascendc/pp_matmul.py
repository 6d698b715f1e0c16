"""Our own kernel for `PpMatmulTilingData`. Its rules are those of upstream's kernels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tilesweep.core.problem import DType, Kind, Layout, Op, Problem
from tilesweep.families.ascendc.structs import pp_matmul
from tilesweep.families.ascendc.structs.cube_rules import BIAS_TABLE_BYTES
from tilesweep.families.ascendc.structs.pp_matmul import (
    L1_SCALE_BYTES,
    L1_STAGE_BYTES,
    TYPE_OF_OP,
    Format,
    MatmulInfo,
    TensorType,
    TilingChoice,
)
from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Struct, Target
from tilesweep.families.rounding import cdiv, round_up
from tilesweep.families.tiling import span
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

_FLOATS = (DType.FP16, DType.BF16)
_BIAS_TABLE_BYTES = BIAS_TABLE_BYTES[2201]
_L0_STAGE_BYTES = 32768


def matmul_info(problem: Problem) -> MatmulInfo:
    """Describe a problem as upstream's `MatmulInfo`.

    Upstream's enum lacks int8 and fp32. They count as fp16, and as the inputs' type.
    """
    kind, shape = problem.kind, problem.shape
    dtype = TensorType(kind.dtype is DType.BF16)
    mm_type, quant_mode = TYPE_OF_OP[kind.op]
    return MatmulInfo(
        batch=shape.batch,
        m=shape.m,
        k=shape.k,
        n=shape.n,
        dtype_a=dtype,
        dtype_b=dtype,
        dtype_c=TensorType(DType.BF16 in (kind.dtype, kind.out_dtype)),
        format_b=Format(kind.layout.b_nz),
        mm_type=mm_type,
        trans_a=not kind.layout.a_row_major,
        trans_b=kind.layout.b_transposed,
        bias=kind.op.has_bias,
        is_int8=kind.dtype is DType.INT8,
        in_dtype_bytes=kind.dtype.bytes,
        quant_mode=quant_mode,
    )


def _heuristic(problem: Problem, chip: Chip) -> dict[str, int]:
    info = matmul_info(problem)
    return pp_matmul.heuristic(info, chip.cube_cores, chip.l2_bytes, chip.l0c_bytes)._asdict()


def _fill(tile: Mapping[str, int], problem: Problem, _: Chip) -> tuple[int, ...]:
    return pp_matmul.fill(
        matmul_info(problem), TilingChoice(*(tile[axis] for axis in TilingChoice._fields))
    )


def _as_tile(axes: Mapping[str, Ints], problem: Problem) -> dict[str, Ints]:
    shape, layout, size = problem.shape, problem.kind.layout, problem.kind.dtype.bytes
    block = 32 // size
    rows = round_up(np.minimum(axes["m0"], shape.m), 16 if layout.a_row_major else block)
    columns = round_up(np.minimum(axes["n0"], shape.n), 16 if layout.b_transposed else block)
    slice_k = _L0_STAGE_BYTES // size // np.maximum(rows, columns) // block * block
    tiles = shape.batch * cdiv(shape.m, axes["m0"]) * cdiv(shape.n, axes["n0"])
    return {
        "l1_m": axes["m0"],
        "l1_n": axes["n0"],
        "l1_k": axes["k0"],
        "l0_k": np.minimum(slice_k, axes["k0"]),
        "swizzle_offset": axes["swizzle_count"],
        "swizzle_direction": axes["swizzle_direct"],
        "cores": np.minimum(axes["block_dim"], tiles),
    }


def _side(axis: str, most_for_int8: int) -> Constraint:
    def holds(target: Target, size: Ints) -> Bools:
        # A slice of a float is at least 16 deep, and has half of L0A or L0B.
        most = most_for_int8 if target.dtype is DType.INT8 else 1024
        whole: Bools = size % 16 == 0
        return whole & (size > 0) & (size <= most)

    rule = f"{axis} must be a multiple of 16, from 16 to 1024 (to {most_for_int8} for int8)"
    return Constraint(f"{axis}_range", rule, (axis,), holds)


def _whole_blocks(target: Target, k0: Ints) -> Bools:
    whole: Bools = k0 * target.dtype.bytes % 32 == 0
    return whole & (k0 > 0)


def _fits_l0c(target: Target, m0: Ints, n0: Ints) -> Bools:
    return m0 * n0 * ACCUMULATOR_BYTES <= target.chip.l0c_bytes


def _fits_l1(target: Target, m0: Ints, n0: Ints, k0: Ints) -> Bools:
    stage_bytes: Ints = (m0 + n0) * k0 * target.dtype.bytes
    return stage_bytes <= L1_STAGE_BYTES - L1_SCALE_BYTES * (target.dtype is DType.INT8)


def _has_the_cores(target: Target, block_dim: Ints) -> Bools:
    return (block_dim > 0) & (block_dim <= target.chip.cube_cores)


def _nearly_all_cores(target: Target, block_dim: Ints) -> Bools:
    return np.isin(target.chip.cube_cores - block_dim, (0, 4, 8))


def _bias_fits_table(_: Chip, problem: Problem, n0: Ints) -> Bools:
    return (n0 * ACCUMULATOR_BYTES <= _BIAS_TABLE_BYTES) | (problem.kind.op is not Op.BIAS)


def _bias_fits_l1(_: Chip, problem: Problem, m0: Ints, n0: Ints, k0: Ints) -> Bools:
    stage_bytes: Ints = (m0 + n0) * k0 * problem.kind.dtype.bytes
    return (stage_bytes + _BIAS_TABLE_BYTES <= L1_STAGE_BYTES) | (problem.kind.op is not Op.BIAS)


def _squares_fit_l1(_: Chip, problem: Problem, m0: Ints, n0: Ints, k0: Ints) -> Bools:
    kind = problem.kind
    transposes = not (kind.layout.a_row_major and kind.layout.b_transposed)
    stage_bytes: Ints = (round_up(m0, 32) + round_up(n0, 32)) * k0
    fits: Bools = stage_bytes + L1_SCALE_BYTES <= L1_STAGE_BYTES
    return fits | (not (kind.dtype is DType.INT8 and transposes))


def _whole_nz_columns(_: Chip, problem: Problem, n0: Ints) -> Bools:
    kind = problem.kind
    whole: Bools = (n0 % 32 == 0) | (n0 >= problem.shape.n)
    return whole | (not (kind.dtype is DType.INT8 and kind.layout in (Layout.RZ, Layout.CZ)))


_TILE = ("m0", "n0", "k0")
_CONSTRAINTS = (
    _side("m0", most_for_int8=512),
    _side("n0", most_for_int8=256),
    Constraint(
        "k0_aligned", "k0 must be a positive multiple of 16 (32 for int8)", ("k0",), _whole_blocks
    ),
    Constraint("fits_l0c", "m0 x n0 accumulators must fit in L0C", ("m0", "n0"), _fits_l0c),
    Constraint(
        "fits_l1",
        "(m0 + n0) x k0 elements must fit in half of L1, less 6 KiB for int8",
        _TILE,
        _fits_l1,
    ),
    Constraint(
        "swizzle_count", "swizzle_count must be at least 1", ("swizzle_count",), lambda _, x: x > 0
    ),
    Constraint(
        "swizzle_direct", "swizzle_direct must be 0 or 1", ("swizzle_direct",), lambda _, x: x <= 1
    ),
    Constraint(
        "block_dim",
        "block_dim must be from 1 to the chip's cube cores",
        ("block_dim",),
        _has_the_cores,
    ),
)
_PROBLEM_CONSTRAINTS = (
    Constraint("bias_fits_table", "with a bias, n0 must be at most 256", ("n0",), _bias_fits_table),
    Constraint(
        "bias_fits_l1",
        "with a bias, the tiles must leave 1 KiB of their half of L1",
        _TILE,
        _bias_fits_l1,
    ),
    Constraint(
        "squares_fit_l1",
        "for int8 in other layouts than rc and rs, m0 and n0 count in L1 as multiples of 32",
        _TILE,
        _squares_fit_l1,
    ),
    Constraint(
        "whole_nz_columns",
        "for int8 in the layouts rz and cz, n0 must be a multiple of 32, or at least n",
        ("n0",),
        _whole_nz_columns,
    ),
)
_WIDE = Space(
    {
        "m0": span(16, 1024),
        "n0": span(16, 1024),
        "k0": (64, 128, 256, 384, 512, 768, 1024, 2048),
        "swizzle_count": (1, 3, 5, 8),
        "swizzle_direct": (0, 1),
        "block_dim": span(1, 32, 1),
    },
    (
        Constraint(
            "nearly_all_cores",
            "block_dim must be the chip's cube cores, or 4 or 8 fewer",
            ("block_dim",),
            _nearly_all_cores,
        ),
    ),
)


def _baseline_legend(problem: Problem) -> str | None:
    """Return the summary's note on the baseline, for the problems where it is vLLM's own.

    vllm-ascend uses the heuristic in one operator, batch_matmul_transpose.
    """
    kind = problem.kind
    is_theirs = kind.op is Op.EINSUM and kind.layout in (Layout.RR, Layout.RZ)
    if is_theirs and kind.dtype.bytes == 2 and problem.shape.m <= 1024:
        return "For an einsum that vllm-ascend's operator takes, its default is vLLM's heuristic."
    return None


FAMILIES = (
    Family(
        name="pp_matmul",
        op=Op.GEMM,
        archs=("a2", "a3"),
        dtypes=_FLOATS,
        layouts=tuple(Layout),
        more_kinds=tuple(
            Kind(op, dtype, out_dtype, layout)
            for op in TYPE_OF_OP
            if op is not Op.GEMM
            for dtype in ((DType.INT8,) if op.dequantises else _FLOATS)
            for out_dtype in op.outputs(dtype)
            for layout in Layout
        ),
        batched=True,
        constraints=_CONSTRAINTS,
        problem_constraints=_PROBLEM_CONSTRAINTS,
        wide=_WIDE,
        default_tile=TilingChoice(128, 256, 256, 3, 0, 20)._asdict(),
        runtime_axes=TilingChoice._fields,
        struct=Struct("pp_matmul::PpMatmulTilingData", "tiling_data.h", pp_matmul.FIELDS, _fill),
        heuristic=_heuristic,
        legend="A pp_matmul tiling starts with m0 x n0 x k0.",
        baseline_legend=_baseline_legend,
        as_tile=_as_tile,
        template=Path(__file__).with_suffix(".cpp.j2"),
    ),
)
