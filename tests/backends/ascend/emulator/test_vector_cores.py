"""The vector unit, its copies, and the flags between cores."""

import ml_dtypes
import numpy as np
import pytest

X, Y = np.random.default_rng(0).uniform(0.5, 2, (2, 256)).astype(np.float32)
COPY_IN = "DataCopy(x, a, DataCopyParams(1, 32)); DataCopy(y, b, DataCopyParams(1, 32));"
COPY_OUT = "DataCopy(c, z, DataCopyParams(1, 32));"
STORE = "Fixpipe(c, l0c, Store(16, 16));"
READ_BACK = "DataCopy(ub, Global<E>(c_address), DataCopyParams(1, 1));"
NAN = np.full(256, np.nan)


def on_one_vector_core(body):
    names = "auto x = ub, y = ub[256], z = ub[512];"
    return f"if ASCEND_IS_AIC return; if (GetSubBlockIdx()) return; {names}\n{body}"


def compute(emulator, body, x=X, y=Y):
    body = on_one_vector_core(f"{COPY_IN} SYNC(MTE2_V); {body} SYNC(V_MTE3); {COPY_OUT}")
    return emulator.run(body, x, y, element="float", mixed=True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Add(z, x, y, 256);", X + Y),
        ("Mul(z, x, y, 256);", X * Y),
        ("Div(z, x, y, 256);", X / Y),
        ("Adds(z, x, 3, 256);", X + 3),
        ("Muls(z, x, 3, 100);", np.r_[3 * X[:100], NAN[100:]]),
        ("Exp(z, x, 256);", np.exp(X)),
        ("Duplicate(z, 5.0f, 256); PipeBarrier<PIPE_V>(); Axpy(z, x, 3, 256);", 3 * X + 5),
        # Each row of 64 times one row, then each row of 32 times its own block.
        ("Mul(z, x, y, 64, 4, {1, 1, 1, 8, 8, 0});", X * np.tile(Y[:64], 4)),
        (
            "Mul(z, x, y, 64, 4, {4, 4, 1, 1, 1, 0});",
            (X.reshape(8, 4, 8) * Y[:64].reshape(8, 1, 8)).ravel(),
        ),
        ("Copy(z, x, 64, 4, {1, 4, 8, 1});", X.reshape(8, 4, 8).swapaxes(0, 1).ravel()),
        ("Brcb(z, x, 4, {1, 8});", np.repeat(X[:32], 8)),
        (
            "auto h = y.ReinterpretCast<half>(); Cast(h, x, RoundMode::CAST_NONE, 256);"
            "Cast(z, h, RoundMode::CAST_NONE, 256);",
            X.astype(np.float16),
        ),
        (
            "auto h = y.ReinterpretCast<bfloat16_t>(); Cast(h, x, RoundMode::CAST_RINT, 256);"
            "Cast(z, h, RoundMode::CAST_NONE, 256);",
            X.astype(ml_dtypes.bfloat16).astype(np.float32),
        ),
        (
            "auto i = x.ReinterpretCast<int32_t>(); Add(i, i, y.ReinterpretCast<int32_t>(), 256);"
            "Cast(z, i, RoundMode::CAST_RINT, 256);",
            (X.view(np.int32) + Y.view(np.int32)).astype(np.float32),
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_results(emulator, body, expected):
    np.testing.assert_allclose(compute(emulator, body), expected, rtol=3e-7)


@pytest.mark.parametrize(("element", "dtype"), [("half", np.uint16), ("float", np.uint32)])
def test_transdatato5hd_transposes_sixteen_blocks_a_repeat(emulator, element, dtype):
    body = f"""uint64_t to[16], from[16];
    for (int i = 0; i < 16; ++i) from[i] = x.GetPhyAddr() + 64 * i, to[i] = z.GetPhyAddr() + 32 * i;
    TransDataTo5HD<{element}>(to, from, {{false, false, 2, 16, 1}});"""
    assert (compute(emulator, body).view(dtype) == X.view(dtype).reshape(16, -1).T.ravel()).all()


def test_datacopypad_counts_gaps_in_bytes_outside_and_in_blocks_inside(emulator):
    body = """DataCopyPad(x, a[1], DataCopyExtParams(3, 20, 8, 1, 0), {false, 0, 0, 0});
    SYNC(MTE2_MTE3); DataCopyPad(c, x, DataCopyExtParams(3, 24, 1, 4, 0));"""
    c = emulator.run(on_one_vector_core(body), X, out=21, element="float", mixed=True).reshape(3, 7)
    assert (c[:, :5] == X[1:22].reshape(3, 7)[:, :5]).all()
    assert np.isnan(c[:, 5:]).all()


def test_each_core_knows_its_place(emulator):
    body = """if ASCEND_IS_AIC return;
    Duplicate(ub, float(100 * GetBlockNum() + 10 * GetSubBlockNum() + GetSubBlockIdx()), 8);
    SYNC(V_MTE3); DataCopy(c[8 * GetBlockIdx()], ub, DataCopyParams(1, 1));"""
    c = emulator.run(body, out=48, blocks=3, element="float", mixed=True)
    assert list(c[::8]) == [320, 321] * 3


def test_getvalue_reads_an_input_within_its_bounds(emulator):
    assert (compute(emulator, "Duplicate(z, a.GetValue(255), 256);") == X[255]).all()
    assert "out of range at test.cpp" in emulator.report("a.GetValue(4096);")


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        (COPY_IN, "Exp(z, x, 8);", "SYNC(MTE2_V);"),
        ("Exp(z, x, 8);", COPY_IN, "SYNC(V_MTE2);"),
        ("Exp(z, x, 8);", COPY_OUT, "SYNC(V_MTE3);"),
        (COPY_OUT, "Exp(z, x, 8);", "SYNC(MTE3_V);"),
        (COPY_OUT, "DataCopy(z, a, DataCopyParams(1, 1));", "SYNC(MTE3_MTE2);"),
        (COPY_OUT, COPY_OUT, "PipeBarrier<PIPE_MTE3>();"),
    ],
)
def test_races_within_a_vector_core(emulator, first, second, order):
    options = {"element": "float", "mixed": True}
    emulator.run(on_one_vector_core(first + order + second), **options)
    detail = emulator.report(on_one_vector_core(f"{first} // one\n{second} // two"), **options)
    assert emulator.site("// one") in detail
    assert emulator.site("// two") in detail


