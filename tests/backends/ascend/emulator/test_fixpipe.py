"""Fixpipe's scaling, layouts and destinations."""

import numpy as np
import pytest

from tilesweep.core.status import Status

KERNELS = []
M, N = 16, 48
RNG = np.random.default_rng(0)
# Both fill four fractals: A, and then the transpose of B.
FLOATS = RNG.integers(-9, 9, (M + N, 8)).astype(np.float32)
BYTES = RNG.integers(-9, 9, (M + N, 32)).astype(np.int8)
FACTORS = RNG.uniform(0.1, 2, N).astype(np.float32)
SCALES = FACTORS.view(np.uint32).astype(np.uint64)
SIGNED = np.uint64(1 << 46)
# Of a factor's fraction, the hardware keeps 10 bits.
KEPT = (FACTORS.view(np.uint32) & 0xFFFFE000).view(np.float32)


def listed(body):
    KERNELS.append(body)
    return body


def short(value):
    return value if isinstance(value, str) and len(value) < 50 else ""


def after_mmad(body, element="float", vector=""):
    """Multiplies, with the scales in L1, the sums in `sums`, and row-major parameters in `p`."""
    return f"""if ASCEND_IS_AIV {{ {vector} return; }}
    auto sums = AS(Accumulator<{element}>, l0c);
    auto scales = AS(uint64_t, l1[1024]);
    DataCopy(l1, a, 512); DataCopy(scales, Global<uint64_t>(b_address), {N}); ALL;
    #if __NPU_ARCH__ == 2201
    LoadData(l0a, l1, Fractals(1)); LoadData(l0b, l1[128], Fractals(3));
    #else
    LoadData(l0a, l1, {{0, 0, 1, 1, 1, 1, false}}); LoadData(l0b, l1, {{1, 0, 3, 1, 4, 3, false}});
    #endif
    ALL; auto sizes = Sizes({M}, {N}, 32 / sizeof({element}));
    Mmad(sums, AS({element}, l0a), AS({element}, l0b), sizes);
    ALL; auto p = Store({M}, {N}); p.deqScalar = Global<uint64_t>(b_address)(0);
    {body}"""


def stored(output, setup, element="float", config="CFG_ROW_MAJOR", scales=""):
    call = f"Fixpipe<{output}, Accumulator<{element}>, {config}>"
    return listed(
        after_mmad(f"{setup} {call}(Global<{output}>(c_address), sums, {scales} p);", element)
    )


def product(operands):
    return operands[:M].astype(np.float32) @ operands[M:].astype(np.float32).T


def strips(matrix, width):
    return np.concatenate([matrix[:, i : i + width].ravel() for i in range(0, N, width)])


def to_int8(values, offset=0, low=-128):
    whole = np.rint(np.clip(values, -256, 255)) + offset
    return np.clip(whole, low, low + 255).astype(np.int8 if low else np.uint8)


F, B = product(FLOATS), product(BYTES)
THROUGH_REGISTERS = """LocalTensor<uint64_t> table(TPosition::C2PIPE2GM, 0, 48);
DataCopy(table, scales, 48); SetFixPipeConfig(table); PipeBarrier<PIPE_FIX>();
SetFixpipeNz2ndFlag(1, 0, 0);
DataCopyCO12DstParams store(48, 16, 48, 16, VDEQF16, 0, false, true);
DataCopy(Global<half>(c_address), sums, store);"""
THROUGH_L1 = """p.quantPre = F322F16; p.dstStride = 16;
Fixpipe<half, float, CFG_NZ>(AS(half, l1), sums, p);
SYNC(FIX_MTE3); DataCopy(c, l1, 384);"""


@pytest.mark.parametrize(
    ("body", "operands", "scales", "expected"),
    [
        (
            stored("int32_t", "p.reluEn = true;", "int8_t"),
            BYTES,
            SCALES,
            np.maximum(B, 0).astype(np.int32),
        ),
        (
            stored("half", "p.quantPre = DEQF16;", "int8_t"),
            BYTES,
            SCALES,
            (B * KEPT[0]).astype(np.float16),
        ),
        (
            stored("half", "p.quantPre = VDEQF16; p.reluEn = true;", "int8_t", scales="scales,"),
            BYTES,
            SCALES,
            (np.maximum(B, 0) * KEPT).astype(np.float16),
        ),
        (
            listed(after_mmad(THROUGH_REGISTERS, "int8_t")),
            BYTES,
            SCALES,
            (B * KEPT).astype(np.float16),
        ),
        (
            stored("int8_t", "p.quantPre = REQ8;", "int8_t"),
            BYTES,
            SCALES | SIGNED | np.uint64((512 - 7) << 37),
            to_int8(B * KEPT[0], -7),
        ),
        (
            stored("uint8_t", "p.quantPre = QF322B8_PRE;"),
            FLOATS,
            SCALES | np.uint64(100 << 37),
            to_int8(F * KEPT[0], 100, low=0),
        ),
        (
            stored(
                "int8_t",
                "p.quantPre = VQF322B8_PRE; p.dstStride = 16;",
                config="CFG_NZ",
                scales="scales,",
            ),
            FLOATS,
            SCALES | SIGNED,
            strips(to_int8(F * KEPT), 32),
        ),
        (stored("float", "p.dstStride = 32;", config="CFG_NZ"), FLOATS, SCALES, strips(F, 16)),
        (
            stored("float", "p.dstStride = 16; p.isChannelSplit = true;", config="CFG_NZ"),
            FLOATS,
            SCALES,
            strips(F, 8),
        ),
        (
            stored(
                "float",
                "p.nSize = p.dstStride = 16; p.ndNum = 3; p.srcNdStride = 1; p.dstNdStride = 256;",
            ),
            FLOATS,
            SCALES,
            strips(F, 16),
        ),
        (listed(after_mmad(THROUGH_L1)), FLOATS, SCALES, strips(F, 16).astype(np.float16)),
    ],
    ids=short,
)
def test_results(emulator, body, operands, scales, expected):
    c = emulator.run(body, operands, scales, out=expected.nbytes // 4)
    np.testing.assert_array_equal(c.view(expected.dtype), expected.ravel())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (stored("half", "p.quantPre = DEQF16;"), "quantPre must fit"),
        (stored("half", "p.quantPre = QF322F16_PRE;"), "quantPre must fit"),
        (stored("int8_t", "p.quantPre = VQF322B8_PRE;"), "needs a tensor of scales"),
        (stored("float", "p.nSize = 40;", config="CFG_NZ"), "a multiple of 16"),
        (stored("float", "p.dstStride = 31;", config="CFG_NZ"), "rows overlap"),
        (stored("float", "p.isChannelSplit = true;"), "a channel split is for"),
        (listed(after_mmad("Fixpipe(ub, sums, p);")), "only the 950"),
        (listed(after_mmad(THROUGH_L1.replace("SYNC(FIX_MTE3);", ""))), "the FIX write"),
        (
            stored(
                "int8_t", "p.quantPre = VQF322B8_PRE; DataCopy(l1[1024], a, 8);", scales="scales,"
            ),
            "the FIX read of L1",
        ),
    ],
    ids=short,
)
def test_findings(emulator, body, words):
    assert words in emulator.report(body, a=FLOATS, b=SCALES, out=M * N)


