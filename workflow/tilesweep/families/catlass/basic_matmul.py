"""CATLASS examples 00 and 01: a matmul with two stages in L1 and L0, alone or in a batch."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.tiling import span

FAMILIES = (
    replace(
        example("00_basic_matmul", header="basic_matmul", template="basic_matmul"),
        mstuner=mstuner_space(DType.FP16, Layout.RR, m=span(32, 128)),
    ),
    replace(
        example("01_batched_matmul", header="batched_matmul", template="basic_matmul"),
        batched=True,
    ),
)
