"""Inputs whose sums are exact, so that one wrong product shows at any K.

With random inputs the tolerance must grow with K, until it hides a lost product. Here every value
is a small whole number of units, and never zero. The places along K are paired at random: A has
the same value at both places, and B has opposite ones. So all products cancel, but for three or
four small ones that have no partner.

- Partial sums wander to about 2^16 units, in any order of summing. fp32 holds those exactly, up to
  2^24. A 16-bit float doesn't, so partial sums that pass through one show.
- The result is under 100 units, which bf16 holds exactly. A lost product is at least 1.
- The right answer takes four products an element, however long K is.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, Kind, Op
from tilesweep.measure.worker import sparsity
from tilesweep.measure.worker.values import Factor, numpy_type

UNIT = 2.0**-8
"""Of a product of floats. It keeps partial sums well inside fp16's range."""

_USUAL_SUM = 2**16
_LARGEST = 127


@dataclass(frozen=True)
class _Pairing:
    """Of the steps along K. A step is one place, or four where A is sparse."""

    pair: NDArray[Any]
    """For each step, the number that it shares with its partner."""
    is_second: NDArray[np.uint8]
    alone: NDArray[np.intp]
    """The steps that have no partner."""

    @classmethod
    def draw(cls, steps: int, random: np.random.Generator) -> "_Pairing":
        order = np.arange(steps, dtype=np.uint32)
        random.shuffle(order)
        paired = max(0, steps - 4 + steps % 2)
        return cls(order >> 1, (order & 1).astype(np.uint8), np.flatnonzero(order >= paired))


class ExactValues:
    exact = True

    def __init__(self, kind: Kind, seed: int) -> None:
        self._kind, self._random = kind, np.random.default_rng([seed, 1])
        self._step = 4 if kind.op is Op.SPARSE else 1
        self._pairing = functools.cache(lambda _, steps: _Pairing.draw(steps, self._random))

    def factor(self, factor: Factor) -> NDArray[Any]:
        """Draw codes, where 0, 1, 2, 3... stand for 1, -1, 2, -2..., and look their values up."""
        size, axis = factor.size, factor.k_axis
        # A sparse A has only two places of each step.
        width = self._step if factor.is_b else math.ceil(self._step / 2)
        before, steps = math.prod(size[:axis]), size[axis] // width
        after = width * math.prod(size[axis + 1 :])
        pairing, largest = self._pairing(factor.group, steps), _largest_value(steps * self._step)

        drawn = self._random.integers(0, 2 * largest, (before, -(-steps // 2), after), np.uint8)
        codes = np.ascontiguousarray(drawn[:, pairing.pair])
        if factor.is_b:
            codes ^= pairing.is_second[:, None]
        # The lone products are odd, or all but one, so that their sum is odd and can't be 0.
        odd = self._random.choice(
            np.array([0, 1, 4, 5], np.uint8), (before, len(pairing.alone), after)
        )
        codes[:, pairing.alone] = odd
        if factor.is_b and len(pairing.alone) in (2, 4):
            codes[:, pairing.alone[0]] = 2 + odd[:, 0] % 2

        whole = np.outer(np.arange(1, _LARGEST + 1), [1, -1]).ravel()
        dtype = self._kind.dtype
        table = (whole if dtype is DType.INT8 else whole * math.sqrt(UNIT)).astype(
            numpy_type(dtype)
        )
        values: NDArray[Any] = table[codes].reshape(size)
        return values

    def pattern(self, count: int, m: int, k: int) -> sparsity.Pattern:
        drawn = sparsity.draw_pattern(self._random, count, m, k)
        return np.ascontiguousarray(drawn[..., self._pairing(0, k // 4).pair])

    def addend(self, count: int, dtype: DType) -> NDArray[Any]:
        even = np.array([-8, -6, -4, -2, 2, 4, 6, 8]) * (1 if dtype is DType.INT32 else UNIT)
        return self._random.choice(even.astype(numpy_type(dtype)), count)

    def scales(self, count: int, dtype: DType) -> NDArray[Any]:
        """Two of them times a result of 1 are still a normal fp16."""
        return ((0.5 + self._random.random(count)) / 16).astype(numpy_type(dtype))

    def uncancelled(self, group: int, k: int) -> NDArray[np.intp]:
        alone = self._pairing(group, k // self._step).alone
        return np.add.outer(alone * self._step, np.arange(self._step)).ravel()


def _largest_value(k: int) -> int:
    """Return the L for which half of K sums to about `_USUAL_SUM`: sqrt(K) / 2 times L^2 / 3."""
    return min(_LARGEST, round(math.sqrt(6 * _USUAL_SUM / math.sqrt(max(k, 1)))))
