"""As much of torch and torch_npu as an export's example uses, over the test install of CANN.

As in torch_npu, operators wait in a queue, which reading `npu_stream` empties.
"""

import contextlib
import ctypes
from types import SimpleNamespace

import ml_dtypes
import numpy as np

float16, bfloat16, float32, uint8 = map(np.dtype, ("f2", ml_dtypes.bfloat16, "f4", "u1"))
CARD = SimpleNamespace(type="npu", index=0)
queue, fallbacks = [], []

acl, stream = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p()
assert not acl.aclInit(None)
assert not acl.aclrtSetDevice(0)
assert not acl.aclrtCreateStream(ctypes.byref(stream))


class Tensor:
    device, requires_grad, format = CARD, False, 2

    def __init__(self, array):
        self.array, self.shape, self.ndim, self.dtype = array, array.shape, array.ndim, array.dtype

    def __getitem__(self, index):
        return Tensor(self.array[index])

    def data_ptr(self):
        return self.array.ctypes.data if self.array.size else 0

    def is_contiguous(self):
        return self.array.flags.c_contiguous

    def transpose(self, first, second):
        return Tensor(self.array.swapaxes(first, second))

    def floats(self):
        return self.array.astype("f4")


class Stream:
    @property
    def npu_stream(self):
        while queue:
            queue.pop(0)()
        return stream.value


def empty(size, dtype, device):
    count, address = int(np.prod(size)) * dtype.itemsize, ctypes.c_void_p()
    assert not acl.aclrtMalloc(ctypes.byref(address), ctypes.c_size_t(max(count, 1)), 0)
    memory = np.frombuffer((ctypes.c_uint8 * count).from_address(address.value), "u1")
    memory[:] = 0xFF
    return Tensor(memory.view(dtype).reshape(size))


def _operator(size, dtype, compute):
    out = empty(size, dtype, CARD)
    queue.append(lambda: np.copyto(out.array, compute().astype(dtype)))
    return out


def randn(size, dtype, device):
    return _operator(size, dtype, lambda: np.random.default_rng(size).normal(size=size))


def matmul(a, b):
    fallbacks.append((a, b))
    return _operator((*a.shape[:-1], b.shape[-1]), a.dtype, lambda: a.floats() @ b.floats())


def is_grad_enabled():
    return True


def _assert_close(ours, theirs, **tolerances):
    assert not acl.aclrtSynchronizeStreamWithTimeout(ctypes.c_void_p(Stream().npu_stream), -1)
    np.testing.assert_allclose(ours.floats(), theirs.floats(), equal_nan=False, **tolerances)


npu = SimpleNamespace(current_stream=Stream, device=contextlib.nullcontext)
testing = SimpleNamespace(assert_close=_assert_close)
