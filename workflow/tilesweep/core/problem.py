"""What is to be computed: an operation, its element types, its layout and its shape."""

from dataclasses import dataclass
from enum import StrEnum

MAX_DIMENSION = 2**31 - 1


class DType(StrEnum):
    FP16 = "fp16"
    BF16 = "bf16"
    FP32 = "fp32"
    INT8 = "int8"

    @property
    def bytes(self) -> int:
        return {"fp16": 2, "bf16": 2, "fp32": 4, "int8": 1}[self]

    @property
    def output(self) -> "DType":
        """The result's type for inputs of this type."""
        return DType.FP16 if self is DType.INT8 else self


class Layout(StrEnum):
    """The storage of A, then of B: row-major or column-major. The output is row-major."""

    RR = "rr"
    RC = "rc"
    CR = "cr"
    CC = "cc"

    @property
    def a_row_major(self) -> bool:
        return self[0] == "r"

    @property
    def b_row_major(self) -> bool:
        return self[1] == "r"


class Op(StrEnum):
    GEMM = "gemm"
    GROUPED_M = "grouped_m"
    GROUPED_K = "grouped_k"
    QUANT = "quant"
    GELU = "gelu"

    @property
    def usual_dtype(self) -> DType:
        return DType.INT8 if self is Op.QUANT else DType.FP16

    @property
    def usual_layout(self) -> Layout:
        unusual = {Op.GROUPED_M: Layout.RC, Op.GROUPED_K: Layout.CR, Op.QUANT: Layout.RC}
        return unusual.get(self, Layout.RR)


@dataclass(frozen=True)
class Shape:
    """`batch` products of an m x k matrix and a k x n matrix."""

    batch: int
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        prefix = f"{self.batch}x" if self.batch > 1 else ""
        return f"{prefix}{self.m}x{self.n}x{self.k}"


@dataclass(frozen=True)
class Problem:
    op: Op
    dtype: DType
    layout: Layout
    shape: Shape

    def __str__(self) -> str:
        prefix = "" if self.op is Op.GEMM else f"{self.op} "
        return f"{prefix}{self.shape} {self.dtype} {self.layout}"

    @property
    def flops(self) -> int:
        shape = self.shape
        return 2 * shape.batch * shape.m * shape.n * shape.k

    @property
    def input_bytes(self) -> int:
        shape = self.shape
        return shape.batch * (shape.m + shape.n) * shape.k * self.dtype.bytes

    @property
    def output_bytes(self) -> int:
        shape = self.shape
        return shape.batch * shape.m * shape.n * self.dtype.output.bytes

    @property
    def bytes(self) -> int:
        return self.input_bytes + self.output_bytes
