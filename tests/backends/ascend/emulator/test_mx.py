"""The 950's cube unit in fp8 and fp4, its scales, and the copy from DN to NZ."""

import ml_dtypes
import numpy as np
import pytest

from tilesweep.core.status import Status

KERNELS = []
RNG = np.random.default_rng(0)
M, N, K = 32, 64, 128


def values_of(dtype, count):
    return np.arange(count, dtype=np.uint8).view(dtype).astype(float)


# The value of each code, by AscendC's name for the type.
VALUES = {
    "fp8_e4m3fn_t": values_of(ml_dtypes.float8_e4m3fn, 256),
    "fp8_e5m2_t": values_of(ml_dtypes.float8_e5m2, 256),
    "fp4x2_e2m1_t": values_of(ml_dtypes.float4_e2m1fn, 16),
    "fp4x2_e1m2_t": np.outer([1, -1], np.arange(8) / 4).ravel(),
}
E4M3, E5M2, E2M1, E1M2 = VALUES
SCALES = values_of(ml_dtypes.float8_e8m0fnu, 256)
BIAS = RNG.standard_normal(N).astype(np.float32)


def listed(body):
    KERNELS.append(body)
    return body


@pytest.fixture
def emulator(emulator):
    emulator.open("950")
    return emulator


def bits_of(name):
    return 4 if "fp4" in name else 8


