"""As much of torch as an export's example uses, for a GPU whose memory is the host's."""

import contextlib
from types import SimpleNamespace

import numpy as np

float16, bfloat16, float32, uint8, strided = "f2", "bf16", "f4", "u1", "strided"
fallbacks = []


class Tensor(np.ndarray):
    device, layout, requires_grad = SimpleNamespace(type="cuda", index=0), strided, False

    @property
    def dtype(self):
        return np.asarray(self).dtype.str[1:]

    def data_ptr(self):
        return self.ctypes.data if self.size else 0

    def is_contiguous(self):
        return self.flags.c_contiguous

    def transpose(self, first, second):
        return self.swapaxes(first, second)


def empty(size, dtype, device):
    return np.full(size, 99, dtype).view(Tensor)


def randn(size, dtype, device):
    return np.random.default_rng(size).normal(size=size).astype(dtype).view(Tensor)


def matmul(a, b):
    fallbacks.append((a, b))
    return a @ b


def is_grad_enabled():
    return True


def _assert_close(ours, theirs, **tolerances):
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), **tolerances)


cuda = SimpleNamespace(
    current_stream=lambda: SimpleNamespace(cuda_stream=5), device=contextlib.nullcontext
)
testing = SimpleNamespace(assert_close=_assert_close)
