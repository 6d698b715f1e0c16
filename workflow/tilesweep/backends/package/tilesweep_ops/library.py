"""The C interface of tilesweep_gemm.h, through ctypes."""

import ctypes
from ctypes import c_char_p, c_int, c_int32, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from typing import NamedTuple

from .export import FOLDER, NUMBERS

_OK, _DECLINED = 0, 1


class Problem(NamedTuple):
    """One product, with the names that tilesweep's tables use."""

    op: str
    dtype: str
    out_dtype: str
    layout: str
    m: int
    n: int
    k: int
    groups: int


@dataclass(frozen=True)
class Plan:
    """A kernel, ready for one problem on one device."""

    problem: Problem
    handle: int
    kernel: str
    workspace_bytes: int


class _CProblem(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("op", "dtype", "out_dtype", "layout")),
        *((name, c_int64) for name in ("batch", "m", "n", "k", "groups")),
        ("group_sizes", c_void_p),
    )


LIBRARY = ctypes.CDLL(str(FOLDER / "libtilesweep_gemm.so"))
LIBRARY.tilesweep_plan_create.argtypes = c_void_p, c_int, c_int32, c_void_p
LIBRARY.tilesweep_plan_kernel.restype = c_char_p
LIBRARY.tilesweep_plan_workspace_bytes.restype = c_uint64
LIBRARY.tilesweep_launch.argtypes = c_void_p, c_void_p, c_void_p, c_void_p
LIBRARY.tilesweep_last_message.restype = c_char_p


def create_plan(problem: Problem, device: int, nearest: bool) -> Plan | str:
    """Return a plan for this thread's current device, or why dispatch declines."""
    dtypes = NUMBERS["dtypes"][problem.dtype], NUMBERS["dtypes"][problem.out_dtype]
    kind = NUMBERS["ops"][problem.op], *dtypes, NUMBERS["layouts"][problem.layout]
    given = _CProblem(*kind, 1, problem.m, problem.n, problem.k, problem.groups)
    plan = c_void_p()
    status = LIBRARY.tilesweep_plan_create(ctypes.byref(given), nearest, device, ctypes.byref(plan))
    if status == _DECLINED:
        return _last_message()
    _check(status)
    assert plan.value
    kernel = LIBRARY.tilesweep_plan_kernel(plan).decode()
    return Plan(problem, plan.value, kernel, LIBRARY.tilesweep_plan_workspace_bytes(plan))


def launch(plan: Plan, addresses: list[int], workspace: int | None, stream: int | None) -> None:
    _check(LIBRARY.tilesweep_launch(plan.handle, pointers(addresses), workspace, stream))


def pointers(addresses: list[int]) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(addresses))(*addresses)


def _check(status: int) -> None:
    if status != _OK:
        raise RuntimeError(f"tilesweep_ops: {_last_message()}")


def _last_message() -> str:
    return str(LIBRARY.tilesweep_last_message().decode(errors="replace"))
