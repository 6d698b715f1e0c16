"""CATLASS example 27: a matmul, then GELU on the vector cores."""

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Bools, Constraint, Family, Ints, Target
from tilesweep.families.tiling import (
    ACCUMULATOR_BYTES,
    WIDE,
    cube_constraints,
    span,
    tile,
)


def _fits_ub(target: Target, m: Ints, n: Ints) -> Bools:
    elements_per_vector_core = m * n // 2
    bytes_per_element = 2 * ACCUMULATOR_BYTES + target.dtype.output.bytes
    return elements_per_vector_core * bytes_per_element <= target.chip.ub_bytes


FITS_UB = Constraint(
    "fits_ub",
    "half a tile, twice as accumulators and once as output, must fit in UB",
    ("l0_m", "l0_n"),
    _fits_ub,
)

FAMILIES = (
    Family(
        name="27_matmul_gelu",
        op=Op.GELU,
        archs=("a2", "a3"),
        dtypes=(DType.FP16,),
        layouts=(Layout.RR,),
        constraints=(*cube_constraints(), FITS_UB),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64),
        kernel_prefix="catlass_gemm_27_matmul_gelu",
        template=None,
        library=CATLASS,
        mstuner=mstuner_space(
            DType.FP16, Layout.RR, m=span(64, 320), k=span(64, 256), l0_k=span(32, 128)
        ),
    ),
)
