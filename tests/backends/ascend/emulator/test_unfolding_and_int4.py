"""The 3D form of LoadData, and the cube unit in int4."""

import numpy as np
import pytest

from tilesweep.core.status import Status

KERNELS = []
RNG = np.random.default_rng(0)
# Two planes of 16 channels, each 6 x 8.
IMAGE = RNG.integers(-8, 8, (2, 6, 8, 16)).astype(np.float16)
EYE = np.eye(32, dtype=np.float16).reshape(32, 2, 16).swapaxes(0, 1)


def listed(body):
    KERNELS.append(body)
    return body


def unfolded(setup, to="l0a"):
    """Multiplies 32 x 32 of what the load gives by the identity."""
    other = "l0b" if to == "l0a" else "l0a"
    order = "0, 1, 2, 3" if other == "l0b" else "0, 2, 1, 3"
    return listed(f"""DataCopy(l1, a, 768); DataCopy(l1[1024], b, 512); ALL;
    LoadData3DParamsV2<half> p;
    p.l1H = 6, p.l1W = 8, p.channelSize = p.mExtension = p.kExtension = 32; {setup}
    LoadData(AS(half, {to}), AS(half, l1), p);
    int n = 0;
    for (int i : {{{order}}}) LoadData({other}[128 * n++], l1[1024 + 128 * i], Fractals(1));
    ALL; Mmad(l0c, AS(half, l0a), AS(half, l0b), Sizes(32, 32, 32)); ALL;
    Fixpipe(c, l0c, Store(32, 32));""")


def windows(padding, size, stride, dilation):
    left, right, top, bottom = padding
    image = np.pad(IMAGE, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=3)
    span = [(length - 1) * dilation + 1 for length in size]
    views = np.lib.stride_tricks.sliding_window_view(image, span, axis=(1, 2))
    views = views[:, :, ::stride, :, ::dilation, ::dilation].transpose(1, 2, 0, 4, 5, 3)
    return views.reshape(-1, 32 * size[0] * size[1])


MATRIX = windows((0, 0, 0, 0), (1, 1), 1, 1)
FILTER = """p.padList[0] = 2, p.padList[1] = 3, p.padList[2] = 1, p.padList[3] = 4, p.padValue = 3;
p.filterH = 2, p.filterW = 3, p.strideW = p.dilationFilterW = p.dilationFilterH = 2;
p.mStartPt = 5, p.kStartPt = 80;"""
FILTERED = windows((2, 3, 1, 4), (2, 3), 2, 2)[5:37, 80:112]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (unfolded("p.mStartPt = 16;"), MATRIX[16:]),
        (unfolded("p.enTranspose = true;"), MATRIX[:32].T),
        (unfolded("", to="l0b"), MATRIX[:32]),
        (unfolded("p.mExtension = 20;"), np.r_[MATRIX[:20], np.full((12, 32), np.nan)]),
        (unfolded(FILTER), FILTERED),
    ],
    ids=["matrix", "transposed", "to-l0b", "part", "filter"],
)
def test_a_load_unfolds_a_feature_map(emulator, body, expected):
    np.testing.assert_array_equal(emulator.run(body, IMAGE, EYE, out=1024), expected.ravel())


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (unfolded("p.mStartPt = 32;"), Status.HAZARD, "past the feature map"),
        (unfolded("p.kStartPt = 16;"), Status.HAZARD, "past the feature map"),
        (unfolded("p.channelSize = 4;"), Status.DEVICE_FAULT, "not whole blocks"),
        (unfolded("SetLoadDataRepeat({1, 2, 0});"), Status.DEVICE_FAULT, "repeatTime"),
    ],
    ids=["rows", "columns", "channels", "repeat"],
)
def test_findings(emulator, body, status, words):
    assert words in emulator.report(body, status, out=1024)


INT4 = listed("""DataCopy(l1, a, 256); DataCopy(l1[256], b, 1024); ALL;
auto left = AS(int4b_t, l0a), right = AS(int4b_t, l0b), staged = AS(int4b_t, l1);
LoadData(left, staged, Fractals(2));
LoadDataWithTranspose(right, staged[2048], {0, 2, 1, 3, 0}); ALL;
Mmad(AS(int32_t, l0c), left, right, Sizes(16, 64, 100)); ALL;
Fixpipe(Global<int32_t>(c_address), AS(int32_t, l0c), Store(16, 64));""")
LARGE_INT4 = listed(
    "Mmad(AS(int32_t, l0c), AS(int4b_t, l0a), AS(int4b_t, l0b), Sizes(128, 128, 256));"
)


def test_the_950_unfolds_into_columns_of_fractals(emulator):
    emulator.open("950")
    body = f"""DataCopy(l1, a, 1536); DataCopy(l1[2048], b, 1024); ALL;
    LoadData3DParamsV2<half> p;
    p.l1H = 6, p.l1W = 8, p.channelSize = p.mExtension = p.kExtension = 32; {FILTER}
    SetLoadDataRepeatWithStride({{0, 1, 0, 2}}); LoadDataWithStride(l0a, l1, p);
    LoadData(l0b, l1[2048], {{0, 0, 2, 2, 2, 2, false}}); ALL;
    Mmad(l0c, l0a, l0b, Sizes(32, 32, 32)); ALL; Fixpipe(c, l0c, Store(32, 32));"""
    np.testing.assert_array_equal(emulator.run(body, IMAGE, EYE, out=1024), FILTERED.ravel())


def packed(values):
    return (values[..., ::2] & 15 | values[..., 1::2] << 4).astype(np.uint8)


def test_int4_is_exact_and_twice_as_fast_as_int8(emulator):
    a, b = RNG.integers(-8, 8, (16, 128)), RNG.integers(-8, 8, (128, 64))
    c = emulator.run(INT4, packed(a.reshape(16, 2, 64).swapaxes(0, 1)), packed(b), out=1024)
    assert (c.view(np.int32) == (a[:, :100] @ b[:100]).ravel()).all()
    emulator.open(instruction_cycles=0, issue_cycles=0, cube_latency_cycles=0)
    macs_per_cycle = 2 * emulator.chip.int8_macs_per_cycle
    assert emulator.cycles(LARGE_INT4) == pytest.approx(128 * 128 * 256 / macs_per_cycle, abs=2)
