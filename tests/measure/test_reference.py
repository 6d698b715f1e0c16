import math
from dataclasses import replace
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from support import problem, reference_of, stored_bytes
from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import Layout, Op
from tilesweep.measure.worker.operands import make_operands

DTYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def reference_for(tested, seed):
    operands = make_operands(tested, seed)
    made = reference_of(tested, operands)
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
    (a,), b, ends = (stored.astype(float) for stored in reference.inputs.values())
    assert list(ends) == [2, 2, 5]
    assert np.allclose(np.vstack([a[:2] @ b[0], a[2:] @ b[2]]).ravel(), reference.expected)


def test_each_group_of_k_has_dense_operands_and_its_own_output():
    reference = reference_for(problem(2, 3, 5, op="grouped_k", groups=(1, 0, 4)), 0)
    a, b, ends = (stored.astype(float) for stored in reference.inputs.values())
    assert list(ends) == [1, 1, 5]
    products = [np.outer(a[:2], b[:3]), np.zeros((2, 3)), a[2:].reshape(2, 4) @ b[3:].reshape(4, 3)]
    assert np.allclose(np.ravel(products), reference.expected)


def test_quant_scales_columns_and_rows():
    reference = reference_for(problem(2, 3, 64, dtype="int8", op="quant", out_dtype="bf16"), 0)
    (a,), (b,), channels, tokens = (stored.astype(float) for stored in reference.inputs.values())
    expected = np.diag(tokens.ravel()) @ a @ b @ np.diag(channels)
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


def test_transposed_nz_weights_are_the_nz_format_of_n_by_k():
    plain, nz = (reference_for(problem(2, 5, 20, layout=layout), 0) for layout in ("rc", "rs"))
    ((first, second),), (b,) = nz.inputs["B"], plain.inputs["B"]
    assert (first == np.pad(b[:, :16], ((0, 11), (0, 0)))).all()
    assert (second == np.pad(b[:, 16:], ((0, 11), (0, 12)))).all()
    assert (nz.expected == plain.expected).all()


@pytest.mark.parametrize(("layout", "a_axes"), [("rr", "mbk"), ("cr", "kbm")])
def test_einsum_has_the_batch_in_the_middle_of_a_and_of_the_output(layout, a_axes):
    reference = reference_for(problem(3, 5, 7, batch=2, op="einsum", layout=layout), 0)
    a, b = (stored.astype(float) for stored in reference.inputs.values())
    output = np.einsum(f"{a_axes},bkn->mbn", a, b)
    assert reference.check(as_output(output, "fp16")) <= 0.51
    with pytest.raises(KernelError):
        reference.check(as_output(output.swapaxes(0, 1), "fp16"))
    output[2, 0, 4] += 1
    with pytest.raises(KernelError, match="matrix 0, row 2, column 4"):
        reference.check(as_output(output, "fp16"))


def across(vectors):
    return vectors.reshape(-1, 1, 16)


def down(vectors):
    return vectors.reshape(-1, 16, 1)


# Each op's formula, and then mistakes. They take the product, and the inputs after A and B.
FORMULAS = {
    "bias": [
        lambda p, bias: p + across(bias),
        lambda p, bias: p,
        lambda p, bias: p + down(bias),
        lambda p, bias: p + across(bias)[0],
    ],
    "dequant": [
        lambda p, scales: p * across(scales),
        lambda p, scales: p * down(scales),
        lambda p, scales: p * across(scales)[0],
    ],
    "dequant_asymm": [
        lambda p, bias, scales: (p + across(bias)) * across(scales),
        lambda p, bias, scales: p * across(scales),
        lambda p, bias, scales: (p + across(bias)[0]) * across(scales),
    ],
    "dequant_token": [
        lambda p, channels, tokens: p * across(channels) * down(tokens),
        lambda p, channels, tokens: p * down(channels) * across(tokens),
        lambda p, channels, tokens: p * across(channels) / 128,
    ],
}


@pytest.mark.parametrize("op", FORMULAS)
def test_biases_and_scales_must_apply_as_the_op_says(op):
    """bf16 and a long K give the widest tolerance."""
    dtype = "bf16" if op == "bias" else "int8"
    reference = reference_for(problem(16, 16, 16384, 2, dtype, op=op, out_dtype="bf16"), 0)
    a, b, *vectors = (stored.astype(float) for stored in reference.inputs.values())
    right, *mistakes = (as_output(each(a @ b, *vectors), "bf16") for each in FORMULAS[op])
    assert reference.check(right) <= 0.51
    for output in mistakes:
        with pytest.raises(KernelError):
            reference.check(output)


def test_accumulate_must_add_once_and_in_fp32():
    tested = problem(16, 16, 64, 2, op="accumulate")
    operands = make_operands(tested, 0)
    check = reference_of(tested, operands).check
    a, b = (stored.astype(np.float32) for stored in operands.stored.values())
    product, start = (a @ b).ravel(), operands.initial["output"].ravel()
    assert check((start + product).view(np.uint8)) <= 0.51
    for output in (product, start, start + 2 * product, start + product.astype(np.float16)):
        with pytest.raises(KernelError):
            check(output.view(np.uint8))


@pytest.mark.parametrize("op", [op for op in Op if not op.grouped_axis])
def test_the_inputs_sizes_are_known_without_making_them(op):
    for layout in Layout:
        if layout.b_nz and op.parts > 1:
            continue
        m, n, k = {"sparse": (64, 37, 96), "w4a8": (5, 40, 24)}.get(op, (5, 37, 19))
        tested = problem(m, n, k, 1 if op in ("quant", "w4a8") else 2, op.usual_dtype, layout, op)
        sizes = [stored.nbytes for stored in make_operands(tested, 0).stored.values()]
        assert (stored_bytes(tested), len(sizes)) == (sizes, op.inputs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_vendors_tolerance_allows_128_parts_summed_in_place_and_no_lost_part(dtype):
    tested = problem(64, 64, 4096, dtype=dtype)
    operands = make_operands(tested, 0)
    ours = reference_of(tested, operands)
    vendors = replace(ours, narrow_sums=True)
    a, b = (stored[0].astype(np.float32) for stored in operands.stored.values())

    def summed_in_place(parts):
        total = np.zeros((64, 64), DTYPES[dtype])
        for part in parts:
            total = (total.astype(np.float32) + a[:, part] @ b[part]).astype(total.dtype)
        return as_output(total, dtype)

    parts = np.split(np.arange(4096), 128)
    assert vendors.check(summed_in_place(parts)) < 1
    for reference, taken in ((ours, parts), (vendors, parts[1:])):
        with pytest.raises(KernelError, match="elements are wrong"):
            reference.check(summed_in_place(taken))
