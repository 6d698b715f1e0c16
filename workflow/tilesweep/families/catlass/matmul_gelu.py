"""CATLASS example 27: a matmul, then GELU on the vector cores."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.family import Bools, Constraint, Ints, Target
from tilesweep.families.tiling import cube_constraints, span
from tilesweep.hardware.chip import ACCUMULATOR_BYTES


def _fits_ub(target: Target, m: Ints, n: Ints) -> Bools:
    elements_per_vector_core = m * n // 2
    bytes_per_element = 2 * ACCUMULATOR_BYTES + target.out_dtype.bytes
    return elements_per_vector_core * bytes_per_element <= target.chip.ub_bytes


FITS_UB = Constraint(
    "fits_ub",
    "half a tile, twice as accumulators and once as output, must fit in UB",
    ("l0_m", "l0_n"),
    _fits_ub,
)

FAMILIES = (
    replace(
        example("27_matmul_gelu", header="matmul_activation", template="matmul_gelu"),
        op=Op.GELU,
        # The epilogue casts with CAST_NONE, which AscendC doesn't have for bf16.
        dtypes=(DType.FP16, DType.FP32),
        mixed=True,
        constraints=(*cube_constraints(), FITS_UB),
        mstuner=mstuner_space(
            DType.FP16, Layout.RR, m=span(64, 320), k=span(64, 256), l0_k=span(32, 128)
        ),
    ),
)
