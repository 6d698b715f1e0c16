"""Seeded random inputs, on which kernels are first checked and then timed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, Kind
from tilesweep.measure.worker import sparsity
from tilesweep.measure.worker.values import Factor, numpy_type

# A larger operand repeats its values, which is ten times as fast as drawing them. The period is a
# prime, so no mistake in a stride or in an address's high bits lands on the same value.
_PERIOD = 16_777_259


class RandomValues:
    """Floats from -1 to 1, and any int8."""

    exact = False

    def __init__(self, kind: Kind, seed: int) -> None:
        self._kind, self._random = kind, np.random.default_rng(seed)

    def factor(self, factor: Factor) -> NDArray[Any]:
        return self.addend(math.prod(factor.size), self._kind.dtype).reshape(factor.size)

    def pattern(self, count: int, m: int, k: int) -> sparsity.Pattern:
        return sparsity.draw_pattern(self._random, count, m, k)

    def addend(self, count: int, dtype: DType) -> NDArray[Any]:
        values = np.empty(count, numpy_type(dtype))
        drawn = values[:_PERIOD]
        if dtype is DType.INT8:
            drawn[:] = self._random.integers(-128, 128, drawn.size, np.int8)
        elif dtype is DType.INT32:
            # A bias, as large as one product of int8.
            drawn[:] = self._random.integers(-(128**2), 128**2, drawn.size, np.int32)
        else:
            drawn[:] = 2 * self._random.random(drawn.size, np.float32) - 1
        for start in range(_PERIOD, count, _PERIOD):
            values[start : start + _PERIOD] = drawn[: count - start]
        return values

    def scales(self, count: int, dtype: DType) -> NDArray[Any]:
        # About 1 / 128 for each factor, which gives the output the range of other dtypes'.
        divisor = 128 if self._kind.op.has_token_scales else 128 * 128
        return ((0.5 + self._random.random(count)) / divisor).astype(numpy_type(dtype))

    def uncancelled(self, group: int, k: int) -> slice:
        return slice(None)
