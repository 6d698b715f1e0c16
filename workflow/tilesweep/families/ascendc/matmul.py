"""Our own double-buffered matmul. It needs no library but AscendC."""

from pathlib import Path

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Op
from tilesweep.families.family import Family
from tilesweep.families.tiling import WIDE, cube_constraints, tile

FAMILIES = (
    Family(
        name="ascendc_matmul",
        op=Op.GEMM,
        archs=("a2", "a3", "950"),
        dtypes=(DType.FP16, DType.BF16),
        layouts=PLAIN_LAYOUTS,
        batched=True,
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64),
        template=Path(__file__).with_suffix(".cpp.j2"),
    ),
)
