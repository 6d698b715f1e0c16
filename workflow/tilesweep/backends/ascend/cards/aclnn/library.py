"""CANN's operators in a worker: finding one by its name, and planning a call of it.

Like torch_npu it looks them up at run time, so what a CANN lacks costs only that operator.
"""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_float, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.backends.ascend.cards.aclnn.arguments import (
    AclType,
    Argument,
    IntArray,
    OperatorCall,
    Scalar,
    TensorList,
    View,
)

SHARED_LIBRARIES = ("ascendcl", "nnopbase", "opapi_math")
"""The operators' libraries call these, and leave loading them to their users."""
OPERATOR_LIBRARIES = ("opapi_nn", "opapi_transformer", "opapi")
"""CANN 8.5 split up the last."""

_LONGEST_MESSAGE = 300


class OperatorError(Exception):
    """An operator is missing, or has returned an error."""


@dataclass(frozen=True)
class Plan:
    """What an operator's first phase makes of a call."""

    executor: int | None
    workspace_bytes: int
    repeatable: bool
    """If not, the executor is freed by its one launch."""


class OperatorLibraries:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._faults: list[str] = []
        self._opened = functools.cache(self._open)

    def _open(self, name: str) -> ctypes.CDLL | None:
        """Load a library lazily, which ctypes can't: one may refer to others that we never call."""
        path, process = self._folder / f"lib{name}.so", ctypes.CDLL(None)
        if not path.exists():
            return None
        process.dlopen.restype, process.dlerror.restype = c_void_p, c_char_p
        scope = os.RTLD_GLOBAL if name in SHARED_LIBRARIES else os.RTLD_LOCAL
        if handle := process.dlopen(bytes(path), os.RTLD_LAZY | scope):
            return ctypes.CDLL(str(path), handle=handle)
        self._faults.append((process.dlerror() or b"").decode(errors="replace"))
        return None

    def function(self, name: str, returns: Any = ctypes.c_int32) -> Any:
        """Return a function from the first library that has it, or raise OperatorError."""
        for library in map(self._opened, (*SHARED_LIBRARIES, *OPERATOR_LIBRARIES)):
            if function := getattr(library, name, None):
                function.restype = returns
                return function
        faults = "".join(f" ({each})" for each in self._faults)
        raise OperatorError(
            f"this CANN has no {name}{faults}; install its operators for this chip, or a newer CANN"
        )

    def error(self, operator: str, status: int) -> OperatorError:
        message = (self.function("aclGetRecentErrMsg", c_char_p)() or b"").decode(errors="replace")
        brief = " ".join(message.split())[:_LONGEST_MESSAGE]
        return OperatorError(f"{operator} returned {status}{': ' if brief else ''}{brief}")

    @contextlib.contextmanager
    def plan(self, call: OperatorCall, address_of: Callable[[View], int | None]) -> Iterator[Plan]:
        """Run a call's first phase, on tensors of its own, since operators change their shapes."""
        first_phase = self.function(f"{call.name}GetWorkspaceSize")
        with contextlib.ExitStack() as stack:
            arguments = [self._argument(each, address_of, stack) for each in call.arguments]
            size, executor = c_uint64(), c_void_p()
            if status := first_phase(*arguments, byref(size), byref(executor)):
                raise self.error(call.name, status)
            if repeatable := self.function("aclSetAclOpExecutorRepeatable")(executor) == 0:
                stack.callback(self.function("aclDestroyAclOpExecutor"), executor)
            yield Plan(executor.value, size.value, repeatable)

    def _argument(
        self,
        argument: Argument,
        address_of: Callable[[View], int | None],
        stack: contextlib.ExitStack,
    ) -> Any:
        """Return an argument as C takes it. `stack` destroys what was created for it."""
        if isinstance(argument, View):
            kind, handle = "Tensor", self._tensor(argument, address_of(argument))
        elif isinstance(argument, TensorList):
            # A list destroys its tensors.
            only = self._tensor(argument.only, address_of(argument.only))
            kind, handle = "TensorList", self._create("TensorList", byref(only), c_uint64(1))
        elif isinstance(argument, IntArray):
            kind, handle = "IntArray", self._create("IntArray", *_counted(argument.values))
        elif isinstance(argument, Scalar):
            value = byref(c_float(argument.value))
            kind, handle = "Scalar", self._create("Scalar", value, AclType.FLOAT)
        else:
            return argument
        stack.callback(self.function(f"aclDestroy{kind}"), handle)
        return handle

    def _tensor(self, view: View, address: int | None) -> c_void_p:
        strides, _ = _counted(view.strides)
        return self._create(
            "Tensor",
            *(*_counted(view.sizes), view.dtype, strides, c_int64(0), view.format),
            *(*_counted(view.storage), c_void_p(address)),
        )

    def _create(self, kind: str, *arguments: Any) -> c_void_p:
        if handle := self.function(f"aclCreate{kind}", c_void_p)(*arguments):
            return c_void_p(handle)
        raise OperatorError(f"aclCreate{kind} failed")


def _counted(values: tuple[int, ...]) -> tuple[Any, c_uint64]:
    return (c_int64 * len(values))(*values), c_uint64(len(values))
