"""CATLASS example 21: a matmul whose weights are already in the NZ format."""

from dataclasses import replace

from tilesweep.core.problem import Layout
from tilesweep.families.catlass.common import example, with_flags

_PRELOAD = example(
    "21_basic_matmul_preload_zN", header="basic_matmul_preload", template="nz_matmul"
)

FAMILIES = (with_flags(replace(_PRELOAD, shuffles_k=True, layouts=(Layout.RZ,))),)
