"""CATLASS examples 53, 54 and 58: the 950's matmuls in fp8 and fp4 with block scales.

A block loads the scales of `scale_steps` steps of K at once, and each stage of L1 has room for so
many. A bias takes the room of one of those steps, so the same tiles fit with and without it.
"""

from dataclasses import replace

from tilesweep.core.problem import DType, Op, Problem
from tilesweep.families.catlass.ascend950_basic_matmul import with_950_options
from tilesweep.families.catlass.common import example
from tilesweep.families.family import Bools, Constraint, Family, Ints, Target
from tilesweep.families.options import with_options
from tilesweep.families.tiling import tile
from tilesweep.ops.quantised.mx import BLOCK

_NAMES = {DType.FP8: "53_ascend950_fp8_mx_matmul", DType.FP4: "54_ascend950_fp4_mx_matmul"}


def _has_whole_pairs_of_blocks(_: Target, k: Ints) -> Bools:
    is_whole: Bools = k % (2 * BLOCK) == 0
    return is_whole


def _fits_with_scales(
    target: Target, m: Ints, n: Ints, k: Ints, stages: Ints, steps: Ints
) -> Bools:
    stage_bytes: Ints = (m + n) * (k * target.dtype.bits // 8 + steps * k // BLOCK)
    return stages * stage_bytes <= target.chip.l1_bytes


_RULES = (
    *(
        Constraint(f"{k}_scaled", f"{k} must be a multiple of 64", (k,), _has_whole_pairs_of_blocks)
        for k in ("l1_k", "l0_k")
    ),
    Constraint(
        "scales_fit_l1",
        "l1_stages stages, each with the scales of scale_steps steps, must fit in L1",
        ("l1_m", "l1_n", "l1_k", "l1_stages", "scale_steps"),
        _fits_with_scales,
    ),
)


def _refusal(problem: Problem) -> str | None:
    if problem.kind.bias and problem.shape.n % 8:
        return "it reads a bias past its end unless N is a multiple of 8"
    return None


def _example(name: str, header: str, *dtypes: DType) -> Family:
    depth = 8 * 256 // dtypes[0].bits
    family = replace(
        example(name, header=header, template="ascend950_mx_matmul"),
        op=Op.MX,
        archs=("950",),
        dtypes=dtypes,
        default_tile=tile(256, 256, depth, l0_k=depth // 2),
        refusal=_refusal,
        source_refuses=True,
    )
    # With four stages, no event id is left for a bias.
    family = with_options(with_950_options(family, l1_stages=(2, 3)), scale_steps=(16, 4))
    return replace(family, constraints=(*family.constraints, *_RULES))


FAMILIES = (
    *(
        replace(_example(name, "mx_matmul_tla", dtype), optional_bias=True)
        for dtype, name in _NAMES.items()
    ),
    replace(
        _example("58_ascend950_fp8_mx_batch_matmul", "mx_batched_matmul_tla", *_NAMES),
        batched=True,
        twin=lambda problem: _NAMES[problem.kind.dtype] if problem.shape.batch == 1 else None,
    ),
)