def product(left, right, *, k_major=False, multiply="MmadMx(l0c, x, y, sizes);"):
    """Each input is a matrix, then 8 KiB in, its scales. A's are by row, and B's by pair of K."""
    row = K * bits_of(left) // 8
    b_rows, b_row = (K, N * row // K) if k_major else (N, row)
    return listed(f"""auto bytes = AS(uint8_t, l1); auto pairs = AS(half, l1[8192]);
    DataCopy(bytes, Global<uint8_t>(a_address), Rows({M}, {row}));
    DataCopy(bytes[8192], Global<uint8_t>(b_address), Rows({b_rows}, {b_row}));
    DataCopy(pairs, Global<half>(a_address + 8192), Dn2NzParams(1, 2, {M}, 0, 2, 2, 1, 0));
    DataCopy(pairs[512], Global<half>(b_address + 8192), Rows(2, {N}));
    DataCopy(l1[16384], b[4096], {N}); ALL;
    LocalTensor<float> bias(TPosition::C2, 0, {N}); DataCopy(bias, l1[16384], {N});
    auto x = AS({left}, l0a[256]); auto y = AS({right}, l0b[512]);
    auto sizes = Sizes({M}, {N}, {K});
    LoadData(x, AS({left}, bytes), AS(fp8_e8m0_t, pairs),
             {{0, 0, 2, {row // 32}, 2, 2, false}}, {{0, 0, 2, 2, 2, 2}});
    LoadData(y, AS({right}, bytes[8192]), AS(fp8_e8m0_t, pairs[512]),
             {{0, 0, {b_rows // 16}, {b_row // 32}, {b_rows // 16}, 4, {int(k_major)}}},
             {{0, 0, 4, 2, 16, 2}});
    ALL; {multiply} ALL; Fixpipe(c, l0c, Store({M}, {N}));""")


def stored(codes, bits, scales):
    packed = codes if bits == 8 else codes[:, ::2] | codes[:, 1::2] << 4
    buffer = np.zeros(16384 + BIAS.nbytes, np.uint8)
    for start, part in ((0, packed), (8192, scales), (16384, BIAS.view(np.uint8))):
        buffer[start : start + part.size] = part.ravel()
    return buffer


def run(emulator, body, bits, a, b, a_scales, b_scales, *, k_major=False):
    """Multiply A by the transpose of B. All four are codes, with K along their rows."""
    by_pair = b_scales.reshape(N, 2, 2).swapaxes(0, 1)
    inputs = stored(a, bits, a_scales), stored(b.T if k_major else b, bits, by_pair)
    return emulator.run(body, *inputs, out=M * N).reshape(M, N)


def finite_codes(name, rows):
    return RNG.choice(np.flatnonzero(np.isfinite(VALUES[name])), (rows, K)).astype(np.uint8)


WITH_BIAS = "sizes.cmatrixInitVal = false; MmadMx(l0c, x, y, bias, sizes);"
TWICE = "MmadMx(l0c, x, y, sizes); ALL; sizes.cmatrixInitVal = false; MmadMx(l0c, x, y, sizes);"
BY_TYPE = "Mmad(l0c, AS(mx_fp8_e4m3_t, x), AS(mx_fp8_e4m3_t, y), sizes);"
UNSCALED = "Mmad(l0c, x, y, sizes);"
CASES = {
    "fp8": (E4M3, E5M2, {}),
    "fp4": (E2M1, E1M2, {}),
    "fp8-transposed": (E5M2, E4M3, {"k_major": True}),
    "fp4-transposed": (E1M2, E2M1, {"k_major": True}),
    "bias": (E2M1, E2M1, {"multiply": WITH_BIAS}),
    "twice": (E4M3, E4M3, {"multiply": TWICE}),
    "by-type": (E4M3, E4M3, {"multiply": BY_TYPE}),
    "fp4-always-scaled": (E2M1, E2M1, {"multiply": UNSCALED}),
    "unscaled": (E4M3, E4M3, {"multiply": UNSCALED}),
}
BODIES = {name: product(left, right, **options) for name, (left, right, options) in CASES.items()}


@pytest.mark.parametrize("case", CASES)
def test_a_product_matches_numpy(emulator, case):
    left, right, options = CASES[case]
    a, b = finite_codes(left, M), finite_codes(right, N)
    a_scales, b_scales = (RNG.integers(124, 131, (rows, 4), np.uint8) for rows in (M, N))
    k_major = "k_major" in options
    c = run(emulator, BODIES[case], bits_of(left), a, b, a_scales, b_scales, k_major=k_major)

    x, y = VALUES[left][a], VALUES[right][b]
    if case != "unscaled":
        x, y = x * SCALES[a_scales].repeat(32, 1), y * SCALES[b_scales].repeat(32, 1)
    expected = x @ y.T * (2 if case == "twice" else 1) + (BIAS if case == "bias" else 0)
    assert (np.abs(c - expected) <= 2.0**-19 * (np.abs(x) @ np.abs(y).T + 1)).all()


@pytest.mark.parametrize("case", ["fp8", "fp8-transposed"])
def test_each_code_of_fp8_has_its_value(emulator, case):
    left, right, options = CASES[case]
    a, b = np.zeros((M, K), np.uint8), np.zeros((N, K), np.uint8)
    a[:, 0] = np.flatnonzero(VALUES[left] == 1)
    ones = np.full((M, 4), 127, np.uint8), np.full((N, 4), 127, np.uint8)
    for codes in np.arange(256).reshape(-1, N):
        b[:, 0] = codes
        c = run(emulator, BODIES[case], 8, a, b, *ones, k_major="k_major" in options)
        np.testing.assert_array_equal(c[0], VALUES[right][codes])


def test_each_scale_has_its_value(emulator):
    a, b = np.zeros((M, K), np.uint8), np.zeros((N, K), np.uint8)
    a[:, 0], b[:, 0] = (np.flatnonzero(VALUES[name] == 1) for name in (E2M1, E1M2))
    a_scales, b_scales = np.full((M, 4), 127, np.uint8), np.full((N, 4), 127, np.uint8)
    for codes in np.arange(256).reshape(-1, N):
        b_scales[:, 0] = codes
        c = run(emulator, BODIES["fp4"], 4, a, b, a_scales, b_scales)
        np.testing.assert_array_equal(c[0], SCALES[codes])


# The example of two matrices in AscendC's page on this copy, times the identity.
DN_TO_NZ = listed("""auto halves = AS(half, l1); Fill(halves, {1, 128, 0, half(-1)}); ALL;
DataCopy(halves, Global<half>(a_address), Dn2NzParams(2, 8, 23, 400, 16, 37, 2, 320)); ALL;
LoadData(AS(half, l0a), halves, {0, 0, 5, 1, 5, 5, false}); DataCopy(l1[1024], b, 128); ALL;
LoadData(l0b, l1[1024], {0, 0, 1, 1, 1, 1, false}); ALL;
Mmad(l0c, AS(half, l0a), AS(half, l0b), Sizes(80, 16, 16)); ALL; Fixpipe(c, l0c, Store(80, 16));""")


def test_a_copy_from_dn_to_nz_transposes_and_pads_with_zeros(emulator):
    source = np.arange(1, 801, dtype=np.float16).reshape(2, 25, 16)
    expected = np.full((80, 16), -1.0)
    for matrix, first in zip(source, (0, 20), strict=True):
        padded = np.pad(matrix[:23, :8].T, [(0, 0), (0, 9)])
        expected[first : first + 16 : 2] = padded[:, :16]
        expected[first + 37 : first + 53 : 2] = padded[:, 16:]
    c = emulator.run(DN_TO_NZ, source, np.eye(16, dtype=np.float16), out=1280)
    assert (c == expected.ravel()).all()


def load_of_scales(to, params):
    return f"LoadData(AS({E4M3}, {to}), AS({E4M3}, l1), AS(fp8_e8m0_t, l1), {{}}, {{{params}}});"


def mmad(sizes, offset=0):
    return f"MmadMx(l0c, AS({E4M3}, l0a)[{offset}], AS({E4M3}, l0b), Sizes({sizes}));"


FINDINGS = {
    load_of_scales("l0b", "0, 0, 1, 1, 1, 1") + mmad("16, 16, 64"): "M read of L0B_MX byte 0",
    mmad("16, 16, 64") + load_of_scales("l0a", "0, 0, 1, 1, 1, 1"): "M read of L0A_MX byte 0",
    "DataCopy(l1, a, 8);" + load_of_scales("l0a", "0, 0, 1, 1, 1, 1"): "can overlap the MTE1 read",
    load_of_scales("l0a", "0, 0, 1, 129, 1, 1"): "the buffer ends at 4096",
    mmad("16, 16, 96"): "a multiple of 64",
    mmad("16, 16, 64", offset=512): "512 is not a multiple of 1024",
    f"LoadData(AS({E2M1}, l0a), AS({E2M1}, l1), {{0, 0, 2, 1, 2, 4, true}});": "a multiple of 4",
    "DataCopy(l1, a, Dn2NzParams(1, 8, 300, 0, 8, 8, 1, 0));": "out of range",
    "DataCopy(l1, a, Dn2NzParams(4096, 1, 1, 0, 1, 1, 1, 0));": "dnNum up to 4095",
}
GEMV = listed(mmad("1, 16, 64"))
KERNELS += FINDINGS


@pytest.mark.parametrize(("body", "words"), FINDINGS.items(), ids=FINDINGS.values())
def test_findings(emulator, body, words):
    assert words in emulator.report(body)


def test_one_row_with_scales_is_not_guessed_at(emulator):
    assert "disableGemv" in emulator.report(GEMV, Status.DEVICE_FAULT)


# From AscendC's table of the cube instructions' theoretical performance.
CYCLES = {
    mmad("128, 128, 128"): 128**3 / (16 * 16 * 32),
    mmad("128, 128, 128").replace(E4M3, E2M1): 128**3 / (16 * 16 * 64),
    load_of_scales("l0a", "0, 0, 8, 2, 2, 2").replace("{}", "{0, 0, 8, 4, 8, 8, false}"): (
        128 * 128 / 256 + 128 * 4 / 32
    ),
}
KERNELS += CYCLES


@pytest.mark.parametrize(("body", "cycles"), CYCLES.items(), ids=["fp8", "fp4", "load"])
def test_times(emulator, body, cycles):
    emulator.open("950", instruction_cycles=0, issue_cycles=0, cube_latency_cycles=0)
    assert emulator.cycles(body) == pytest.approx(cycles, abs=2)
