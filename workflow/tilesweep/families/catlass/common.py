"""What the CATLASS families share."""

from collections.abc import Sequence
from pathlib import Path

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Layout, Op
from tilesweep.families.family import Constraint, Family, Library, MstunerSpace
from tilesweep.families.tiling import WIDE, cube_constraints, span, tile, tile_space

FLOATS = (DType.FP16, DType.BF16, DType.FP32)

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


def example(name: str, *, header: str, template: str) -> Family:
    """Return what most of CATLASS's examples have in common, for `dataclasses.replace`."""
    return Family(
        name=name,
        op=Op.GEMM,
        archs=("a2", "a3"),
        dtypes=(*FLOATS, DType.INT8),
        layouts=PLAIN_LAYOUTS,
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64),
        template=Path(__file__).with_name(f"{template}.cpp.j2"),
        kernel_prefix=f"catlass_gemm_{name}",
        library=CATLASS,
        header=f"catlass/gemm/kernel/{header}.hpp",
        unit_flag=True,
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
    """Return msTuner's space, as in CATLASS v1.6.3's tools/library/scripts/search_space.py."""
    return MstunerSpace(dtype, layout, tile_space(m, n, k, l0_k, [3], [swizzle_direction], pruning))
