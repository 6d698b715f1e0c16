"""As much of torch as it takes to time a product, which lasts 11 us. It logs each kind of call."""

import functools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

__version__ = "0.0+standin"
float16, bfloat16, float32 = "float16", "bfloat16", "float32"
_L2_BYTES = 1024
_card = SimpleNamespace(now_ms=0.0, is_cold=False, pending=[])


@dataclass(frozen=True)
class Tensor:
    sizes: list[int]
    dtype: str
    order: str = "r"

    def uniform_(self, low, high):
        return self

    def transpose(self, first, second):
        *batch, rows, columns = self.sizes
        assert (first, second) == (-2, -1)
        return replace(self, sizes=[*batch, columns, rows], order="c")

    def sum(self):
        _card.now_ms += 1
        _card.is_cold = 4 * self.sizes[0] >= 2 * _L2_BYTES


def empty(sizes, *, dtype, device):
    assert device == "cuda"
    return Tensor(sizes, dtype)


def _multiply(name, dimensions, a, b, *, out):
    assert len(a.sizes) == len(b.sizes) == dimensions
    assert a.sizes[-1] == b.sizes[-2]
    assert out.sizes == [*a.sizes[:-1], b.sizes[-1]]
    operands = f"{a.dtype} {a.sizes}{a.order} {b.sizes}{b.order}"
    _log(f"{name} {operands} {'cold' if _card.is_cold else 'warm'}")
    _card.now_ms += 0.011
    _card.is_cold = False


@functools.cache
def _log(call):
    with Path(os.environ["STANDIN_TORCH_LOG"]).open("a") as log:
        print(os.environ["CUDA_VISIBLE_DEVICES"], call, file=log)


class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing

    def record(self):
        _card.pending.append((self, _card.now_ms))

    def elapsed_time(self, end):
        """Return milliseconds. Both events must have been waited for."""
        return end.at_ms - self.at_ms


def _synchronize():
    while _card.pending:
        event, at_ms = _card.pending.pop()
        event.at_ms = at_ms


def _sleep(cycles):
    _card.now_ms += cycles / 2e6


zeros = empty
mm, bmm = functools.partial(_multiply, "mm", 2), functools.partial(_multiply, "bmm", 3)
cuda = SimpleNamespace(
    is_available=lambda: "STANDIN_TORCH_CPU" not in os.environ,
    get_device_properties=lambda index: SimpleNamespace(L2_cache_size=_L2_BYTES),
    Event=Event,
    synchronize=_synchronize,
    _sleep=_sleep,
)
