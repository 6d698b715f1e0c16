"""An example of your own op: SiLU(A x B) times a second matrix, as in an LLM's gated MLP."""

import numpy as np

from tilesweep.core.problem import OpSpec
from tilesweep.ops.operands import matrix_a, matrix_b, operand, output


def tensors(problem):
    return [matrix_a(problem), matrix_b(problem), operand(problem, "up", "bmn"), output(problem)]


def reference(problem, a, b, up):
    gate = a @ b
    return gate / (1 + np.exp(-gate)) * up


OPS = [OpSpec("silu_mul", tensors, reference, pointwise=True)]
