"""The bias table, and stores that add to global memory."""

import numpy as np
import pytest

from tilesweep.core.status import Status

# A is 32 x 32 bytes of ones, and so is B. The bias is in `b`.
PRODUCT = """
constexpr int w = 32 / sizeof(E);
DataCopy(l1, a, Rows(32, w)); ALL;
#if __NPU_ARCH__ == 2201
LoadData(l0a, l1, Fractals(2)); LoadData(l0b, l1, Fractals(2));
#else
LoadData(l0a, l1, LoadData2DParamsV2{0, 0, 2, 1, 2, 2, false});
LoadData(l0b, l1, LoadData2DParamsV2{0, 0, 2, 1, 2, 2, false});
#endif
ALL;
"""
BIAS = """
LocalTensor<%s> in_l1(TPosition::C1, 4096, 2048); LocalTensor<Sum> table(TPosition::C2, 0, 2048);
DataCopy(in_l1, Global<decltype(in_l1)::PrimType>(b_address), DataCopyParams(1, 8)); ALL;
"""
STORE = "Fixpipe(c, l0c, Store(32, 32));"
BIASED = "Mmad(l0c, l0a, l0b, table[16], Sizes(32, 32, w, false)); ALL;" + STORE
COMPUTED = PRODUCT + "Mmad(l0c, l0a, l0b, Sizes(32, 32, w)); ALL;"
# The first core writes, and then all add.
SHARED = (
    "if ASCEND_IS_AIV { return; }"
    + COMPUTED
    + """auto out = Global<%s>(c_address); auto store = Store(32, 32, %s);
if (GetBlockIdx() == 0) Fixpipe(out, l0c, store);
CrossCoreSetFlag<0, PIPE_FIX>(0); CrossCoreWaitFlag(0);
SetAtomicAdd<decltype(out)::PrimType>();
// Last of all, so that it adds to what the others have left.
if (GetBlockIdx() == 0) for (int i = 0; i < 500; ++i) PipeBarrier<PIPE_FIX>();
Fixpipe(out, l0c, store); SetAtomicNone();"""
)


@pytest.mark.parametrize(
    ("arch", "element", "bias_type", "length"),
    [
        ("a2", "half", "float", 2),
        ("a2", "half", "half", 1),
        ("a2", "int8_t", "int32_t", 2),
        ("950", "half", "float", 4),
    ],
)
def test_every_row_starts_as_the_bias(emulator, arch, element, bias_type, length):
    emulator.open(arch)
    integers = element == "int8_t"
    bias = np.arange(128).astype({"float": "f4", "half": "f2", "int32_t": "i4"}[bias_type])
    load = f"DataCopy(table[16], in_l1, DataCopyParams(1, {length})); ALL;"
    ones = np.ones(1024, np.int8 if integers else np.float16)
    body = PRODUCT + BIAS % bias_type + load + BIASED
    c = emulator.run(body, ones, bias, out=1024, element=element)
    depth = 32 // ones.itemsize
    assert ((c.view(np.int32) if integers else c).reshape(32, 32) == depth + bias[:32]).all()


@pytest.mark.parametrize(
    ("arch", "load", "finding"),
    [
        ("a2", "table[16], in_l1, DataCopyParams(1, 2));", "M read of the bias table byte 64 can"),
        ("a2", "table, in_l1, DataCopyParams(1, 17));", "the buffer ends at 1024"),
        ("950", "table, in_l1, DataCopyParams(1, 130));", "the buffer ends at 4096"),
        ("950", "table, in_l1, DataCopyParams(1, 3));", "an even blockLen"),
        ("a2", "table[8], in_l1, DataCopyParams(1, 2));", "32 is not a multiple of 64"),
    ],
)
def test_the_bias_table_is_checked(emulator, arch, load, finding):
    emulator.open(arch)
    assert finding in emulator.report(f"{PRODUCT}{BIAS % 'float'}DataCopy({load}{BIASED}", out=1024)


def test_starting_at_zero_wins_over_a_bias(emulator):
    body = PRODUCT + BIAS % "float" + BIASED.replace("w, false", "w, true")
    assert (emulator.run(body, out=1024) == 16).all()


@pytest.mark.parametrize(
    ("element", "output", "cast", "dtype"),
    [
        ("half", "float", "NoQuant", "f4"),
        ("half", "half", "F322F16", "f2"),
        ("int8_t", "int32_t", "NoQuant", "i4"),
    ],
)
def test_cores_add_in_any_order_and_a_sample_keeps_its_marks(
    emulator, element, output, cast, dtype
):
    ones = np.ones(1024, np.int8 if element == "int8_t" else np.float16)
    arguments = {"a": ones, "out": 1024, "blocks": 3, "mixed": True, "element": element}
    c = emulator.run(SHARED % (output, cast), **arguments).view(dtype)[:1024]
    assert (c == 4 * 32 // ones.itemsize).all()

    emulator.device.compute_sample(True)
    emulator.device.run(emulator.call)
    assert (emulator.device.download(emulator.output, 0, c.nbytes) == 0xFE).all()


def test_an_add_races_with_a_plain_store(emulator):
    body = COMPUTED + f"if (GetBlockIdx()) SetAtomicAdd<float>(); {STORE} DisableDmaAtomic();"
    assert "atomic add" in emulator.report(body, out=1024, blocks=2)


def test_atomic_add_must_be_off_at_the_end(emulator):
    report = emulator.report("SetAtomicAdd<float>();")
    assert f"{emulator.site('SetAtomicAdd')}: the kernel ends with atomic add on" in report


@pytest.mark.parametrize(
    ("body", "what"),
    [
        (f"SetAtomicAdd<half>(); {STORE}", "another type"),
    ],
)
def test_other_atomic_adds_are_not_emulated(emulator, body, what):
    assert what in emulator.report(body, Status.DEVICE_FAULT, out=1024)
