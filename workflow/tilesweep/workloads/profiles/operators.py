"""Works out the product that one of CANN's matmul operators computes, from its tensors."""

import re
from collections.abc import Sequence

from tilesweep.core.problem import MAX_DIMENSION, MAX_GROUPS, DType, Layout, Op, Shape
from tilesweep.workloads.files.cells import Skip, common_dtype, dtype_of, quoted
from tilesweep.workloads.profiles.tensors import Matrices, Tensor, products
from tilesweep.workloads.tally import GemmCall, Tally

_PLAIN = re.compile(r"(batch)?matmul(v[23])?")
_QUANTISED, _GROUPED = "quantbatchmatmulv3", "groupedmatmul"


def calls_of(
    operator: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], tally: Tally
) -> list[GemmCall]:
    """Return the products that an operator's call may be.

    There are several only where the layout is unknown, and `layout` lists several that fit.
    """
    name = operator.lower()
    if not _PLAIN.fullmatch(name) and name not in (_QUANTISED, _GROUPED):
        raise Skip(f"tilesweep has no op like {quoted(operator)}")
    if len(inputs) < 2 or len(outputs) != 1:
        raise Skip(f"{operator} doesn't list two operands and one output")
    try:
        dtype = common_dtype([inputs[0].dtype, inputs[1].dtype])
        out_dtype = dtype_of(outputs[0].dtype)
    except ValueError:
        raise Skip(f"{operator} has a dtype that tilesweep doesn't know") from None
    a, b, out = inputs[0].matrices(), inputs[1].matrices(), outputs[0].matrices()
    op, groups, scales = Op.GEMM, None, None
    if name == _QUANTISED:
        if dtype is not DType.INT8 or out_dtype not in Op.QUANT.outputs(dtype):
            raise Skip(f"tilesweep has no quantised product from {dtype} to {out_dtype}")
        op = Op.QUANT
        scales = "fp32" if any(each.dtype.lower() == "float" for each in inputs[2:3]) else None
        tally.note(f"{operator} is taken as scaled by channel and by token, with no bias.")
    elif name == _GROUPED:
        op, groups = _grouping(a, b, out, dtype)
        a, b, out = (Matrices((), each.rows, each.columns, each.is_nz) for each in (a, b, out))
    elif any(tensor.shape for tensor in inputs[2:]):
        tally.note("A bias is left out of its problem.")
    fitting = products(a, b, out)
    return [
        GemmCall(
            _shape(sizes, layout, (a, b, out), tally),
            op,
            dtype,
            out_dtype,
            layout,
            groups,
            scales=scales,
        )
        for layout, sizes in _choose(fitting, op, a, b, tally).items()
    ]


def _grouping(a: Matrices, b: Matrices, out: Matrices, dtype: DType) -> tuple[Op, int]:
    if dtype is DType.INT8:
        raise Skip("no quantised GroupedMatmul is read from a profile: list it as grouped_quant")
    ranks = len(a.batch), len(b.batch), len(out.batch)
    if ranks not in ((0, 1, 0), (0, 0, 1)):
        raise Skip("GroupedMatmul has a list of tensors, and not one for all groups")
    op, groups = (Op.GROUPED_M, b.count) if b.batch else (Op.GROUPED_K, out.count)
    if groups > MAX_GROUPS:
        raise Skip(f"GroupedMatmul has over {MAX_GROUPS} groups")
    if op is Op.GROUPED_K and groups > b.rows[-1]:
        raise Skip("GroupedMatmul has more groups than its K")
    return op, groups


def _choose(
    fitting: dict[Layout, tuple[range, range, range]],
    op: Op,
    a: Matrices,
    b: Matrices,
    tally: Tally,
) -> dict[Layout, tuple[range, range, range]]:
    if op is Op.GROUPED_K:
        # CANN has no other, and may list the shape of A's transposed view.
        return {Layout.CR: fitting.get(Layout.CR) or next(iter(fitting.values()))}
    if op is Op.GROUPED_M:
        fitting = {layout: sizes for layout, sizes in fitting.items() if layout.a_row_major}
        if not fitting:
            raise Skip("the operands' shapes don't give the output's")
    if b.is_nz and not a.is_nz and (sizes := fitting.get(Layout.RR) or fitting.get(Layout.RC)):
        if Layout.RR not in fitting:
            tally.note("Weights in the NZ format are taken as rz, though they are transposed.")
        return {Layout.RZ: sizes}
    if a.is_nz or b.is_nz:
        tally.note("tilesweep has NZ for B alone, so other FRACTAL_NZ products are taken as ND.")
    if len(fitting) == 1:
        return fitting
    if asked := {each: fitting[each] for each in tally.settings.layout or () if each in fitting}:
        return asked
    # A lone B is likely to be a Linear's weight.
    first = (Layout.RR, Layout.RC) if b.batch else (Layout.RC, Layout.RR)
    layout = next(each for each in (*first, Layout.CR, Layout.CC) if each in fitting)
    others = " or ".join(each for each in fitting if each is not layout)
    tally.note(
        f"A square operand hides its transpose, so {layout} is assumed. layout= can pick {others}."
    )
    return {layout: fitting[layout]}


def _shape(
    sizes: tuple[range, range, range],
    layout: Layout,
    operands: tuple[Matrices, Matrices, Matrices],
    tally: Tally,
) -> Shape:
    a, b, out = operands
    if any(len(size) > 1 for size in sizes):
        tally.note("FRACTAL_NZ pads to whole blocks, which hides true sizes. The padded are used.")
    m, n, k = (size[-1] for size in sizes)
    is_stacked = layout.a_row_major and not a.is_nz and a.count == out.count
    if out.count > b.count == 1 and is_stacked and out.count * m <= MAX_DIMENSION:
        tally.note("A batch that shares one B is taken as one product, with the batch in M.")
        return Shape(1, out.count * m, n, k)
    if out.count > min(a.count, b.count):
        tally.note("An operand that is broadcast over a batch is taken as one for each product.")
    return Shape(out.count, m, n, k)
