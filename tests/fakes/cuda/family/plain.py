"""A user's CUDA family, in C++ that the stand-in nvcc takes. `fault` makes a kernel misbehave."""

from pathlib import Path

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Op
from tilesweep.families.family import Family, Footprint, Space
from tilesweep.hardware.gpu import gpu_architectures

FAMILIES = [
    Family(
        name="plain",
        op=Op.GEMM,
        archs=tuple(gpu_architectures()),
        dtypes=(DType.FP16, DType.FP32),
        layouts=tuple(PLAIN_LAYOUTS),
        batched=True,
        wide=Space({"tile_m": [8, 16, 32], "fault": [0]}),
        constraints=(),
        default_tile={"tile_m": 8, "fault": 0},
        runtime_axes=("tile_m", "fault"),
        footprint=lambda tiles, kind: Footprint(tiles["tile_m"], 0, 32),
        template=Path(__file__).with_suffix(".cu.j2"),
    )
]
