"""Each group of A's rows times its own B, as in a mixture of experts."""

from tilesweep.core.problem import Layout, OpSpec, Problem
from tilesweep.core.tensor import Tensor
from tilesweep.ops.operands import group_list, matrix_a, matrix_b, output, product


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem), matrix_b(problem, "gkn"), output(problem), group_list(problem)]


OPS = [
    OpSpec(
        "grouped_m",
        tensors,
        product,
        pointwise=True,
        number=1,
        grouped_axis="m",
        usual_layout=Layout.RC,
    )
]
