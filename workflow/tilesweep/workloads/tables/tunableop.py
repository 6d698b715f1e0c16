"""Reading PyTorch's TunableOp files, tuned or untuned."""

import itertools
import re

from tilesweep.core.problem import Layout, Op, Shape
from tilesweep.workloads.files.cells import Skip, dtype_of, plain, quoted, whole
from tilesweep.workloads.files.grid import Grid
from tilesweep.workloads.tally import GemmCall, Tally

_OPERATOR = re.compile(r"(gemm|gemmandbias|gemmstridedbatched)tunableop_(.+)_[nt]{2}")
_SIGNATURE = re.compile(r"([nt])([nt])_(\d+)_(\d+)_(\d+)(?:_b_(\d+))?(?:_ld_(\d+)_(\d+)_(\d+))?")


def read_tunableop(grid: Grid, tally: Tally) -> None:
    tally.note("TunableOp records no counts, so each line counts once. Its times are not used.")
    for number, cells in itertools.chain([(grid.start, grid.header)], grid.rows):
        operator, signature = map(plain, [*cells, "", ""][:2])
        if operator == "validator" or not any(map(plain, cells)):
            continue
        try:
            tally.add(_call(operator, signature, tally), label=cells[0].strip())
        except Skip as reason:
            tally.skip(reason)
        except ValueError as error:
            raise grid.error(number, error) from None


def _call(operator: str, signature: str, tally: Tally) -> GemmCall:
    if "tunableop" not in operator or operator.startswith("#"):
        if _SIGNATURE.fullmatch(signature) and not operator.startswith("#"):
            raise ValueError(f"{quoted(operator)} is not one of TunableOp's operators")
        raise Skip("a remark or a total")
    if operator.startswith("scaledgemm"):
        raise Skip("ScaledGemm is for fp8 and fp4, which tilesweep doesn't have")
    if not (named := _OPERATOR.fullmatch(operator)):
        raise Skip(f"tilesweep doesn't know the operator {quoted(operator)}")
    if not (match := _SIGNATURE.fullmatch(signature)):
        raise ValueError(f"{quoted(signature)} is not a signature such as tn_1024_16_4096")
    dtype = dtype_of(named[2])
    # BLAS is column-major, so its A is our B, and its m is our N.
    b_trans, a_trans = match[1] == "t", match[2] == "t"
    n, m, k = (whole(axis, size) for axis, size in zip("mnk", match.groups()[2:5], strict=True))
    dense = (k if b_trans else n, m if a_trans else k, n)
    if match[7] and match.groups()[6:] != tuple(map(str, dense)):
        tally.note("Operands that are views of wider matrices are taken as contiguous.")
    if named[1] == "gemmandbias":
        tally.note("A bias is left out of its problem.")
    shape = Shape(whole("the batch", match[6] or "1"), m, n, k)
    return GemmCall(shape, Op.GEMM, dtype, dtype, Layout("rc"[a_trans] + "rc"[b_trans]))
