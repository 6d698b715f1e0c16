"""Each intrinsic moves and computes what the AscendC reference says."""

import ml_dtypes
import numpy as np
import pytest

LOAD = """
DataCopy(l1, a, Rows(16, 16)); DataCopy(l1[256], b, Rows(16, 16)); ALL;
LoadData(l0a, l1, Fractals(1)); LoadData(l0b, l1[256], Fractals(1, true)); ALL;
"""
MULTIPLY = "Mmad(l0c, l0a, l0b, Sizes(16, 16, 16)); ALL;"
STORE = "Fixpipe(c, l0c, Store(16, 16));"
IDENTITY = np.eye(16, dtype=np.float16)


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-8, 8, shape).astype(np.float16)


def test_one_fractal(emulator):
    a, b = integers(16, 16), integers(16, 16, seed=1)
    assert (emulator.run(LOAD + MULTIPLY + STORE, a, b).reshape(16, 16) == a @ b).all()


def test_l0b_holds_each_fractal_transposed(emulator):
    a, b = integers(16, 16), integers(16, 16, seed=1)
    body = LOAD.replace("Fractals(1, true)", "Fractals(1)") + MULTIPLY + STORE
    assert (emulator.run(body, a, b).reshape(16, 16) == a @ b.T).all()


def test_the_references_example_with_tails_on_every_axis(emulator):
    """M = 30, K = 70, N = 40: 2 x 5 fractals in zZ, 5 x 3 in nZ, and 2 x 3 in zN."""
    a, b = integers(30, 70), integers(70, 40, seed=1)
    body = """
    DataCopy(l1, a, Rows(30, 70)); DataCopy(l1[4096], b, Rows(70, 40)); ALL;
    for (int k = 0; k < 5; ++k) {
      LoadData(l0a[k * 256], l1, LoadData2DParams{uint16_t(2 * k), 2, 1, 0, 4, false, 0});
      LoadData(l0b[k * 768], l1[4096], LoadData2DParams{uint16_t(k), 3, 5, 0, 0, true, 0});
    }
    ALL; Mmad(l0c, l0a, l0b, Sizes(30, 40, 70)); ALL; Fixpipe(c, l0c, Store(30, 40));
    """
    assert (emulator.run(body, a, b, out=1200).reshape(30, 40) == a @ b).all()


def test_datacopy_pads_a_row_with_zeros_and_leaves_other_rows_unusable(emulator):
    a = integers(3, 5)
    body = LOAD.replace("a, Rows(16, 16)", "a, Rows(3, 5)") + MULTIPLY + STORE
    c = emulator.run(body, a, IDENTITY).reshape(16, 16)
    assert (c[:3] == np.pad(a, ((0, 0), (0, 11)))).all()
    assert np.isnan(c[3:]).all()


def test_datacopy_interleaves_matrices_by_their_strides(emulator):
    a = integers(2, 8, 16)
    body = LOAD.replace("a, Rows(16, 16)", "a, Nd2NzParams{2, 8, 16, 128, 16, 16, 2, 16}")
    c = emulator.run(body + MULTIPLY + STORE, a, IDENTITY).reshape(16, 16)
    assert (c == a.swapaxes(0, 1).reshape(16, 16)).all()


def test_mmad_accumulates_unless_told_to_start_afresh(emulator):
    again = "Mmad(l0c, l0a, l0b, Sizes(16, 16, 16, false)); ALL;"
    assert (emulator.run(LOAD + MULTIPLY + again + again + STORE) == 48).all()
    assert (emulator.run(LOAD + MULTIPLY + again + MULTIPLY + STORE) == 16).all()
    assert np.isnan(emulator.run(LOAD + again + STORE)).all()


def test_mmad_with_one_row_reads_a_as_a_vector(emulator):
    a, b = integers(32), integers(32, 16, seed=1)
    body = """
    DataCopy(l1, a, Rows(2, 16)); DataCopy(l1[256], b, Rows(32, 16)); ALL;
    LoadData(l0a, l1, Fractals(1)); LoadData(l0b, l1[256], Fractals(2, true)); ALL;
    Mmad(l0c, l0a, l0b, Sizes(1, 16, 32)); ALL; Fixpipe(c, l0c, Store(1, 16));
    """
    assert (emulator.run(body, a, b, out=16) == a @ b).all()


def test_a_size_of_zero_does_nothing(emulator):
    nothing = """
    DataCopy(l1, a, Rows(0, 16)); LoadData(l0a, l1, Fractals(0));
    Mmad(l0c, l0a, l0b, Sizes(16, 16, 0)); Fixpipe(c[999], l0c, Store(0, 16));
    """
    assert (emulator.run(LOAD + MULTIPLY + nothing + STORE) == 16).all()


def test_fixpipe_relu(emulator):
    a = integers(16, 16)
    store = "auto p = Store(16, 16); p.reluEn = true; Fixpipe(c, l0c, p);"
    assert (emulator.run(LOAD + MULTIPLY + store, a, IDENTITY) == a.clip(0).ravel()).all()


@pytest.mark.parametrize(
    ("element", "cast", "dtype"),
    [("half", "F322F16", np.float16), ("bfloat16_t", "F322BF16", ml_dtypes.bfloat16)],
)
def test_conversions_agree_with_numpy_on_every_bit(emulator, element, cast, dtype):
    """An outer product of random bit patterns reaches ties, subnormals, overflow and NaN."""
    a, b = np.random.default_rng(0).integers(0, 1 << 16, (2, 176), np.uint16).view(dtype)
    body = f"""
    DataCopy(l1, a, Rows(176, 1)); DataCopy(l1[4096], b, Rows(176, 1)); ALL;
    LoadData(l0a, l1, Fractals(11)); LoadData(l0b, l1[4096], Fractals(11)); ALL;
    Mmad(l0c, l0a, l0b, Sizes(176, 176, 1)); ALL;
    Fixpipe(Global<E>(c_address), l0c, Store(176, 176, {cast}));
    """
    c = emulator.run(body, a, b, out=176 * 88, element=element).view(dtype)
    with np.errstate(all="ignore"):
        expected = np.outer(a.astype(np.float32), b.astype(np.float32)).astype(dtype).ravel()
        np.testing.assert_array_equal(c.astype(np.float32), expected.astype(np.float32))


def test_tpipe_hands_out_adjacent_aligned_buffers(emulator):
    a = integers(16, 16)
    body = f"""
    {LOAD}
    TPipe pipe; TBuf<TPosition::A1> first; TBuf<TPosition::B1> second;
    GetTPipePtr()->InitBuffer(first, 481); pipe.InitBuffer(second, 512);
    LoadData(l0a, second.Get<uint8_t>().ReinterpretCast<E>(), Fractals(1)); ALL;
    """
    assert (emulator.run(body + MULTIPLY + STORE, IDENTITY, a).reshape(16, 16) == a @ a).all()


def test_each_core_has_its_own_buffers_and_index(emulator):
    a = integers(3, 16, 16)
    load = LOAD.replace("l1, a,", "l1, a[GetBlockIdx() * 256],")
    store = "Fixpipe(c[(GetBlockNum() - 1 - GetBlockIdx()) * 256], l0c, Store(16, 16));"
    c = emulator.run(load + MULTIPLY + store, a, IDENTITY, out=768, blocks=3)
    assert (c == a[::-1].ravel()).all()
