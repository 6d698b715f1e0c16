"""The arguments of CANN's operators, with tensors described as torch_npu describes them."""

import math
from collections.abc import Callable, Mapping
from ctypes import c_bool, c_int8, c_int32, c_int64
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, TypeAlias

from tilesweep.core.problem import DType, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import FRACTAL_BYTES, FRACTAL_ROWS


class AclType(IntEnum):
    """aclDataType, less the prefix `ACL_`."""

    FLOAT = 0
    FLOAT16 = 1
    INT8 = 2
    INT32 = 3
    INT64 = 9
    UINT64 = 10
    BF16 = 27
    INT4 = 29
    FLOAT8_E4M3FN = 36
    FLOAT8_E8M0 = 37
    FLOAT4_E2M1 = 40


class AclFormat(IntEnum):
    """aclFormat, less the prefix `ACL_FORMAT_`."""

    ND = 2
    FRACTAL_NZ = 29


ACL_TYPES = {
    DType.FP32: AclType.FLOAT,
    DType.FP16: AclType.FLOAT16,
    DType.BF16: AclType.BF16,
    DType.INT8: AclType.INT8,
    DType.INT32: AclType.INT32,
    DType.INT64: AclType.INT64,
    DType.INT4: AclType.INT4,
    DType.FP8: AclType.FLOAT8_E4M3FN,
    DType.FP4: AclType.FLOAT4_E2M1,
    DType.E8M0: AclType.FLOAT8_E8M0,
}


@dataclass(frozen=True)
class View:
    """An aclTensor over one of a problem's operands."""

    operand: str
    dtype: AclType
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    fractals: tuple[int, ...] = ()
    """For the NZ format, its shape in memory."""
    make: Callable[[Mapping[str, Array]], Any] | None = None
    """Returns its content, given the inputs, if the operator can't use the operand's own."""

    @property
    def format(self) -> AclFormat:
        return AclFormat.FRACTAL_NZ if self.fractals else AclFormat.ND

    @property
    def storage(self) -> tuple[int, ...]:
        return self.fractals or (math.prod(self.sizes),)


@dataclass(frozen=True)
class TensorList:
    """An aclTensorList of one tensor, which holds all groups."""

    only: View


@dataclass(frozen=True)
class IntArray:
    values: tuple[int, ...]


@dataclass(frozen=True)
class Scalar:
    value: float


Argument: TypeAlias = (
    View | TensorList | IntArray | Scalar | bytes | c_bool | c_int8 | c_int32 | c_int64 | None
)


@dataclass(frozen=True)
class OperatorCall:
    name: str
    arguments: tuple[Argument, ...]
    """Those of its first phase, `<name>GetWorkspaceSize`, less the last two."""

    @property
    def views(self) -> list[View]:
        unlisted = (x.only if isinstance(x, TensorList) else x for x in self.arguments)
        return [each for each in unlisted if isinstance(each, View)]


def strided(operand: str, dtype: AclType, *sizes: int, swapped: int | None = None) -> View:
    """Return a dense view. In memory the axis `swapped` and the next lie the other way round."""
    order = list(range(len(sizes)))
    if swapped is not None:
        order[swapped], order[swapped + 1] = swapped + 1, swapped
    strides = {axis: math.prod(sizes[x] for x in order[at + 1 :]) for at, axis in enumerate(order)}
    return View(operand, dtype, sizes, tuple(strides[axis] for axis in range(len(sizes))))


class Operands:
    """Makes views of a problem's operands, by their names."""

    def __init__(self, problem: Problem) -> None:
        self._tensors = {each.name: each for each in problem.tensors}
        self._b_is_nz = problem.kind.layout.b_nz

    def matrices(self, name: str, *, keep_batch: bool = False) -> View:
        """Return a matrix, or a stack of them. A batch of one has no axis, unless it is kept."""
        tensor = self._tensors[name]
        is_alone = tensor.axes[0] == "b" and tensor.shape[0] == 1 and not keep_batch
        sizes = tensor.shape[1:] if is_alone else tensor.shape
        swapped = len(sizes) - 2 if tensor.transposed else None
        view = strided(name, ACL_TYPES[tensor.dtype], *sizes, swapped=swapped)
        if name == "B" and self._b_is_nz:
            return replace(view, fractals=(*sizes[:-2], *_fractals(tensor)))
        return view

    def vector(self, name: str, dtype: DType | None = None) -> View:
        """Return an operand with one axis, or one for each group. With a `dtype`, it is cast."""
        tensor = self._tensors[name]
        groups = tensor.shape[:1] if tensor.axes.startswith("g1") else ()
        sizes = (*groups, tensor.elements // math.prod(groups))
        if dtype is None or dtype is tensor.dtype:
            return strided(name, ACL_TYPES[tensor.dtype], *sizes)
        view = strided(name, ACL_TYPES[dtype], *sizes)
        return replace(view, make=lambda inputs: inputs[name].astype("f4").astype(dtype.numpy))

    def optional_vector(self, name: str, dtype: DType | None = None) -> View | None:
        return self.vector(name, dtype) if name in self._tensors else None


def _fractals(matrix: Tensor) -> tuple[int, int, int, int]:
    *_, rows, columns = (matrix.shape[at] for at in matrix.order)
    width = 8 * FRACTAL_BYTES // matrix.dtype.bits
    return -(-columns // width), -(-rows // FRACTAL_ROWS), FRACTAL_ROWS, width
