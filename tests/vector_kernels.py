"""Kernels that run a few vector instructions on arrays, for the emulator's tests."""

import ml_dtypes
import numpy as np
import pytest

BYTES = 4096
TYPES = {
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
    "int8_t": np.int8,
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "uint16_t": np.uint16,
    "int32_t": np.int32,
    "uint32_t": np.uint32,
    "int64_t": np.int64,
}
ONE_VECTOR_CORE = {"cores": (0, 1), "element": "float", "out": BYTES // 4}


class VectorKernels(list):
    """A test module's `KERNELS`."""

    def add(self, instructions, src="float", dst=None):
        """List and return a kernel. It loads `x` and `y`, runs `instructions`, and stores `z`.

        `z` has the type `dst`, and starts with every bit set. Each tensor has BYTES.
        """
        body = f"""LocalTensor<{src}> x({{emu::Buffer::kUb, 0, {BYTES}}});
        LocalTensor<{src}> y({{emu::Buffer::kUb, {BYTES}, {2 * BYTES}}});
        LocalTensor<{dst or src}> z({{emu::Buffer::kUb, {2 * BYTES}, {3 * BYTES}}});
        LocalTensor<uint8_t> tmp(TPosition::VECCALC, {3 * BYTES}, {BYTES});
        DataCopy(ub, a, {2 * BYTES // 4}); SYNC(MTE2_V);
        {instructions}
        ALL; DataCopy(c, ub[{2 * BYTES // 4}], {BYTES // 4});"""
        self.append(body)
        return body

    def case(self, instructions, expected, x, y, rtol=0.0):
        """Return a test's parameters for `assert_stores`. The arrays give the tensors' types."""
        names = {np.dtype(dtype): name for name, dtype in TYPES.items()}
        kernel = self.add(instructions, names[x.dtype], names[expected.dtype])
        return pytest.param(kernel, expected, x, y, rtol, id=instructions[:70])


def operands(x=(), y=()):
    """Return the arguments with which `Emulator` runs such a kernel on these arrays."""
    loaded = np.zeros((2, BYTES), np.uint8)
    for row, array in zip(loaded, (x, y), strict=True):
        data = np.ascontiguousarray(array).ravel().view(np.uint8)
        row[: data.size] = data
    return {"a": loaded, **ONE_VECTOR_CORE}


def assert_stores(emulator, kernel, expected, x=(), y=(), rtol=0.0):
    """Check that `z` starts with `expected`, and that nothing else in it was written.

    A masked element of `expected` must not be written either.
    """
    expected = np.ma.ravel(expected)
    z = emulator.run(kernel, **operands(x, y)).view(expected.dtype)
    written = np.zeros(z.size, bool)
    written[: expected.size] = ~np.ma.getmaskarray(expected)
    assert (z[~written].view(np.uint8) == 0xFF).all()
    got, wanted = z[written], expected.compressed()
    if rtol:
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=rtol)
    elif got.dtype.kind in "iu":
        np.testing.assert_array_equal(got, wanted)
    else:
        np.testing.assert_array_equal(got.astype(float), wanted.astype(float))
