"""CATLASS examples 21 and 102: a matmul that loads ahead and shuffles K, on cube cores alone."""

from dataclasses import replace

from tilesweep.core.problem import PLAIN_LAYOUTS, Layout
from tilesweep.families.catlass.common import example, with_flags
from tilesweep.families.family import Family


def _preloading(name: str, layouts: tuple[Layout, ...]) -> Family:
    family = example(name, header="basic_matmul_preload", template="preload_matmul")
    return with_flags(replace(family, shuffles_k=True, layouts=layouts))


FAMILIES = (
    _preloading("21_basic_matmul_preload_zN", (Layout.RZ,)),
    # Example 102's common kernel has this schedule, with a tile that is chosen at run time.
    _preloading("102_common_matmul", PLAIN_LAYOUTS),
)
