"""What the CATLASS families share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Layout, Op
from tilesweep.families.family import Bools, Constraint, Family, Ints, Library, MstunerSpace, Target
from tilesweep.families.options import with_options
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


def with_flags(family: Family) -> Family:
    """Make an axis of an A2 family's unit flag, and of its shuffling of K if it has that."""
    flags = {"unit_flag": (1, 0)} | ({"shuffle_k": (1, 0)} if family.shuffles_k else {})
    family = with_options(family, **flags)
    wide = replace(family.wide, pruning=(*family.wide.pruning, _ONE_FORM_OF_INT8))
    return replace(family, wide=wide)


def _has_one_form_of_int8(target: Target, unit_flag: Ints) -> Bools:
    is_kept: Bools = (unit_flag == 1) | (target.dtype is not DType.INT8)
    return is_kept


_ONE_FORM_OF_INT8 = Constraint(
    "int8_unit_flag",
    "int8 kernels never use the unit flag, so unit_flag changes nothing",
    ("unit_flag",),
    _has_one_form_of_int8,
)


def _has_one_stage_or_no_flag(target: Target, l0c_stages: Ints, unit_flag: Ints) -> Bools:
    never_has_flag = target.dtype is DType.INT8 and target.chip.arch != "950"
    is_legal: Bools = (l0c_stages == 1) | (unit_flag == 0) | never_has_flag
    return is_legal


UNIT_FLAG_HAS_ONE_STAGE = Constraint(
    "unit_flag_has_one_stage",
    "with more than one stage in L0C, unit_flag must be 0",
    ("l0c_stages", "unit_flag"),
    _has_one_stage_or_no_flag,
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
