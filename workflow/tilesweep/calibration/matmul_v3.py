"""CANN's MatMulV3 on A2 and A3, as a family that the model can predict.

Its vector cores first rewrite in NZ each operand whose rows the cube cores would load slowly. The
rule is that of `GetMoreArgs`, in ops-nn's matmul/mat_mul_v3/op_host/op_tiling. It multiplies with
the Matmul API, which fills L0 with Load3D.
"""

from dataclasses import replace

from tilesweep.core.problem import DType, Problem
from tilesweep.families.family import Family
from tilesweep.hardware.chip import Chip

_ALIGNED_BYTES = 256
_LONGEST_ROW = 65535
# Rows of these lengths, in bytes, are converted on their way into L1.
_LOADED_AS_THEY_ARE = (32, 64, 96, 128, 160, 192, 224, 256, 384)
_MANY_ROWS = 8192
# Rows so many elements apart conflict in memory.
_CONFLICTING_STRIDE = 16384


def as_matmul_v3(family: Family, problem: Problem, chip: Chip) -> Family:
    """Return `family`, converting first what MatMulV3 would convert. On the 950 that is nothing."""
    if chip.core_version != 2201:
        return family
    shape, layout, dtype = problem.shape, problem.kind.layout, problem.kind.dtype
    a = (shape.m, shape.k) if layout.a_row_major else (shape.k, shape.m)
    b = (shape.n, shape.k) if layout.b_transposed else (shape.k, shape.n)
    converts = {
        "a": _is_converted(*a, dtype),
        "b": not layout.b_nz and (_is_converted(*b, dtype) or _b_conflicts(problem, chip)),
    }
    pads = tuple(name for name, is_converted in converts.items() if is_converted)
    converted = f", after converting {' and '.join(map(str.upper, pads))} to NZ" if pads else ""
    return replace(
        family,
        name=f"{family.name} with the Matmul API's loads{converted}",
        pads=pads,
        mixed=family.mixed or bool(pads),
        loads_whole_slices=True,
    )


def _is_converted(rows: int, columns: int, dtype: DType) -> bool:
    row_bytes = columns * dtype.bytes
    if row_bytes in _LOADED_AS_THEY_ARE:
        return False
    if row_bytes % _ALIGNED_BYTES == 0:
        return columns > _LONGEST_ROW
    if dtype is not DType.FP32 or columns >= _LONGEST_ROW:
        return True
    # fp32 is converted only where the vector cores can transpose many short rows at once.
    longest_bytes = 512 if columns % 4 == 0 else 384 if columns % 2 == 0 else 192
    return rows > _MANY_ROWS and columns > 1 and row_bytes <= longest_bytes


def _b_conflicts(problem: Problem, chip: Chip) -> bool:
    """Say whether B has a stride at which it is slow to read, and is read often."""
    shape, layout, has_24_cores = problem.shape, problem.kind.layout, chip.cube_cores >= 24
    if problem.kind.dtype not in (DType.FP16, DType.BF16):
        return False
    if not layout.b_transposed:
        is_tall = shape.m >= (4096 if has_24_cores else 4097)
        return shape.n % _CONFLICTING_STRIDE == 0 and is_tall and shape.k >= 6656
    has_shape = shape.k == _CONFLICTING_STRIDE and 4096 <= shape.m <= 4480 and shape.n >= 7168
    return layout.a_row_major and has_shape and has_24_cores