def test_a_flag_orders_only_what_its_pipe_had_done(emulator):
    def kernel(pipe):
        producer = f"{STORE} CrossCoreSetFlag<2, {pipe}>(3);"
        return f"if ASCEND_IS_AIC {{ {producer} }} else {{ CrossCoreWaitFlag(3); {READ_BACK} }}"

    emulator.run("SetSyncBaseAddr(0);" + kernel("PIPE_FIX"), mixed=True)
    detail = emulator.report(kernel("PIPE_M"), mixed=True)
    assert "vector core 0's read" in detail
    assert "core 0's write" in detail


def test_order_passes_through_a_barrier_to_other_blocks(emulator):
    def kernel(barrier):
        producer = f"if (GetBlockIdx() == 2) {STORE} CrossCoreSetFlag<2, PIPE_FIX>(0);"
        consumer = f"CrossCoreWaitFlag(0); {barrier} {READ_BACK}"
        return f"if ASCEND_IS_AIC {{ {producer} }} else {{ {consumer} }}"

    barrier = "CrossCoreSetFlag<MODE, PIPE_MTE3>(8); CrossCoreWaitFlag(8);"
    emulator.run(kernel(barrier.replace("MODE", "0")), blocks=3, mixed=True)
    for too_weak in ("", barrier.replace("MODE", "1")):
        assert "can overlap" in emulator.report(kernel(too_weak), blocks=3, mixed=True)


@pytest.mark.parametrize(
    ("cube", "vector", "words"),
    [
        (
            "CrossCoreWaitFlag(1);",
            "if (GetSubBlockIdx()) CrossCoreSetFlag<2, PIPE_V>(1);",
            "deadlock on core 0: the kernel waits at test.cpp",
        ),
        ("CrossCoreSetFlag<2, PIPE_M>(1);", "", "has no CrossCoreWaitFlag"),
        ("for (int i = 0; i < 16; ++i) CrossCoreSetFlag<2, PIPE_M>(1);", "", "count past 15"),
        ("", "Exp(ub[1], ub, 8);", "not a multiple of 32"),
        ("", "Exp(ub, ub, 40000);", "out of range"),
        (
            "",
            "Cast(ub.ReinterpretCast<bfloat16_t>(), ub, RoundMode::CAST_NONE, 8);",
            "rounding mode",
        ),
    ],
)
def test_findings(emulator, cube, vector, words):
    body = f"if ASCEND_IS_AIC {{ {cube} }} else {{ {vector} }}"
    assert words in emulator.report(body, element="float", mixed=True)


def test_only_the_cube_core_of_a_mixed_launch_passes_over_vector_instructions(emulator):
    body = "if ASCEND_IS_AIC { Exp(ub[1], ub, 8); }"
    emulator.run(body, mixed=True)
    assert "core 0 has no V pipe" in emulator.report(body)


def test_each_core_of_a_mixed_launch_passes_over_the_other_kinds_copies(emulator):
    emulator.run(f"if ASCEND_IS_AIV {{ {STORE} }} else {{ {READ_BACK} }}", mixed=True)
    assert "vector core 0 has no FIX pipe" in emulator.report(STORE, cores=(0, 1))
    assert "a tensor in UB where one in L1 is needed" in emulator.report(READ_BACK)


def test_cross_core_flags_need_a_mixed_launch(emulator):
    assert "need a mixed launch" in emulator.report("CrossCoreSetFlag<0, PIPE_M>(0);")


def test_a_waiting_core_starts_when_the_flag_rises(emulator):
    free = dict.fromkeys(["instruction_cycles", "issue_cycles", "cube_latency_cycles"], 0)
    emulator.open(**free, mixed_launch_us=0, transfer_latency_cycles=100)
    cube = "Mmad(l0c, l0a, l0b, Sizes(128, 128, 32)); CrossCoreSetFlag<2, PIPE_M>(0);"
    vector = "CrossCoreWaitFlag(0); Add(ub, ub, ub, 6400); Exp(ub, ub, 6400);"
    body = f"if ASCEND_IS_AIC {{ {cube} }} else {{ {vector} }}"
    cycles = emulator.cycles(body, element="float", mixed=True)
    assert cycles == pytest.approx(128 * 128 * 32 / 1024 + 100 + 6400 / 64 + 6400 / 32, abs=2)
