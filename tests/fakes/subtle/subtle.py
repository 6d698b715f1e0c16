"""The example family with a bug.

0 is none, 1 drops the last product, 2 drops the last tile of K, 3 adds two halves of K in fp16,
4 is right only on its first launch, and with 5, tile 7 drops its last tile of K.
"""

from pathlib import Path

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.family import Family, Space

FAMILIES = [
    Family(
        name="subtle",
        op=Op.GEMM,
        archs=("a2",),
        dtypes=(DType.FP16,),
        layouts=(Layout.RC,),
        wide=Space({"side": [128], "depth": [256], "bug": [0, 1, 2, 3, 4, 5]}),
        constraints=(),
        default_tile={"side": 128, "depth": 256, "bug": 0},
        template=Path(__file__).with_suffix(".cpp.j2"),
    )
]
