"""A product over each group's share of K, with dense matrices and an output of its own."""

from tilesweep.core.problem import Layout, OpSpec, Problem
from tilesweep.core.tensor import Tensor
from tilesweep.ops.operands import group_list, matrix_a, matrix_b, output, product


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem), matrix_b(problem), output(problem, axes="gmn"), group_list(problem)]


OPS = [
    OpSpec(
        "grouped_k",
        tensors,
        product,
        pointwise=True,
        number=2,
        grouped_axis="k",
        usual_layout=Layout.CR,
    )
]
