"""The stand-in's operators. Each is queued, and those of CANN refuse what CANN's documents do.

The signatures are those of op-plugin's op_plugin_functions.yaml, less what tilesweep_ops never
passes. The arithmetic is in float64.
"""

import itertools
import math
import warnings

import torch

from . import npu
from .npu import NZ, format_of, on_host

aten = torch.ops.aten
_ours, _aten = torch.library.Library("npu", "DEF"), torch.library.Library("aten", "IMPL")
_rest = torch.library.Library("_", "IMPL")
called = []


def empty(size, dtype=None, **_):
    return npu.allocate(size, torch.empty(size, device="meta").stride(), dtype or torch.float32)


def _empty_strided(size, stride, dtype=None, **_):
    return npu.allocate(size, stride, dtype or torch.float32)


def _copy(source, to, non_blocking=False):
    read, write = on_host(source.clone() if source.is_cpu else source), on_host(to)
    npu.enqueue(lambda: write().copy_(read()))
    if to.is_cpu:
        npu.synchronize()
    return to


def _other(operator, *arguments, **keywords):
    """Queue any operator that writes to `out`, or to its first argument."""
    if "out" not in keywords and not operator._schema.is_mutable:
        raise NotImplementedError(f"the stand-in has no {operator}")
    given, named = list(map(on_host, arguments)), {k: on_host(v) for k, v in keywords.items()}
    npu.enqueue(lambda: operator(*(x() for x in given), **{k: x() for k, x in named.items()}))
    return keywords.get("out", arguments[0])


_aten.impl("empty.memory_format", empty, "PrivateUse1")
_aten.impl("empty_strided", _empty_strided, "PrivateUse1")
_aten.impl("_copy_from", _copy, "PrivateUse1")
for _view in (aten.as_strided.default, aten.view.default, aten._reshape_alias.default):
    _aten.impl(_view, lambda *x, view=_view: view.redispatch(npu.CPU_KERNELS, *x), "PrivateUse1")
_aten.impl("relu", lambda x: x.clamp_min(0), "PrivateUse1")
_rest.fallback(_other, "PrivateUse1")
_rest.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")


def _define(schema):
    return lambda function: _ours.impl(_ours.define(schema), function, "PrivateUse1")


def _computed(name, outputs, compute, *inputs):
    """Queue `compute`, which gets the inputs in float64, and fill the outputs with its results."""
    called.append(name)
    read, write = list(map(on_host, inputs)), list(map(on_host, outputs))

    def work():
        results = compute(*(x() if x() is None else x().double() for x in read))
        for output, result in zip(write, results, strict=True):
            output()[: len(result)] = result

    npu.enqueue(work)
    return outputs


def _by_group(x, weight, ends):
    """Return each row's product with its group's weight, and that group."""
    sizes = [int(end - start) for start, end in itertools.pairwise([0, *ends])]
    groups = torch.repeat_interleave(torch.tensor(sizes))
    return (x[: len(groups), None] @ weight[groups])[:, 0], groups


@_define("get_npu_format(Tensor self) -> int")
def _(tensor):
    return format_of(tensor)


@_define("get_storage_size(Tensor self) -> int")
def _(tensor):
    return tensor.untyped_storage().nbytes() // tensor.element_size()


@_define("npu_format_cast(Tensor self, int acl_format) -> Tensor")
def _(view, acl_format):
    """Cast the storage's own shape and apply the view again, as FormatCastKernelNpu.cpp does."""
    assert acl_format == NZ
    if format_of(view) == NZ:
        return view
    shape = view.untyped_storage().base_shape
    base = view.as_strided((math.prod(shape),), (1,), 0).view(shape)
    if npu.config.allow_internal_format:
        out = _packed(torch.atleast_2d(base))
    else:
        warnings.warn("Cannot create tensor with internal format", stacklevel=2)
        out = base.clone()
    return out.as_strided(view.shape, view.stride(), view.storage_offset())


