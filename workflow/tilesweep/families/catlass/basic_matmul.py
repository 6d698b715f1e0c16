"""CATLASS examples 00 and 01: a matmul with two stages in L1 and L0, alone or in a batch."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout
from tilesweep.families.catlass.common import example, mstuner_space, with_flags
from tilesweep.families.tiling import span

_BASIC = replace(
    example("00_basic_matmul", header="basic_matmul", template="basic_matmul"),
    mstuner=mstuner_space(DType.FP16, Layout.RR, m=span(32, 128)),
)
_BATCHED = replace(
    example("01_batched_matmul", header="batched_matmul", template="basic_matmul"),
    batched=True,
    twin=lambda problem: _BASIC.name if problem.shape.batch == 1 else None,
)

FAMILIES = with_flags(_BASIC), with_flags(_BATCHED)
