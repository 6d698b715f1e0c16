"""A family for the op of silu_mul.py. The cube core multiplies, and a vector core does the rest."""

from pathlib import Path

from tilesweep.core.problem import DType, Layout, Op, Problem
from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Target


def fits(target: Target, side: Ints, depth: Ints) -> Bools:
    return side * depth * target.dtype.bytes <= target.chip.l0a_bytes


def refusal(problem: Problem) -> str | None:
    return "K must be under 65,536" if problem.shape.k >= 65536 else None


FAMILIES = [
    Family(
        name="gated_mlp",
        op=Op("silu_mul"),
        archs=("a2", "a3"),
        dtypes=(DType.FP16,),
        layouts=(Layout.RC,),
        wide=Space({"side": [32, 64, 128], "depth": [64, 256, 512]}),
        constraints=(Constraint("fits", "a tile must fit in L0A", ("side", "depth"), fits),),
        default_tile={"side": 128, "depth": 64},
        mixed=True,
        refusal=refusal,
        template=Path(__file__).with_suffix(".cpp.j2"),
    )
]
