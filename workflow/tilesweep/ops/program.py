"""A user's whole program, which checks itself. The cost model takes it for a gemm."""

from tilesweep.core.problem import PROGRAM, OpSpec
from tilesweep.ops import gemm
from tilesweep.ops.operands import product

OPS = [OpSpec(PROGRAM, gemm.tensors, product, number=-1)]
