"""What the CATLASS families share."""

from collections.abc import Sequence

from tilesweep.core.problem import DType, Layout
from tilesweep.families.family import Constraint, Library, MstunerSpace
from tilesweep.families.tiling import span, tile_space

CATLASS = Library(
    name="CATLASS",
    setting="catlass",
    variable="CATLASS_HOME",
    landmark="catlass/catlass.hpp",
    arch_macro="CATLASS_ARCH",
    # Its templates name intrinsics that the emulator lacks, so only those in use may be parsed.
    emulator_flags=("-fdelayed-template-parsing",),
    needs_clang=True,
)


def mstuner_space(
    dtype: DType,
    layout: Layout,
    *,
    m: Sequence[int] = span(128, 256),
    n: Sequence[int] = span(128, 256),
    k: Sequence[int] = span(128, 256),
    l0_k: Sequence[int] = span(32, 64),
    swizzle_direction: int = 0,
    pruning: tuple[Constraint, ...] = (),
) -> MstunerSpace:
    """The ranges are those of CATLASS v1.6.3's tools/library/scripts/search_space.py."""
    return MstunerSpace(dtype, layout, tile_space(m, n, k, l0_k, [3], [swizzle_direction], pruning))
