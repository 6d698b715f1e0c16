"""Each operator in plain PyTorch. Only `linear` is fast. The grouped ones wait for the device."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from .checks import INT4_IN_A_WORD


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.nn.functional.linear(x, weight, bias).contiguous()


def quant(
    x: Tensor,
    weight: Tensor,
    channel_scales: Tensor,
    token_scales: Tensor,
    bias: Tensor | None,
    out_dtype: torch.dtype,
) -> Tensor:
    out = _integer_product(x, weight) * channel_scales * token_scales[:, None]
    return (out if bias is None else out + bias).to(out_dtype)


def w8a16(
    x: Tensor, weight: Tensor, channel_scales: Tensor, channel_offsets: Tensor, bias: Tensor | None
) -> Tensor:
    out = x.float() @ ((weight.float() + channel_offsets) * channel_scales)
    return (out if bias is None else out + bias).to(x.dtype)


def w4a8(
    x: Tensor,
    weight: Tensor,
    channel_scales: Tensor,
    token_scales: Tensor,
    y_offset: Tensor,
    out_dtype: torch.dtype,
) -> Tensor:
    """`y_offset` only undoes a step of some kernels, so it plays no part."""
    shifts = 4 * torch.arange(INT4_IN_A_WORD, device=x.device)
    codes = ((weight[..., None] >> shifts) & 0xF).flatten(-2)
    scales = channel_scales.to(torch.int32).view(torch.float32)
    return quant(x, (codes ^ 8) - 8, scales, token_scales, None, out_dtype)


def grouped_m(x: Tensor, weight: Tensor, group_list: Tensor, group_list_type: int) -> Tensor:
    out = x.new_zeros((x.shape[0], weight.shape[-1]))
    for group, rows in _groups(group_list, group_list_type):
        out[rows] = x[rows] @ weight[group]
    return out


def grouped_quant(
    x: Tensor,
    weight: Tensor,
    channel_scales: Tensor,
    token_scales: Tensor,
    group_list: Tensor,
    bias: Tensor | None,
    out_dtype: torch.dtype,
    group_list_type: int,
) -> Tensor:
    out = x.new_zeros((x.shape[0], weight.shape[-1]), dtype=out_dtype)
    for group, rows in _groups(group_list, group_list_type):
        sums = _integer_product(x[rows], weight[group]) + (0 if bias is None else bias[group])
        out[rows] = sums * channel_scales[group] * token_scales[rows, None]
    return out


def grouped_swiglu(
    x: Tensor, weight: Tensor, channel_scales: Tensor, token_scales: Tensor, ends: Tensor
) -> tuple[Tensor, Tensor]:
    scaled = grouped_quant(x, weight, channel_scales, token_scales, ends, None, torch.float32, 0)
    gate, up = scaled.chunk(2, dim=-1)
    values = torch.nn.functional.silu(gate) * up
    scales = values.abs().amax(dim=-1) / 127
    return (values / torch.where(scales > 0, scales, 1)[:, None]).round().to(torch.int8), scales


def ends_of(group_list: Tensor, group_list_type: int) -> Tensor:
    """Return where each group ends, in int64, from a list of ends (type 0) or of counts (1)."""
    return group_list.cumsum(0) if group_list_type == 1 else group_list.long()


def _groups(group_list: Tensor, group_list_type: int) -> Iterator[tuple[int, slice]]:
    ends = ends_of(group_list, group_list_type).tolist()
    return enumerate(itertools.starmap(slice, itertools.pairwise([0, *ends])))


def _integer_product(a: Tensor, b: Tensor) -> Tensor:
    """Return the exact sums, rounded once to fp32. Not every device multiplies integer matrices."""
    return (a.double() @ b.double()).float()
