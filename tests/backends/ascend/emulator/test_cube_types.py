"""The cube unit with int8 and fp32, and on the 950. Each case multiplies 32 x 64 by 64 x 32."""

import numpy as np
import pytest

M, N, K = 32, 32, 64
TYPES = {"int8_t": np.int8, "half": np.float16, "float": np.float32}
# `w` elements make a block, and `f` a fractal. A is at the start of L1, and B at `l1b`.
NAMES = "constexpr int w = 32 / sizeof(E), f = 16 * w; auto l1b = l1[8192];"
FINISH = f"ALL; Mmad(l0c, l0a, l0b, sizes); ALL; Fixpipe(c, l0c, Store({M}, {N}));"

# On A2, without transposing: L0A is zZ, and L0B has the layout that L1 has.
PLAIN_A = """
for (int i = 0; i < 2; ++i)
  LoadData(l0a[i * 64 / w * f], l1[i * f], LoadData2DParams{0, 64 / w, 2, 0, 0, false, 0});
"""
PLAIN_B = "LoadData(l0b, l1b, Fractals(2 * 64 / w));"
THROUGH_3D = """
constexpr uint8_t no_padding[4] = {};
static constexpr IsResetLoad3dConfig config{false, false};
"""


def multiply(emulator, element, layout, loads, sizes=f"Sizes({M}, {N}, {K})"):
    random = np.random.default_rng(0)
    high = 128 if element == "int8_t" else 8
    a, b = (random.integers(-high, high, shape) for shape in ((M, K), (K, N)))
    stored = [x if order == "r" else x.T for x, order in zip((a, b), layout, strict=True)]
    copies = "DataCopy(l1, a, Rows(%d, %d)); DataCopy(l1b, b, Rows(%d, %d)); ALL;"
    body = NAMES + copies % (*stored[0].shape, *stored[1].shape) + f"auto sizes = {sizes};"
    inputs = [matrix.astype(TYPES[element]) for matrix in stored]
    c = emulator.run(body + loads + FINISH, *inputs, out=M * N, element=element)
    return (c.view(np.int32) if element == "int8_t" else c).reshape(M, N), a, b


@pytest.mark.parametrize(
    ("element", "layout", "loads"),
    [
        pytest.param("int8_t", "rc", PLAIN_A + PLAIN_B, id="int8"),
        pytest.param("float", "rc", PLAIN_A + PLAIN_B, id="fp32"),
        pytest.param(
            "int8_t",
            "cr",
            """LoadDataWithTranspose(l0a, l1, LoadData2dTransposeParams{0, 2, 1, 0, 1});
            for (uint16_t i = 0; i < 2; ++i)
              LoadDataWithTranspose(l0b[2 * i * f], l1b, LoadData2dTransposeParams{i, 1, 0, 0, 0});
            """,
            id="int8-transposed",
        ),
        pytest.param(
            "float",
            "rr",
            THROUGH_3D
            + """SetFmatrix(1, 32, no_padding, FmatrixMode::FMATRIX_LEFT);
            SetFmatrix(1, 64, no_padding, FmatrixMode::FMATRIX_RIGHT);
            LoadData<E, config>(l0a, l1, Matrix(32, 64));
            LoadData<E, config>(l0b, l1b, Matrix(64, 32, false, true));""",
            id="fp32-3d",
        ),
    ],
)
def test_a2(emulator, element, layout, loads):
    c, a, b = multiply(emulator, element, layout, loads)
    assert (c == a @ b).all()


def test_a_transposed_fp32_a_has_k_in_whole_squares(emulator):
    loads = THROUGH_3D + PLAIN_B + "SetFmatrix(1, 64, no_padding, FmatrixMode::FMATRIX_LEFT);"
    loads += "LoadData<E, config>(l0a, l1, Matrix(64, 32, true));"
    for aligned in (True, False):
        body = f"sizes.kDirectionAlign = {int(aligned)};" + loads
        c, a, b = multiply(emulator, "float", "cc", body, f"Sizes({M}, {N}, 51)")
        assert (c == a[:, :51] @ b[:51]).all() == aligned


def test_int8_sums_stay_exact_past_the_reach_of_a_float(emulator):
    ones = np.full((16, 2048), 127, np.int8)
    ones[:, 0] = 126
    body = """DataCopy(l1, a, Rows(16, 2048)); ALL;
    LoadData(l0a, l1, Fractals(64)); LoadData(l0b, l1, Fractals(64)); ALL;
    Mmad(l0c, l0a, l0b, Sizes(16, 16, 2048)); ALL; Fixpipe(c, l0c, Store(16, 16));"""
    c = emulator.run(body, ones, element="int8_t").view(np.int32)
    assert (c == 2047 * 127**2 + 126**2).all()


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("layout", ["rc", "cr"])
def test_the_950_keeps_columns_of_fractals_in_l0(emulator, element, layout):
    emulator.open("950")
    steps = "2, 64 / w, 2, 2, false" if layout == "rc" else "4, 32 / w, 4, 2, true"
    loads = "".join(
        f"LoadData({to}, {source}, LoadData2DParamsV2{{0, 0, {steps}}});"
        for to, source in (("l0a", "l1"), ("l0b", "l1b"))
    )
    c, a, b = multiply(emulator, element, layout, loads)
    assert (c == a @ b).all()


def test_the_950_multiplies_one_row_from_a_start_position_and_stores_with_datacopy(emulator):
    emulator.open("950")
    a = np.random.default_rng(0).integers(-8, 8, (32, 48)).astype(np.float16)
    body = """SetHF32Mode(false); SetMMLayoutTransform(true); DataCopy(l1, a, Rows(32, 48)); ALL;
    LoadData(l0a, l1, LoadData2DParamsV2{1, 1, 1, 2, 2, 1, false});
    LoadData(l0b, l1, LoadData2DParamsV2{0, 0, 1, 2, 2, 1, false}); ALL;
    auto sizes = Sizes(1, 16, 32); sizes.disableGemv = true; Mmad(l0c, l0a, l0b, sizes); ALL;
    DataCopyCO12DstParams store(16, 1, 16, 16, NoQuant, 0, false, true);
    SetFixpipeNz2ndFlag(1, 1, 1); DataCopy(c, l0c, store);"""
    assert (emulator.run(body, a, out=16) == a[16, 16:] @ a[:16, :32].T).all()


def test_datacopy_gathers_blocks_into_l1(emulator):
    a = np.random.default_rng(0).integers(-8, 8, (16, 48)).astype(np.float16)
    body = """a.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    DataCopy(l1, a, DataCopyParams(16, 1, 2, 0)); DataCopy(l1[256], b, DataCopyParams(1, 16)); ALL;
    LoadData(l0a, l1, Fractals(1)); LoadData(l0b, l1[256], Fractals(1)); ALL;
    Mmad(l0c, l0a, l0b, Sizes(16, 16, 16)); ALL; Fixpipe(c, l0c, Store(16, 16));"""
    assert (emulator.run(body, a, np.eye(16, dtype=np.float16)) == a[:, :16].ravel()).all()
