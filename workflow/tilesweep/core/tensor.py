"""One operand of an op: its type, its shape, its test values and its form in memory."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tilesweep.core.dtypes import DType

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    # So that only a worker pays for importing numpy.
    Array = Generator = Any

Draw: TypeAlias = Callable[[Generator, tuple[int, ...]], Any]
Role: TypeAlias = Literal["in", "out", "inout"]

OPERAND_NAME = r"[A-Za-z][A-Za-z0-9_]{0,39}"
GROUP_LIST = "group_list"
"""The operand that says where each group ends. The worker fills it, and no reference gets it."""
WORKSPACE, TABLE = "workspace", "table"
"""A kernel's own buffers."""


def table_place(operands: Sequence[str]) -> int:
    """Return where a kernel's table goes among the operands: last, or before a last group list.

    So a kernel that takes the groups' sizes on the host finds its table right after the output.
    """
    return len(operands) - (operands[-1] == GROUP_LIST)


@dataclass(frozen=True)
class Tensor:
    """docs/ops.md describes each field."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    """As the op's reference sees it."""
    axes: str
    """A character for each size: `b` is the batch, `g` the groups, `m`, `n` and `k` the product's
    sizes, and `p` the parts of a complex number. Any other runs along none of those."""
    role: Role = "in"
    transposed: bool = False
    """Its `k` axis and its `m` or `n` axis lie the other way round in memory."""
    draw: Draw | None = None
    """Makes its test values. Without it, floats are from -1 to 1."""
    draw_exact: Draw | None = None
    """Takes the place of `draw` beside inputs whose sums are exact."""
    pack: Callable[[Array], Array] | None = None
    """Rearranges an input's values for the device, after any transposing."""
    packed_bytes: int | None = None
    """The size of what `pack` returns, if that differs."""
    derive: Callable[[Mapping[str, Array]], Array] | None = None
    """Takes the place of `draw` for an input that follows from those before it, given by name."""
    scales_of: tuple[str, int] | None = None
    """It has the block scales of this earlier fp8 or fp4 operand: one for so many places of K."""

    @property
    def is_read(self) -> bool:
        return self.role != "out"

    @property
    def is_written(self) -> bool:
        return self.role != "in"

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def stored_bytes(self) -> int:
        """Return the size of its buffer on the device."""
        return self.packed_bytes or self.bytes

    @property
    def bytes(self) -> int:
        """Return its size without any padding."""
        plain = -(-self.elements * self.dtype.bits // 8)
        return min(plain, self.packed_bytes or plain)

    @property
    def order(self) -> list[int]:
        """Return its axes' positions, as they lie in memory before `pack`."""
        order = list(range(len(self.axes)))
        if self.transposed:
            first, second = (at for at, axis in enumerate(self.axes) if axis in "mnk")
            order[first], order[second] = second, first
        return order

    def fault(self) -> str | None:
        """Say what is wrong with a user's declaration, if anything is."""
        if not re.fullmatch(OPERAND_NAME, self.name):
            return "a name has up to 40 ASCII letters, digits and _, and starts with a letter"
        if self.name in (WORKSPACE, TABLE):
            return "that is the name of a kernel's own buffer"
        if not isinstance(self.dtype, DType) or self.role not in ("in", "out", "inout"):
            return "dtype must be a DType, and role `in`, `out` or `inout`"
        if not all(type(size) is int and size > 0 for size in self.shape):
            return f"its shape {self.shape} must be whole numbers above 0"
        if len(self.axes) != len(self.shape) or any(self.axes.count(x) > 1 for x in "bgmnkp"):
            return "axes must have one character for each size, and none of bgmnkp twice"
        if self.transposed and sum(axis in "mnk" for axis in self.axes) != 2:
            return "only a matrix along two of m, n and k can be transposed"
        if self.name == GROUP_LIST and (self.dtype, self.axes, self.role) != ("int64", "g", "in"):
            return "that name is for the groups' ends, so make it with group_list(problem)"
        if self.is_written and (self.transposed or self.pack or self.packed_bytes):
            return "an output lies row-major, so give it the shape that it has in memory"
        return None


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `relative` times its right value, plus `absolute`."""

    relative: float
    absolute: float
    exact_inputs: bool = field(default=False, compare=False)
    """It is the usual tolerance for inputs whose sums are exact."""
