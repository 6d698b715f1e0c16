import math
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from support import problem
from tilesweep.measure.measurement import KernelError
from tilesweep.measure.operands import make_operands
from tilesweep.measure.reference import make_reference

DTYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def reference_for(tested, seed):
    operands = make_operands(tested, seed)
    made = make_reference(tested, operands)
    return SimpleNamespace(inputs=operands.stored, expected=made.expected, check=made.check)


def as_output(values, dtype):
    return values.astype(DTYPES[dtype]).ravel().view(np.uint8)


def test_inputs_follow_the_seed_and_are_not_trivial():
    first, again, other = (reference_for(problem(64, 64, 64), seed) for seed in (1, 1, 2))
    assert (first.expected == again.expected).all()
    assert (first.expected != other.expected).any()
    assert len(np.unique(first.inputs["A"])) > 2000
    assert (first.inputs["A"] != first.inputs["B"]).any()


def test_column_major_operands_are_stored_transposed():
    reference = reference_for(problem(3, 5, 7, batch=2, layout="cc"), 0)
    a, b = (stored.astype(float) for stored in reference.inputs.values())
    assert np.allclose(np.einsum("bkm,bnk->bmn", a, b).ravel(), reference.expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("k", [1, 64, 4096, 32768])
def test_the_tolerance_passes_fp32_sums_and_fails_one_lost_product(dtype, k):
    reference = reference_for(problem(16, 16, k, dtype=dtype), 0)
    a, b = (stored[0].astype(np.float32) for stored in reference.inputs.values())
    products = a[:, None, :] * b.T[None, :, :]
    in_sequence = products.cumsum(axis=2)[..., -1]
    assert reference.check(as_output(in_sequence, dtype)) <= 0.51
    with pytest.raises(KernelError):
        reference.check(as_output(in_sequence - products[..., -1], dtype))


def test_the_tolerance_fails_sums_kept_in_fp16():
    reference = reference_for(problem(16, 16, 1024), 0)
    a, b = (stored[0] for stored in reference.inputs.values())
    with pytest.raises(KernelError):
        reference.check(as_output((a[:, None, :] * b.T[None]).cumsum(axis=2)[..., -1], "fp16"))


@pytest.mark.parametrize("value", [np.nan, np.inf, 100])
def test_one_wrong_element_is_found_and_located(value):
    reference = reference_for(problem(5, 7, 9, batch=2), 0)
    output = reference.expected.reshape(2, 5, 7).copy()
    output[1, 3, 6] = value
    with pytest.raises(KernelError, match=r"1 of 70 .* matrix 1, row 3, column 6"):
        reference.check(as_output(output, "fp16"))


def test_each_group_of_rows_has_its_own_weights():
    reference = reference_for(problem(5, 3, 4, op="grouped_m", groups=(2, 0, 3)), 0)
    (a,), b = (stored.astype(float) for stored in reference.inputs.values())
    assert np.allclose(np.vstack([a[:2] @ b[0], a[2:] @ b[2]]).ravel(), reference.expected)


def test_each_group_of_k_has_dense_operands_and_its_own_output():
    reference = reference_for(problem(2, 3, 5, op="grouped_k", groups=(1, 0, 4)), 0)
    a, b = (stored.astype(float) for stored in reference.inputs.values())
    products = [np.outer(a[:2], b[:3]), np.zeros((2, 3)), a[2:].reshape(2, 4) @ b[3:].reshape(4, 3)]
    assert np.allclose(np.ravel(products), reference.expected)


def test_quant_scales_columns_and_rows():
    reference = reference_for(problem(2, 3, 64, dtype="int8", op="quant", out_dtype="bf16"), 0)
    (a,), (b,), channels, tokens = (stored.astype(float) for stored in reference.inputs.values())
    expected = np.diag(tokens) @ a @ b @ np.diag(channels)
    assert reference.check(as_output(expected, "bf16")) <= 0.51
    with pytest.raises(KernelError):
        reference.check(as_output(a @ b * channels / 128, "bf16"))


def test_gelu_is_near_the_exact_one_and_is_not_relu():
    plain, gelu = (reference_for(problem(8, 8, 32, op=op), 0) for op in ("gemm", "gelu"))
    exact = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in plain.expected]
    assert np.allclose(gelu.expected, exact, atol=5e-4)
    with pytest.raises(KernelError):
        gelu.check(as_output(plain.expected.clip(min=0), "fp16"))


def test_integer_products_must_be_exact():
    reference = reference_for(problem(4, 4, 200_000, dtype="int8"), 0)
    (a,), (b,) = (stored.astype(np.int32) for stored in reference.inputs.values())
    assert reference.check((a @ b).ravel().view(np.uint8)) == 0
    with pytest.raises(KernelError, match="16 of 16"):
        reference.check((a @ b + 1).ravel().view(np.uint8))


def test_nz_weights_are_padded_columns_of_32_bytes():
    plain, nz = (reference_for(problem(2, 20, 5, layout=layout), 0) for layout in ("rr", "rz"))
    ((first, second),), (b,) = nz.inputs["B"], plain.inputs["B"]
    assert (first == np.pad(b[:, :16], ((0, 11), (0, 0)))).all()
    assert (second == np.pad(b[:, 16:], ((0, 11), (0, 12)))).all()
