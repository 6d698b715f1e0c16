"""The bytes that an element of A or B takes, from the op's own operands."""

from dataclasses import dataclass

from tilesweep.core.problem import Problem


@dataclass(frozen=True)
class Width:
    stored: float
    """In global memory: a half for a 4-bit type."""
    multiplied: float
    """In L1 and L0. It is more than `stored` if the vector cores widen the operand first."""
    scales: float
    """Its share of the scales that run along K, as MX's do."""

    @property
    def read(self) -> float:
        return self.stored + self.scales

    @property
    def is_widened(self) -> bool:
        return self.multiplied > self.stored


def widths_of(problem: Problem) -> tuple[Width, Width]:
    """Return those of A and of B. An op that names them otherwise has both in its `dtype`."""
    inputs = {each.name: each for each in problem.tensors if not each.is_written}
    multiplied = problem.kind.dtype.bits / 8

    def width(name: str) -> Width:
        if (matrix := inputs.get(name)) is None:
            return Width(multiplied, multiplied, 0)
        scales = sum(x.bytes for x in inputs.values() if x.scales_of and x.scales_of[0] == name)
        stored = matrix.dtype.bits / 8
        return Width(stored, max(stored, multiplied), scales / matrix.elements)

    return width("A"), width("B")
