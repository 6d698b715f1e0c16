"""Registers the operators as torch.ops.tilesweep, with fakes, gradients and autocast rules."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import checks, fallbacks, products

_SCALED = "Tensor x, Tensor weight, Tensor channel_scales, Tensor token_scales"
_AUTOCAST_KEYS = ("AutocastCPU", "AutocastCUDA", "AutocastPrivateUse1")

_library = torch.library.Library("tilesweep", "DEF")
OPS = torch.ops.tilesweep


def _register(
    schema: str,
    fake: Callable[..., Any],
    *,
    autocasts: bool = False,
    backward: Callable[..., Any] | None = None,
    setup_context: Callable[..., None] | None = None,
) -> None:
    """Define an operator. torch.library.custom_op would cost each call more time on the host."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(OPS, name).default
    _library.impl(name, getattr(products, name), "CompositeExplicitAutograd")
    torch.library.register_fake(operator, fake, lib=_library)
    backward = backward or functools.partial(_refuse_gradient, name)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_library)
    for key in _AUTOCAST_KEYS:
        _library.impl(name, functools.partial(_under_autocast, operator, key, autocasts), key)


def _under_autocast(operator: Any, key: str, casts: bool, x: Tensor, *rest: Any) -> Any:
    """Cast a float product's inputs as torch does, and keep autocast out of the fallbacks."""
    arguments = [x, *rest]
    if casts:
        dtype = torch.get_autocast_dtype(x.device.type)
        arguments = [each.to(dtype) if _is_eligible(each) else each for each in arguments]
    with torch._C._ExcludeDispatchKeyGuard(torch.DispatchKeySet(getattr(torch.DispatchKey, key))):
        return operator(*arguments)


def _is_eligible(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and value.dtype != torch.float64


def _refuse_gradient(name: str, *_: Any) -> None:
    raise RuntimeError(f"tilesweep_ops.{name} has no gradient. Call it under torch.no_grad().")


def _keep_for_linear(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _linear_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """Return the gradients by torch's own products. Autograd sums a bias's to its shape."""
    x, weight = (each.conj() for each in ctx.saved_tensors)
    # A bias of None is left out of the inputs.
    for_x, for_weight, for_bias = (*ctx.needs_input_grad, False)[:3]
    matrix, columns = (
        (weight, gradient) if weight.ndim == 2 else (weight[None], gradient[..., None])
    )
    of_x = columns @ matrix if for_x else None
    of_weight = None
    if for_weight:
        rows = [torch.atleast_2d(each).flatten(end_dim=-2) for each in (columns, x)]
        of_weight = (rows[0].mT @ rows[1]).reshape(weight.shape)
    return of_x, of_weight, gradient if for_bias else None


def _fake_of(check: Callable[..., checks.Shape]) -> Callable[..., Tensor]:
    """Return a fake whose output has the dtype among its arguments, or else that of x."""

    def fake(x: Tensor, *rest: Any) -> Tensor:
        dtype = next((each for each in rest if isinstance(each, torch.dtype)), x.dtype)
        return x.new_empty(check(x, *rest), dtype=dtype)

    return fake


def _fake_swiglu(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    shape = checks.grouped_swiglu(x, *rest)
    return x.new_empty(shape), x.new_empty(shape[:1], dtype=torch.float32)


_register(
    "linear(Tensor x, Tensor weight, Tensor? bias=None) -> Tensor",
    fallbacks.linear,
    autocasts=True,
    backward=_linear_backward,
    setup_context=_keep_for_linear,
)
_register(f"quant({_SCALED}, Tensor? bias, ScalarType out_dtype) -> Tensor", _fake_of(checks.quant))
_register(
    "w8a16(Tensor x, Tensor weight, Tensor channel_scales, Tensor channel_offsets, Tensor? bias)"
    " -> Tensor",
    _fake_of(checks.w8a16),
)
_register(
    f"w4a8({_SCALED}, Tensor y_offset, ScalarType out_dtype) -> Tensor", _fake_of(checks.w4a8)
)
_register(
    "grouped_m(Tensor x, Tensor weight, Tensor group_list, int group_list_type) -> Tensor",
    _fake_of(checks.grouped_m),
    autocasts=True,
)
_register(
    f"grouped_quant({_SCALED}, Tensor group_list, Tensor? bias, ScalarType out_dtype,"
    " int group_list_type) -> Tensor",
    _fake_of(checks.grouped_quant),
)
_register(
    f"grouped_swiglu({_SCALED}, Tensor group_list, int group_list_type) -> (Tensor, Tensor)",
    _fake_swiglu,
)