SHIFTED = stored("half", "p.quantPre = DEQF16; p.deqScalar |= 1ull << 36;", "int8_t")


def test_a_shift_of_the_sums_is_not_emulated(emulator):
    assert "bit 36" in emulator.report(SHIFTED, Status.DEVICE_FAULT, out=M * N)


def on_the_950(body):
    return listed(f"#if __NPU_ARCH__ == 3510\n{body}\n#endif")


def to_ub(setup, wait="PIPE_MTE3"):
    """Each vector core copies out the first 512 elements of its UB."""
    cube = f"""FixpipeParamsC310<> q(32, {M}, {M}, 32); {setup}
    static constexpr FixpipeConfig kToUb{{CO2Layout::ROW_MAJOR, true}};
    Fixpipe<float, float, kToUb>(ub, sums, q);
    CrossCoreSetFlag<4, PIPE_FIX>(0); CrossCoreSetFlag<4, PIPE_FIX>(16);"""
    vector = f"CrossCoreWaitFlag<4, {wait}>(0); DataCopy(c[512 * GetSubBlockIdx()], ub, 512);"
    return on_the_950(after_mmad(cube, vector=vector))


HALF = np.full(256, np.nan)
BY_COLUMNS = on_the_950(
    after_mmad(f"""FixpipeParamsC310<CO2Layout::COLUMN_MAJOR> q({N}, {M}, {M}, {M});
q.params.srcNzC0Stride = 1; q.quantPre = QF322F32_PRE; q.deqScalar = p.deqScalar;
Fixpipe<float, float, CFG_COLUMN_MAJOR>(c, sums, q);""")
)
THROUGH_UB = on_the_950("""if ASCEND_IS_AIV {
  if (GetSubBlockIdx()) return;
  DataCopy(ub, a, 128); SYNC(MTE2_MTE3); DataCopy(l1, ub, 128); CrossCoreSetFlag<4, PIPE_MTE3>(0);
} else {
  CrossCoreWaitFlag<4, PIPE_MTE1>(0);
  LoadData(l0a, l1, {0, 0, 1, 1, 1, 1, false}); LoadData(l0b, l1, {0, 0, 1, 1, 1, 1, false}); ALL;
  Mmad(l0c, l0a, l0b, Sizes(16, 16, 8)); ALL; Fixpipe(c, l0c, Store(16, 16));
}""")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (to_ub("q.subBlockId = true;"), np.r_[HALF, HALF, F[:, :32].ravel()]),
        (to_ub("q.dualDstCtl = 1;"), np.r_[F[:8, :32].ravel(), HALF, F[8:, :32].ravel(), HALF]),
        (
            to_ub("q.dualDstCtl = 2; q.dstStride = 16;"),
            np.r_[F[:, :16].ravel(), HALF, F[:, 16:32].ravel(), HALF],
        ),
        (BY_COLUMNS, (F * KEPT[0]).T.ravel()),
        (THROUGH_UB, (FLOATS[:M] @ FLOATS[:M].T).ravel()),
    ],
    ids=["second-ub", "split-m", "split-n", "column-major", "from-ub"],
)
def test_the_950(emulator, body, expected):
    emulator.open("950")
    c = emulator.run(body, FLOATS, SCALES, out=expected.size, mixed=True)
    np.testing.assert_array_equal(c, expected)


UNORDERED = to_ub("", wait="PIPE_V")
LARGE = on_the_950("Fixpipe(ub, l0c, FixpipeParamsC310<>(128, 128, 128, 128));")


def test_a_store_to_ub_takes_time_and_needs_a_cross_core_flag(emulator):
    free = dict.fromkeys(["instruction_cycles", "issue_cycles", "mixed_launch_us"], 0)
    emulator.open("950", **free, fixpipe_elements_per_cycle=64)
    assert emulator.cycles(LARGE, mixed=True) == pytest.approx(128 * 128 / 64, abs=2)
    assert "no cross-core flag orders them" in emulator.report(UNORDERED, out=1024, mixed=True)
