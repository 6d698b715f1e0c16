"""An example of your own family: the plainest matmul, with one stage in each buffer."""

from pathlib import Path

from tilesweep.core.problem import DType, Layout, Op, Problem
from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Target


def fits(target: Target, side: Ints, depth: Ints) -> Bools:
    operand_fits = side * depth * target.dtype.bytes <= target.chip.l0a_bytes
    return operand_fits & (side * side * 4 <= target.chip.l0c_bytes)


def refusal(problem: Problem) -> str | None:
    return "K must be under 65,536" if problem.shape.k >= 65536 else None


FAMILIES = [
    Family(
        name="one_stage",
        op=Op.GEMM,
        archs=("a2", "a3"),
        dtypes=(DType.FP16,),
        layouts=(Layout.RC,),
        wide=Space({"side": [32, 64, 128, 256], "depth": [64, 256, 512]}),
        constraints=(
            Constraint("fits", "a tile must fit in L0A and in L0C", ("side", "depth"), fits),
        ),
        default_tile={"side": 128, "depth": 64},
        refusal=refusal,
        template=Path(__file__).with_suffix(".cpp.j2"),
    )
]
