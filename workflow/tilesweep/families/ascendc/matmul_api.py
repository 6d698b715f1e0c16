"""A kernel that leaves the work to AscendC's `Matmul` object, driven by a `TCubeTiling`."""

from pathlib import Path

from tilesweep.core.problem import DType, Kind, Layout, Op, Problem
from tilesweep.families.ascendc.matmul_api_baseline import heuristic, tile
from tilesweep.families.ascendc.matmul_api_space import WIDE
from tilesweep.families.ascendc.matmul_api_tiling import (
    CONSTRAINTS,
    PROBLEM_CONSTRAINTS,
    as_tile,
    fill,
)
from tilesweep.families.ascendc.structs.cube import FIELDS
from tilesweep.families.ascendc.structs.cube_rules import MAX_ROW_ELEMENTS
from tilesweep.families.family import Family, Struct

_DTYPES = (DType.FP16, DType.BF16)


def _refusal(problem: Problem) -> str | None:
    layout, m, n, k = problem.kind.layout, problem.shape.m, problem.shape.n, problem.shape.k
    if layout.b_nz and (n % 16 or k % 16):
        return "with B in the NZ format, N and K must be multiples of 16"
    inputs = [(m * k, k if layout.a_row_major else m)]
    if not layout.b_nz:
        inputs.append((n * k, k if layout.b_transposed else n))
    # On A2 and A3 the object copies such rows one by one, with a 32-bit offset.
    if any(elements >= 2**31 and row >= MAX_ROW_ELEMENTS for elements, row in inputs):
        return f"an input with rows of {MAX_ROW_ELEMENTS} or more must have under 2^31 elements"
    return None


FAMILIES = (
    Family(
        name="matmul_api",
        op=Op.GEMM,
        archs=("a2", "a3", "950"),
        dtypes=_DTYPES,
        layouts=tuple(Layout),
        more_kinds=tuple(Kind.of(Op.BIAS, dtype, layout) for dtype in _DTYPES for layout in Layout),
        constraints=CONSTRAINTS,
        problem_constraints=PROBLEM_CONSTRAINTS,
        refusal=_refusal,
        wide=WIDE,
        default_tile=tile(),
        heuristic=heuristic,
        legend="A matmul_api tiling has M, N and K in that order. Its default is not CANN's.",
        runtime_axes=tuple(WIDE.axes),
        struct=Struct("TCubeTiling", "kernel_tiling/kernel_tiling.h", FIELDS, fill),
        as_tile=as_tile,
        template=Path(__file__).with_suffix(".cpp.j2"),
    ),
)
