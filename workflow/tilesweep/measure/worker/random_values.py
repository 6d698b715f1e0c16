"""Seeded random inputs, on which kernels are first checked and then timed."""

import math

import numpy as np

from tilesweep.core.tensor import Array, Tensor

# A larger operand repeats its values, which is ten times as fast as drawing them. The period is a
# prime, so no mistake in a stride or in an address's high bits lands on the same value.
_PERIOD = 16_777_259
# A wider integer is a bias, as large as one product of int8.
_LARGEST_INTEGER = 128**2


class RandomValues:
    """Floats from -1 to 1, and any int8."""

    def __init__(self, seed: int | list[int]) -> None:
        self._random = np.random.default_rng(seed)

    def draw(self, tensor: Tensor, shape: tuple[int, ...], group: int) -> Array:
        """Return a tensor's values. `shape` is that of one group of K, as it lies in memory."""
        dtype, count = tensor.dtype, math.prod(shape)
        if tensor.draw:
            return np.asarray(tensor.draw(self._random, shape)).astype(dtype.numpy)
        values = np.empty(count, dtype.numpy)
        drawn = values[:_PERIOD]
        if dtype.is_integer:
            limit = min(2 ** (dtype.bits - 1), _LARGEST_INTEGER)
            drawn[:] = self._random.integers(
                -limit, limit, drawn.size, np.dtype(f"i{values.itemsize}")
            )
        else:
            drawn[:] = 2 * self._random.random(drawn.size, np.float32) - 1
        for start in range(_PERIOD, count, _PERIOD):
            values[start : start + _PERIOD] = drawn[: count - start]
        return values.reshape(shape)

    def uncancelled(self, group: int, length: int) -> slice | Array:
        """Return the places, along a `k` axis of this length, whose products make the result."""
        return slice(None)
