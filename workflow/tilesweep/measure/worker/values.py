"""What makes the numbers in a problem's inputs. operands.py lays them out."""

import importlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType
from tilesweep.measure.worker.sparsity import Pattern


@dataclass(frozen=True)
class Factor:
    """A or B, as it lies in memory."""

    is_b: bool
    size: tuple[int, ...]
    k_axis: int
    group: int = 0
    """Each group of K has factors of its own."""


class Values(Protocol):
    exact: bool
    """Whether sums of products have no rounding error in fp32, in any order."""

    def factor(self, factor: Factor) -> NDArray[Any]: ...

    def pattern(self, count: int, m: int, k: int) -> Pattern:
        """Choose which two of each four along K a sparse A keeps."""

    def addend(self, count: int, dtype: DType) -> NDArray[Any]:
        """Return a bias, or what an output holds before a product is added to it."""

    def scales(self, count: int, dtype: DType) -> NDArray[Any]: ...

    def uncancelled(self, group: int, k: int) -> slice | NDArray[np.intp]:
        """Return the places along K whose products make the result."""


def numpy_type(dtype: DType) -> np.dtype[Any]:
    if dtype is DType.BF16:
        # Importing it gives numpy the type, and takes longer than the rest of a worker's start.
        importlib.import_module("ml_dtypes")
    return np.dtype("bfloat16" if dtype is DType.BF16 else dtype.replace("fp", "float"))
