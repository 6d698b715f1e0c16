"""The ops with int8 or int4 weights: their bytes in memory, and what their checks can see."""

from dataclasses import replace

import numpy as np
import pytest

from support import kind, reference_of, sample_of
from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import DType, Problem, Shape
from tilesweep.measure.worker.operands import make_operands
from tilesweep.ops.operands import to_pairs


def problem(op, dtype, layout, m, n, k, **rest):
    return Problem(kind(op, dtype, layout, **rest), Shape(1, m, n, k))


def weights_of(tested, stored):
    """Read B from its bytes, by working out each element's address."""
    layout, bits = tested.kind.layout, {"w8a16": 8, "w4a8": 4}[tested.kind.op]
    k, n = np.indices((tested.shape.k, tested.shape.n))
    if layout == "rz":
        width, height = 256 // bits, -(-tested.shape.k // 16) * 16
        places = (n // width * height + k) * width + n % width
    else:
        places = k * tested.shape.n + n if layout == "rr" else n * tested.shape.k + k
    raw = np.frombuffer(stored["B"].tobytes(), np.uint8).astype(np.int64)
    codes = raw[places * bits // 8] >> places * bits % 8 & 2**bits - 1
    return codes - (codes >> bits - 1 << bits)


def w8a16_result(tested, stored):
    """Compute as a kernel may at its worst: each step of dequantising is rounded to 16 bits."""
    narrow = tested.kind.dtype.numpy
    shifted = (weights_of(tested, stored) + stored["channel_offsets"].astype(float)).astype(narrow)
    weights = (shifted.astype(float) * stored["channel_scales"].astype(float)).astype(narrow)
    sums = stored["A"][0].astype(np.float32) @ weights.astype(np.float32)
    return (sums + np.float32(stored.get("bias", 0))).astype(narrow)


def w4a8_result(tested, stored):
    """Compute as the vendor's kernel does, from A's halves and `y_offset`, but in fp32."""
    a, b = stored["A"][0].astype(np.int64), weights_of(tested, stored)
    channels = np.frombuffer(stored["channel_scales"].tobytes(), "<f4")[::2]
    sums = 16 * ((a >> 4) @ b) + ((a & 15) - 8) @ b
    scaled = (sums.astype(np.float32) * channels + stored["y_offset"]) * stored["token_scales"]
    return scaled.astype(tested.kind.out_dtype.numpy)


def check(tested, operands, **changed):
    compute = w8a16_result if tested.kind.op == "w8a16" else w4a8_result
    result = compute(tested, operands.stored | changed)
    return reference_of(tested, operands).check(result.ravel().view(np.uint8))


KINDS = [
    ("w8a16", "fp16", {}),
    ("w8a16", "fp16", {"bias": True}),
    ("w8a16", "bf16", {"bias": True}),
    ("w4a8", "int8", {}),
    ("w4a8", "int8", {"out_dtype": "fp16"}),
]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("layout", ["rr", "rc", "rz"])
@pytest.mark.parametrize(("op", "dtype", "rest"), KINDS)
def test_the_reference_is_what_numpy_makes_of_the_devices_bytes(op, dtype, rest, layout, exact):
    for m, n, k in (19, 72, 40), (1, 8, 8), (40, 136, 1000):
        tested = problem(op, dtype, layout, m, n, k, **rest)
        operands = make_operands(tested, 3, exact=exact)
        assert operands.exact == exact
        assert check(tested, operands) < 0.8
        whole, sample = reference_of(tested, operands), sample_of(tested, operands, 3)
        crossings = whole.expected.reshape(m, n)[np.ix_(sample.rows, sample.columns)]
        sampled = sample.expected.astype(crossings.dtype).astype(float)
        assert np.allclose(sampled, crossings.ravel().astype(float), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("op", "dtype", "rest"), KINDS[1:4])
def test_at_a_long_k_one_lost_product_and_one_wrong_scale_show(op, dtype, rest):
    tested = problem(op, dtype, "rr", 8, 8, 65536, **rest)
    exact, random = (make_operands(tested, 5, exact=each) for each in (True, False))
    assert max(check(tested, exact), check(tested, random)) < 0.8

    lost = exact.stored["A"].copy()
    lost[0, 3, np.abs(lost[0, 3].astype(float)).argmin()] = 0
    with pytest.raises(KernelError, match=r"8 of 64 elements are wrong.*row 3"):
        check(tested, exact, A=lost)

    for name in random.stored.keys() - {"A", "B", "bias"}:
        with pytest.raises(KernelError, match="elements are wrong"):
            check(tested, random, **{name: np.roll(random.stored[name], 1)})


def test_at_a_long_k_a_weight_that_lacks_its_offset_shows():
    tested = problem("w8a16", "bf16", "rr", 8, 8, 4097)
    exact = make_operands(tested, 5, exact=True)
    weights = exact.stored["B"].astype(np.int16)
    weights[0, -1] -= exact.stored["channel_offsets"].astype(np.int16)
    with pytest.raises(KernelError, match="64 of 64 elements are wrong"):
        check(tested, exact, B=weights.astype(np.int8))


def test_the_operands_are_the_vendors_in_their_order():
    def operands(tested):
        return [(each.name, each.dtype, each.stored_bytes) for each in tested.tensors]

    assert operands(problem("w8a16", "bf16", "rz", 3, 40, 20, bias=True)) == [
        ("A", "bf16", 120),
        ("B", "int8", 64 * 32),
        ("channel_scales", "bf16", 80),
        ("channel_offsets", "bf16", 80),
        ("bias", "fp32", 160),
        ("output", "bf16", 240),
    ]
    assert operands(problem("w4a8", "int8", "rr", 3, 40, 20)) == [
        ("A", "int8", 60),
        ("B", "int4", 400),
        ("token_scales", "fp32", 12),
        ("channel_scales", "fp32", 320),
        ("y_offset", "fp32", 160),
        ("output", "bf16", 240),
    ]


def test_random_int4_weights_take_every_value():
    tested = problem("w4a8", "int8", "rr", 1, 16, 64)
    assert set(weights_of(tested, make_operands(tested, 0).stored).flat) == set(range(-8, 8))


def test_a_pair_has_its_first_value_in_the_low_half_and_each_row_starts_a_byte():
    values = np.array([[1, -2, 7], [-8, 0, -1]]).astype(DType.INT4.numpy)
    assert to_pairs(values).tolist() == [[0xE1, 0x07], [0x08, 0x0F]]


def test_int4_weights_must_fill_whole_words():
    tested = problem("w4a8", "int8", "rr", 1, 12, 64)
    assert "N must be a multiple of 8" in tested.refusal
    assert replace(tested, kind=kind("w4a8", "int8", "rc")).refusal is None
    assert "K must be a multiple of 8" in problem("w4a8", "int8", "rc", 1, 16, 12).refusal
