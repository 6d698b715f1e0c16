"""The op mx: its operands in memory, and what the checks of it find."""

import numpy as np
import pytest

from support import problem, reference_of, sample_of
from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import DType
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.worker.operands import make_operands

DTYPES = ["fp8", "fp4"]


def read_back(tested, operands):
    """Return A and B, and their scales, each with K last, as aclnnQuantMatmulV5 would read them."""
    shape, kind = tested.shape, tested.kind
    sides = [("A", shape.m, kind.layout.a_row_major), ("B", shape.n, kind.layout.b_transposed)]
    for name, rows, k_is_inner in sides:
        codes = operands.stored[name].view(np.uint8).ravel()
        if kind.dtype is DType.FP4:
            codes = np.stack([codes & 15, codes >> 4], axis=1)
        elements = codes.view(kind.dtype.numpy).astype(np.float32)
        scales = np.exp2(operands.stored[f"{name.lower()}_scales"].view(np.uint8) - 127.0)
        pairs = -(-shape.k // 64)
        if k_is_inner:
            elements = elements.reshape(shape.batch, rows, shape.k)
        else:
            elements = elements.reshape(shape.batch, shape.k, rows).swapaxes(1, 2)
            scales = scales.reshape(shape.batch, pairs, rows, 2).swapaxes(1, 2)
        yield elements
        yield scales.reshape(shape.batch, rows, 2 * pairs).astype(np.float32)


def output_of(tested, a, a_scales, b, b_scales):
    """Multiply in fp32, and return the output's bytes."""
    blocks = np.arange(tested.shape.k) // 32
    left, right = a * a_scales[..., blocks], b * b_scales[..., blocks]
    return (left @ right.swapaxes(1, 2)).astype(tested.kind.out_dtype.numpy).ravel().view(np.uint8)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", ["rr", "rc", "cr", "cc"])
@pytest.mark.parametrize("exact", [False, True])
def test_operands_lie_as_the_vendors_operator_reads_them(dtype, layout, exact):
    for k in (4, 32, 34, 64, 150):
        tested = problem(18, 20, k, 2, dtype, layout, "mx")
        operands = make_operands(tested, 3, exact=exact)
        output = output_of(tested, *read_back(tested, operands))
        assert reference_of(tested, operands).check(output) <= (0 if exact else 1)
        sample = sample_of(tested, operands, 3)
        picked = output.view(np.uint16).reshape(36, 20)[np.ix_(sample.rows, sample.columns)]
        assert sample.check(picked.ravel().view(np.uint8)) <= (0 if exact else 1)


def lose_a_product(a, a_scales, b, b_scales):
    a[0, 0, -1] = 0


def lose_a_block(a, a_scales, b, b_scales):
    b[0, 0, 32:64] = 0


def double_a_scale(a, a_scales, b, b_scales):
    a_scales[0, 0, 1] *= 2


def swap_a_pair_of_scales(a, a_scales, b, b_scales):
    b_scales[..., :2] = b_scales[..., 1::-1].copy()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("k", "exact"), [(128, False), (128, True), (2**17 + 2, True)])
def test_a_small_mistake_shows(dtype, k, exact):
    tested = problem(6, 6, k, 1, dtype, "rc", "mx")
    operands = make_operands(tested, 1, exact=exact)
    reference = reference_of(tested, operands)
    reference.check(output_of(tested, *read_back(tested, operands)))
    for spoil in (lose_a_product, lose_a_block, double_a_scale, swap_a_pair_of_scales):
        spoil(*(inputs := list(read_back(tested, operands))))
        with pytest.raises(KernelError):
            reference.check(output_of(tested, *inputs))


@pytest.mark.parametrize(
    ("sizes", "layout", "words"),
    [
        ((3, 3, 5), "rc", "K must be even"),
        ((3, 3, 6), "rr", "N must be even"),
        ((3, 4, 5), "cr", "M must be even"),
        ((4, 4, 2), "rc", "K above 2"),
    ],
)
def test_fp4_needs_even_inner_axes(sizes, layout, words):
    assert words in problem(*sizes, 1, "fp4", layout, "mx").refusal
    assert problem(*sizes, 1, "fp8", layout, "mx").refusal is None


def test_fp4_has_half_the_bytes_and_twice_the_rate_of_fp8():
    fp8, fp4 = (problem(16, 32, 128, 1, dtype, "rc", "mx") for dtype in DTYPES)
    assert (fp8.input_bytes, fp4.input_bytes) == (48 * (128 + 4), 48 * (64 + 4))
    rates = [find_chip("950").macs_per_cycle(each.kind.dtype) for each in (fp8, fp4)]
    assert rates == [16 * 16 * 32, 16 * 16 * 64]
