"""Copies with a count, with padding, within a core, and with atomics."""

import numpy as np
import pytest

from tilesweep.core.status import Status

KERNELS = []
X = np.random.default_rng(0).integers(-50, 50, 1024).astype(np.float32)
NAN = np.nan


def listed(body):
    KERNELS.append(body)
    return body


def short(value):
    return value if isinstance(value, str) and len(value) < 50 else ""


def in_ub(body):
    return listed(f"{body}\nALL; DataCopy(c, ub, 256);")


def in_l1(body):
    return listed(f"{body}\nALL; DataCopy(c, l1, 256);")


def padded(arguments):
    return in_ub(f"DataCopyPad(ub, a, {{2, 12, 4, 0, 0}}, {{{arguments}}});")


def assert_starts(c, expected):
    np.testing.assert_array_equal(c, np.r_[expected, np.full(c.size - len(expected), NAN)])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (in_ub("DataCopy(ub, a, 23);"), X[:16]),
        (listed("DataCopy(ub, a, 24); ALL; DataCopy(c, ub, 15);"), X[:8]),
        (in_ub("DataCopy(ub[512], a, 24); SYNC(MTE2_V); DataCopy(ub, ub[512], 17);"), X[:16]),
        (
            in_ub("DataCopy(ub[512], a, 24); SYNC(MTE2_V); DataCopy(ub, ub[512], {2, 1, 1, 2});"),
            np.r_[X[:8], [NAN] * 16, X[16:24]],
        ),
        (padded("true, 1, 2, 9"), np.r_[9, X[:3], [9] * 5, X[4:7], [9] * 4]),
        (padded("true, 6, 0, 9"), np.r_[[9] * 6, X[:3], [9] * 13, X[4:7], [9] * 7]),
        (padded("true, 0, 0, 9"), np.r_[X[:3], [X[0]] * 5, X[4:7], [X[4]] * 5]),
        (padded("false, 1, 0, 9"), np.r_[NAN, X[:3], [NAN] * 5, X[4:7]]),
        (
            listed("SetPadValue(4.0f);" + padded("false, 0, 5, 9")),
            np.r_[X[:3], [4] * 5, X[4:7], [4] * 5],
        ),
        (
            listed(
                "DataCopyPad(ub, a, DataCopyParams(1, 8, 0, 0), {true, 1, 0, 0x40000000}); ALL;"
                "DataCopyPad(c, ub, DataCopyParams(1, 16, 0, 0));"
            ),
            np.r_[2, X[:2], 2],
        ),
        (
            in_ub("DataCopy(ub, a, Nd2NzParams(1, 2, 16, 0, 16, 2, 1, 0));"),
            X[:32].reshape(2, 2, 8).swapaxes(0, 1).ravel(),
        ),
    ],
    ids=short,
)
def test_a_vector_cores_copies(emulator, body, expected):
    assert_starts(emulator.run(body, X, cores=(0, 1)), expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (in_l1("DataCopy(l1, a, 23);"), X[:16]),
        (in_l1("Fill(l1, {2, 1, 1, 3.0f});"), np.repeat([3, NAN, 3], 8)),
        (
            in_l1("LoadData(l1, a, LoadData2DParams(1, 2, 3, 0, 0, false, 0));"),
            np.r_[X[128:256], X[512:640]],
        ),
        (
            listed(
                "InitConstValue(l0a, {1, 1, 0, 2.0f}); InitConstValue(l0b, {1, 1, 0, 3.0f});"
                "SYNC(MTE1_M);"
                "Mmad(l0c, l0a, l0b, Sizes(16, 16, 8)); ALL; Fixpipe(c, l0c, Store(16, 16));"
            ),
            np.full(256, 48),
        ),
        (
            listed("""Fill(l0a, {1, 1, 0, 0.0f}); Fill(l0b, {1, 1, 0, 0.0f}); DataCopy(l1, a, 16);
            ALL; DataCopy(LocalTensor<float>(TPosition::C2, 0, 16), l1, 16); ALL;
            Mmad(l0c, l0a, l0b, {16, 16, 8, 0, true, false}); ALL;
            Fixpipe(c, l0c, Store(16, 16));"""),
            np.tile(X[:16], 16),
        ),
    ],
    ids=short,
)
def test_a_cube_cores_copies(emulator, body, expected):
    assert_starts(emulator.run(body, X), expected)


