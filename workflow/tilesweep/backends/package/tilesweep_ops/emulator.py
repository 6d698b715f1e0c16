"""Runs the kernels on CPU tensors, through the emulator that is in the library."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p

import torch
from torch import Tensor

from . import library
from .library import LIBRARY as ACL
from .library import Plan, Problem
from .nz import marked_shape, packed_as_nz

TENSORS = "cpu"
# Operands are copied into the emulator's own memory.
ALIGNMENT = 1

_TO_DEVICE, _TO_HOST = 1, 2
# What a kernel leaves unwritten is NaN, since on a card it may be anything.
_UNWRITTEN = 0xFF

ACL.aclrtMalloc.argtypes = c_void_p, c_size_t, c_int
ACL.aclrtFree.argtypes = (c_void_p,)
ACL.aclrtMemset.argtypes = c_void_p, c_size_t, c_int, c_size_t
ACL.aclrtMemcpy.argtypes = c_void_p, c_size_t, c_void_p, c_size_t, c_int
ACL.emuConfineKernels.argtypes = c_void_p, c_size_t, c_bool
ACL.aclGetRecentErrMsg.restype = c_char_p

# A kernel's fault shows at the next wait, which must be that of the thread that launched it.
_one_at_a_time = threading.Lock()


def is_plain(tensor: Tensor) -> bool:
    return marked_shape(tensor) is None


def holds_nz(matrices: Tensor) -> bool:
    return bool(marked_shape(matrices) == matrices.shape)


def create_plan(problem: Problem, device: torch.device, nearest: bool) -> Plan | str:
    with _one_at_a_time:
        _check(ACL.aclrtSetDevice(0))
        return library.create_plan(problem, 0, nearest)


def launch(plan: Plan, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    a, b, *rest = operands
    tensors = [a, _as_stored(b, plan.problem.layout), *rest]
    written = [any(tensor is each for each in outputs) for tensor in tensors]
    with _one_at_a_time, contextlib.ExitStack() as buffers:
        addresses = [buffers.enter_context(_buffer(each.nbytes)) for each in tensors]
        for tensor, address, is_written in zip(tensors, addresses, written, strict=True):
            if not is_written:
                _copy(address, tensor.data_ptr(), tensor.nbytes, _TO_DEVICE)
                _check(ACL.emuConfineKernels(address, tensor.nbytes, False))
        size = plan.workspace_bytes
        workspace = buffers.enter_context(_buffer(size)) if size else None
        library.launch(plan, addresses, workspace, None)
        _check(ACL.aclrtSynchronizeDevice())
        for tensor, address, is_written in zip(tensors, addresses, written, strict=True):
            if is_written:
                _copy(tensor.data_ptr(), address, tensor.nbytes, _TO_HOST)


def _as_stored(b: Tensor, layout: str) -> Tensor:
    matrices = b.mT if layout[1] in "cs" else b
    return packed_as_nz(matrices) if layout[1] in "zs" else matrices


@contextlib.contextmanager
def _buffer(size: int) -> Iterator[int]:
    address = c_void_p()
    _check(ACL.aclrtMalloc(ctypes.byref(address), size, 0))
    assert address.value
    try:
        _check(ACL.aclrtMemset(address, size, _UNWRITTEN, size))
        yield address.value
    finally:
        # After a failed launch too, nothing may be running when its memory goes.
        ACL.aclrtSynchronizeDevice()
        ACL.aclrtFree(address)


def _copy(to: int, source: int, size: int, direction: int) -> None:
    _check(ACL.aclrtMemcpy(to, size, source, size, direction))


def _check(error: int) -> None:
    if error:
        message = ACL.aclGetRecentErrMsg().decode(errors="replace")
        raise RuntimeError(f"tilesweep_ops: the emulator reports: {message}")
