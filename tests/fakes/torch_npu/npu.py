"""`torch.npu`: one card, its task queue and its allocator.

The allocator is at its worst: a freed block goes to the very next tensor of its size, even while
tasks that use it are queued.
"""

import collections
import contextlib
import ctypes
import math
import sys
import types
import weakref
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

ND, NZ = 2, 29
CPU_KERNELS = torch.DispatchKeySet(torch.DispatchKey.CPU)

acl = ctypes.CDLL("libascendcl.so")
_queue = ctypes.CDLL(str(Path(__file__).with_name("lib") / "libtorch_npu.so"))
_queue.standin_take_failure.restype = c_char_p
queued = _queue.standin_queued
_callbacks, _errors = [], []
_free_blocks = collections.defaultdict(list)
name = "Ascend910B3"
# Off by default on A2 and A3, as in npu_sys_ctrl.cpp.
config = types.SimpleNamespace(allow_internal_format=False)


def is_available():
    return True


def current_device():
    return 0


def device(_):
    return contextlib.nullcontext()


def set_device(_):
    assert not acl.aclrtSetDevice(0)


def get_device_name(_):
    return name


def manual_seed_all(seed):
    """It draws no numbers."""


def _is_in_bad_fork():
    return False


def get_amp_supported_dtype():
    return [torch.float16, torch.bfloat16]


def synchronize():
    _queue.standin_run_tasks()
    _callbacks.clear()
    if failure := _queue.standin_take_failure():
        raise _errors.pop() if _errors else RuntimeError(failure.decode())


@contextlib.contextmanager
def capture():
    """Capture the launches of a block on a new stream. Yield a function that replays them."""
    stream, graph = c_void_p(), c_void_p()

    def replay():
        synchronize()
        assert not acl.aclmdlRIExecuteAsync(graph, stream)
        assert not acl.aclrtSynchronizeStream(stream)

    synchronize()
    assert not acl.aclrtCreateStream(byref(stream))
    _queue.standin_set_stream(stream)
    assert not acl.aclmdlRICaptureBegin(stream, 0)
    yield replay
    synchronize()
    assert not acl.aclmdlRICaptureEnd(stream, byref(graph))
    _queue.standin_set_stream(None)


def enqueue(work):
    """Queue one of the framework's own operators, which runs on the host."""

    def task():
        try:
            assert not acl.aclrtSynchronizeDevice(), "a kernel failed"
            work()
        except Exception as error:
            _errors.append(error)
            return 1
        return 0

    _callbacks.append(ctypes.CFUNCTYPE(ctypes.c_int)(task))
    _queue.standin_enqueue(_callbacks[-1])


def allocate(size, stride, dtype, elements=None):
    """Return a tensor on the card. `elements` is its storage's size, if the strides don't say."""
    if elements is None:
        last = sum((n - 1) * step for n, step in zip(size, stride, strict=True))
        elements = last + 1 if math.prod(size) else 0
    count, address = elements * dtype.itemsize, c_void_p()
    if _free_blocks[count]:
        address = _free_blocks[count].pop()
    elif count:
        # torch_npu's allocator may allocate in a capture, and so relaxes the thread's mode.
        mode = ctypes.c_int(2)
        assert not acl.aclmdlRICaptureThreadExchangeMode(byref(mode))
        assert not acl.aclrtMalloc(byref(address), c_size_t(count), 0)
        assert not acl.aclmdlRICaptureThreadExchangeMode(byref(mode))
        ctypes.memset(address, 0xFF, count)
    storage = torch._C._construct_storage_from_data_pointer(address.value or 0, CARD, count)
    storage.base_shape = tuple(size)
    weakref.finalize(storage, _free_blocks[count].append, address)
    tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    on_storage = torch.ops.aten.set_.source_Storage_storage_offset
    return on_storage.redispatch(CPU_KERNELS, tensor, storage, 0, size, stride)


def format_of(tensor):
    return getattr(tensor.untyped_storage(), "format", ND)


def on_host(tensor):
    """Return a function that gives a tensor's values. It keeps no memory of the card alive."""
    if not isinstance(tensor, torch.Tensor) or tensor.device != CARD:
        return lambda: tensor
    storage = tensor.untyped_storage()
    view = tensor.shape, tensor.stride(), tensor.storage_offset()
    alias = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), torch.device("cpu"), storage.nbytes()
    )
    memory = torch.empty(0, dtype=tensor.dtype).set_(alias)
    places = getattr(storage, "places", None)
    return lambda: (memory if places is None else memory[places]).as_strided(*view)


_setup_privateuseone_for_python_backend("npu", sys.modules[__name__])
CARD = torch.device("npu", 0)
assert not acl.aclInit(None)
set_device(0)