def combined(kind, element):
    """The first core stores its 32 bytes, and the others combine theirs with them."""
    return listed(f"""auto in = Global<{element}>(a_address), out = Global<{element}>(c_address);
    const int count = 32 / sizeof({element});
    DataCopy(AS({element}, ub), in[count * GetBlockIdx()], count); ALL;
    if (GetBlockIdx()) {{ SyncAll(); SetAtomic{kind}<{element}>(); }}
    DataCopy(out, AS({element}, ub), count); SetAtomicNone();
    if (!GetBlockIdx()) SyncAll();""")


@pytest.mark.parametrize(
    ("body", "dtype", "reduce"),
    [
        (combined("Add", "float"), np.float32, np.sum),
        (combined("Add", "half"), np.float16, np.sum),
        (combined("Add", "int16_t"), np.int16, np.sum),
        (combined("Max", "float"), np.float32, np.max),
        (combined("Max", "int8_t"), np.int8, np.max),
        (combined("Min", "int32_t"), np.int32, np.min),
    ],
    ids=short,
)
def test_atomic_stores_combine_in_any_order(emulator, body, dtype, reduce):
    x = X.astype(dtype)
    c = emulator.run(body, x, out=8, blocks=4, cores=(0, 1)).view(dtype)
    assert (c == reduce(x[: 4 * c.size].reshape(4, -1), axis=0)).all()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (listed("DataCopy(ub, a, 8); DataCopy(ub[8], ub, 8);"), "the V read"),
        (padded("true, 9, 0, 0"), "up to 32 bytes"),
        (listed("DataCopyPad(c, ub, {1, 6, 0, 0, 0});"), "whole elements"),
        (listed("SetAtomicMax<float>();"), "ends with atomic max on"),
        (
            listed(
                "GetBlockIdx() ? SetAtomicMax<float>() : SetAtomicAdd<float>();"
                "DataCopy(c, ub, 8); SetAtomicNone();"
            ),
            "atomic max of global byte 0 can overlap vector core 0's atomic add",
        ),
    ],
    ids=short,
)
def test_findings(emulator, body, words):
    assert words in emulator.report(body, blocks=2, cores=(0, 1))


FILLED = """TPipe pipe; TBuf<> taken; pipe.InitBuffer(taken, 196608 - REST);
Duplicate(taken.Get<float>(), 2.0f, 8); auto from = c[8]; Fill(from, 37, 7.0f);
SYNC(V_MTE3); DataCopy(c, taken.Get<float>(), 8);"""
IN_THREE_PIECES, WITH_NO_ROOM = (listed(FILLED.replace("REST", rest)) for rest in ("64", "0"))


def test_global_memory_is_filled_through_what_is_left_of_ub(emulator):
    assert_starts(emulator.run(IN_THREE_PIECES, cores=(0, 1)), [2] * 8 + [7] * 37)
    assert "left in UB" in emulator.report(WITH_NO_ROOM, cores=(0, 1))


TO_L1 = listed("DataCopy(l1, ub, 8);")
FILL_AND_COPY = listed("Fill(l1, {1, 1, 0, 0.0f}); DataCopy(l1, a, 8);")


def test_a_fill_of_l1_runs_on_mte2_and_ub_has_no_way_there(emulator):
    assert "no PipeBarrier orders them" in emulator.report(FILL_AND_COPY)
    assert "between these two" in emulator.report(TO_L1, Status.DEVICE_FAULT, mixed=True)


WITHIN_UB = listed("DataCopy(ub, ub[6400], 6400);")
FILL = listed("Fill(l0b, {4, 25, 0, 0.0f});")


def test_times(emulator):
    emulator.open(instruction_cycles=0, issue_cycles=0, l0b_bytes_per_cycle=128)
    assert emulator.cycles(WITHIN_UB, cores=(0, 1)) == pytest.approx(6400 * 4 / 256, abs=2)
    assert emulator.cycles(FILL) == pytest.approx(100 * 512 / 128, abs=2)