def _packed(tensor):
    *batch, rows, columns = tensor.shape
    width, height = 32 // min(tensor.element_size(), 2), -(-rows // 16) * 16
    one = -(-columns // width) * width * height
    matrix, row, column = torch.meshgrid(
        *map(torch.arange, (math.prod(batch), rows, columns)), indexing="ij"
    )
    places = (matrix * one + (column // width * height + row) * width + column % width).flatten()
    out = npu.allocate(tensor.shape, tensor.stride(), tensor.dtype, math.prod(batch) * one)
    read, write = on_host(tensor), on_host(out.as_strided((math.prod(batch) * one,), (1,)))
    npu.enqueue(lambda: write().zero_().index_put_((places,), read().flatten()))
    out.untyped_storage().format, out.untyped_storage().places = NZ, places
    return out


@_define(
    "npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None,"
    " Tensor? pertoken_scale=None, Tensor? bias=None, ScalarType? output_dtype=None) -> Tensor"
)
def _(x, weight, scale, *, offset=None, pertoken_scale=None, bias=None, output_dtype=None):
    assert min(*x.shape, *weight.shape) > 0
    assert (pertoken_scale.dtype, pertoken_scale.shape) == (torch.float32, x.shape[:1])
    if weight.dtype == torch.int32:
        assert (scale.dtype, offset.dtype, bias) == (torch.int64, torch.float32, None)
        octets = weight.cpu().view(torch.int8)
        weight = torch.stack([octets << 4 >> 4, octets >> 4], -1).flatten(1)
        scale = scale.cpu().view(torch.float32)[::2]
    else:
        assert offset is None
        assert scale.dtype == torch.float32 or scale.dtype == output_dtype == torch.bfloat16
        assert bias is None or bias.dtype in (output_dtype, torch.float32)

    def compute(x, weight, scale, tokens, bias):
        return [x @ weight * scale * tokens[:, None] + (0 if bias is None else bias)]

    out = empty((len(x), weight.shape[1]), output_dtype)
    return _computed("quant", [out], compute, x, weight, scale, pertoken_scale, bias)[0]


@_define(
    "npu_weight_quant_batchmatmul(Tensor x, Tensor weight, Tensor antiquant_scale,"
    " Tensor? antiquant_offset=None, Tensor? quant_scale=None, Tensor? quant_offset=None,"
    " Tensor? bias=None) -> Tensor"
)
def _(x, weight, scale, offset=None, quant_scale=None, quant_offset=None, bias=None):
    assert (x.ndim, quant_scale, quant_offset) == (2, None, None)
    assert x.dtype == scale.dtype == offset.dtype
    assert bias is None or bias.dtype == (torch.float32 if x.dtype == torch.bfloat16 else x.dtype)

    def compute(x, weight, scale, offset, bias):
        return [x @ ((weight + offset) * scale) + (0 if bias is None else bias)]

    out = empty((len(x), weight.shape[1]), x.dtype)
    return _computed("w8a16", [out], compute, x, weight, scale, offset, bias)[0]


@_define(
    "npu_grouped_matmul(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None, Tensor[]? scale=None,"
    " Tensor[]? per_token_scale=None, Tensor? group_list=None, int? split_item=0,"
    " int? group_type=None, int? group_list_type=0, ScalarType? output_dtype=None) -> Tensor[]"
)
def _(x, weight, *, group_list, split_item, group_type, group_list_type=0, **more):
    assert (split_item, group_type, group_list.dtype) == (2, 0, torch.int64)
    bias, scale, tokens = (more.get(key, [None])[0] for key in ("bias", "scale", "per_token_scale"))
    dtype = more.get("output_dtype", x[0].dtype)
    if scale is not None:
        assert scale.dtype == (dtype if dtype == torch.bfloat16 else torch.float32)

    def compute(x, weight, ends, bias, scale, tokens):
        sums, groups = _by_group(x, weight, ends.cumsum(0) if group_list_type else ends)
        sums += 0 if bias is None else bias[groups]
        return [sums if scale is None else sums * scale[groups] * tokens[: len(sums), None]]

    out = empty((len(x[0]), weight[0].shape[-1]), dtype)
    return _computed("grouped", [out], compute, x[0], weight[0], group_list, bias, scale, tokens)


@_define(
    "npu_grouped_matmul_swiglu_quant(Tensor x, Tensor weight, Tensor group_list,"
    " Tensor weight_scale, Tensor x_scale) -> (Tensor, Tensor, Tensor)"
)
def _(x, weight, group_list, weight_scale, x_scale):
    assert (format_of(weight), weight.is_contiguous()) == (NZ, True)
    assert (weight_scale.dtype, group_list.dtype) == (torch.float32, torch.int64)

    def compute(x, weight, ends, scale, tokens):
        sums, groups = _by_group(x, weight, ends)
        gate, up = (sums * scale[groups] * tokens[: len(sums), None]).chunk(2, -1)
        values = gate * gate.sigmoid() * up
        scales = values.abs().amax(-1) / 127
        return (values / scales[:, None]).round(), scales

    outputs = empty((len(x), weight.shape[-1] // 2), torch.int8), empty((len(x),))
    _computed("swiglu", outputs, compute, x, weight, group_list, weight_scale, x_scale)
    return *outputs, empty(())
