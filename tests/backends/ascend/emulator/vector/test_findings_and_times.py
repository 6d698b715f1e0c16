"""What the vector unit refuses, which of its accesses are ordered, and how long it takes."""

import numpy as np
import pytest

from tilesweep.core.status import Status
from vector_kernels import ONE_VECTOR_CORE, VectorKernels, operands

KERNELS = VectorKernels()
H = "auto h = AS(half, x), g = AS(half, z);"
REREAD = "is read after this instruction wrote it"
NONE = "RoundMode::CAST_NONE"

MISUSES = {
    "Abs(x[64], x, 256);": REREAD,
    "Add(x, x, y, 64, 2, {1, 1, 1, 0, 0, 8});": REREAD,
    "Div(x, y, x, 64, 2, {1, 1, 1, 0, 8, 0});": REREAD,
    f"Cast(x, AS(half, x), {NONE}, 256);": REREAD,
    "WholeReduceSum(x[64], x, 64, 2, 1, 1, 8);": REREAD,
    "Brcb(x[8], x, 2, {1, 8});": REREAD,
    "uint32_t to[] = {8, 8}, from[] = {8, 1}; Broadcast<float, 2, 1>(x, x, to, from);": REREAD,
    "Abs(x, x[8], 64);": "overlaps the destination in part",
    "Mul(x, y, x, 64, 1, {1, 1, 0, 8, 8, 8});": "overlaps the destination in part",
    "Brcb(x, x, 1, {1, 8});": "in place",
    "Silu(x, x, 8);": "must not overlap",
    "TBuf<> unset; Abs(unset.Get<float>(), x, 8);": "its TBuf has had no InitBuffer",
    "ClampMax(z, x, AS(uint8_t, z), 1, 8);": "must not overlap",
    "AscendC::Sum(x, x, {2, 8, 8});": "must not overlap",
    "Mean(z, x, {2, 9, 9});": "padded to whole blocks",
    "SoftMax(z, x, tmp[3584], SoftMaxTiling{}, {2, 64, 2, 64});": "too small",
    "SoftMax<float, false, true>(z, x, SoftMaxTiling{}, {2, 64, 2, 64});": "isBasicBlock",
    "SoftMax(z, x, SoftMaxTiling{}, {17, 64, 17, 64});": "out of range",
    "Tanh(z, x, AS(uint8_t, x), 8);": "must not overlap",
    "Gelu(z, x, tmp[3584], 8);": "too small",
    "Transpose(z, x, tmp, {1, 7, 2, 4, TransposeType::TRANSPOSE_NCHW2NHWC});": "too small",
    "Abs(z, x, 64, 1, {0, 1, 8, 8});": "block stride must not be 0",
    "SetMaskCount(); Abs(z, x, 64, 1, {});": "must be a number of elements",
    "SetMaskCount(); ReduceMax(z, x, y, 64);": "needs SetMaskNorm",
    "ShiftLeft(AS(int16_t, z), AS(int16_t, x), 17, 8);": "a shift must be",
    f"{H} Cast(g, AS(int32_t, x), {NONE}, 8);": "needs SetDeqScale",
    f"{H} Cast(g, AS(int4b_t, x), {NONE}, 7);": "whole bytes",
    f"{H} uint64_t m[] = {{6, 0}}; Cast(g, AS(int4b_t, x), {NONE}, m, 1, {{}});": "whole bytes",
    "Compares(tmp, AS(int32_t, x), 0, CMPMODE::LT, 64);": "only with CMPMODE::EQ",
    "Select(z, tmp, x, y, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);": "takes a scalar",
    "WholeReduceSum(z, x, 8, 256, 1, 1, 0);": "up to 255 repeats",
    "WholeReduceMax(z[1], x, 8, 1, 1, 1, 8);": "not a multiple of 8",
    f"{H} BlockReduceSum(g[4], h, 1, 128, 1, 1, 8);": "not a multiple of 16",
    "Add(z, x, y[4], 8);": "not a multiple of 32",
    "Gather(z, x, AS(uint32_t, y), 2, 8);": "not aligned",
    "uint64_t kept; GatherMask(z, x, 8, false, 0, {1, 1, 8, 0}, kept);": "patterns are 1 to 7",
    "uint32_t to[] = {4, 5}, from[] = {1, 5}; Broadcast<float, 2, 0>(z, x, to, from);": "blocks",
    "uint16_t n[] = {4, 4, 4, 4}; MrgSort(z, {x, y, x, y}, {n, false, 15, 2});": "adjacent lists",
    "Abs(z, x, 8, 2, {1, 1, 8, 128});": "out of range",
    "Gather(z, x, AS(uint32_t, y), 4096, 8);": "out of range",
    "ReduceMax(z, x, y[1016], 1024);": "out of range",
    "Select(z, tmp[4064], x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 512);": "out of range",
}
NOT_EMULATED = [
    "SetMaskCount(); Copy(z, x, 8, 1, {1, 1, 8, 8});",
    "uint16_t n[] = {4, 4, 4, 4}; MrgSort(z, {x, y, x, y}, {n, true, 15, 1});",
    "GetAccVal<float>();",
    "SoftMax(z, x, SoftMaxTiling{});",
]
REFUSALS = [
    *(
        pytest.param(KERNELS.add(text), Status.HAZARD, words, id=text)
        for text, words in MISUSES.items()
    ),
    *(
        pytest.param(KERNELS.add(text), Status.DEVICE_FAULT, "not emulated", id=text)
        for text in NOT_EMULATED
    ),
]


@pytest.mark.parametrize(("kernel", "status", "words"), REFUSALS)
def test_refusals(emulator, kernel, status, words):
    detail = emulator.report(kernel, status, **operands())
    assert words in detail
    assert "at test.cpp:" in detail


def test_the_950_has_subs_and_divs_and_its_tanh_needs_no_scratch_space(emulator):
    kernel = VectorKernels().add(
        "Tanh(y, x, tmp[4064], 8);"
        "Subs(z, x, 1, 1); Subs(z[8], 1, x, 1); Divs(z[16], x, 2, 1); Divs(z[24], 2, x, 1);"
    )
    emulator.open("950")
    z = emulator.run(kernel, **operands(np.float32([8])))
    assert list(z[:32:8]) == [7, -7, 4, 0.25]


def test_an_instruction_takes_only_its_own_types(emulator, caplog):
    calls = {
        "Div": "Div(i, i, i, 8)",
        "Add": "Add(bf, bf, bf, 8)",
        "And": "And(i, i, i, 8)",
        "Exp": "Exp(i, i, 64, 1, {})",
        "Axpy": "Axpy(AS(half, ub), ub, 1, 8)",
        "Duplicate": "Duplicate(AS(int8_t, ub), 1, 8)",
        "Cast": f"Cast(AS(int8_t, ub), ub, {NONE}, 8)",
        "Select": "Select(i, AS(uint8_t, ub), i, i, SELMODE::VSEL_CMPMASK_SPR, 8)",
    }
    body = "auto i = AS(int32_t, ub); auto bf = AS(bfloat16_t, ub);" + ";".join(calls.values())
    with pytest.raises(AssertionError, match=r"static.assert"):
        emulator.run(body + ";", **ONE_VECTOR_CORE)
    assert [name for name in calls if f"{name} doesn't" not in caplog.text] == []


# An instruction, a tensor that it reads, and one that it writes.
ACCESSES = [
    ("Add(z, x, y, 8, 2, {1, 1, 1, 8, 8, 16});", "y[128]", "z[64]"),
    ("Compare(tmp, x, y, CMPMODE::LT, 64);", "y[56]", "AS(float, tmp)"),
    ("Select(z, tmp, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8);", "AS(float, tmp)", "z"),
    ("WholeReduceMax(z, x, 64, 2, 8, 1, 8);", "x[120]", "z[16]"),
    ("Gather(z, x, AS(uint32_t, y), 64, 8);", "x[16]", "z"),
    ("uint64_t kept; GatherMask(z, x, 1, false, 0, {1, 1, 8, 0}, kept);", "x[56]", "z[24]"),
    ("Sort32(z, x, AS(uint32_t, y), 1);", "y[24]", "z[56]"),
    ("Sigmoid(z, x, tmp, 8);", "x", "AS(float, tmp[4064])"),
]
RACES = [
    pytest.param(
        KERNELS.add(f"{first}\n{second}"),
        KERNELS.add(f"{first} SYNC({flag}); {second}"),
        id=f"{first} {flag}",
    )
    for first, read, written in ACCESSES
    for second, flag in [
        (f"DataCopy({read}, a, 8);", "V_MTE2"),
        (f"DataCopy(c, {written}, 8);", "V_MTE3"),
    ]
]


@pytest.mark.parametrize(("racing", "ordered"), RACES)
def test_each_operand_needs_its_flag(emulator, racing, ordered):
    emulator.run(ordered, **operands())
    assert "missing synchronisation" in emulator.report(racing, **operands())


NEED_NO_FLAG = [
    KERNELS.add("ALL; Add(z, x, y, 8, 2, {}); DataCopy(x[8], a, 56); DataCopy(c, z[8], 56);"),
    KERNELS.add("ReduceSum(z, x, y, 256); DataCopy(c, z, 8);"),
    KERNELS.add("ReduceMax(z, x, y, 256); DataCopy(c, z, 8);"),
]
VECTOR_UNIT_STORES = KERNELS.add("ReduceMax(z, x, y, 64, true); DataCopy(c, z, 8);")


def test_masked_lanes_and_results_that_the_scalar_unit_stores_need_no_flag(emulator):
    for kernel in NEED_NO_FLAG:
        emulator.run(kernel, **operands())
    assert "missing synchronisation" in emulator.report(VECTOR_UNIT_STORES, **operands())


# In cycles, from the reference's table of rates.
TIMES = {
    "Add(z, x, y, 1000);": 16,
    "Add(g, h, h, 1000);": 8,
    "Add(z, x, y, 1, 16, {});": 16,
    "Sqrt(g, h, 1000);": 32,
    "Ln(z, x, 64, 16, {});": 32,
    "Reciprocal(z, x, 1024);": 16,
    "MulAddDst(z, x, y, 1024);": 32,
    "MulAddDst(z, x, x, 1024);": 16,
    f"Cast(g, AS(int4b_t, x), {NONE}, 1024);": 8,
    "Cast(AS(int64_t, z), x, RoundMode::CAST_RINT, 512);": 16,
    "Compare(tmp, x, y, CMPMODE::LT, 1024);": 16,
    "Select(z, tmp, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 1024);": 17,
    "WholeReduceSum(z, x, 64, 16, 1, 1, 8);": 112,
    "BlockReduceSum(z, x, 16, 64, 1, 1, 8);": 16,
    "BlockReduceSum(g, h, 16, 128, 1, 1, 8);": 112,
    "PairReduceSum(g, h, 16, 128, 1, 1, 8);": 16,
    "ReduceMax(z, x, y, 1024);": 119,
    "Gather(z, x, AS(uint32_t, y), 0, 1000);": 200,
    "Gatherb(AS(uint32_t, z), AS(uint32_t, x), AS(uint32_t, y), 16, {});": 48,
    "uint64_t kept; GatherMask(z, x, 1, false, 0, {1, 16, 8, 0}, kept);": 32,
    "Sort32(z, x, AS(uint32_t, y), 4);": 64,
    "Silu(z, x, 1024);": 2 * 16 + 2 * 32,
}
IDLE = KERNELS.add("")
TIMED = [pytest.param(KERNELS.add(f"{H} {text}"), time, id=text) for text, time in TIMES.items()]


@pytest.mark.parametrize(("kernel", "cycles"), TIMED)
def test_times(emulator, kernel, cycles):
    emulator.open(instruction_cycles=0, issue_cycles=0, clock_mhz=1)
    taken = emulator.cycles(kernel, **operands()) - emulator.cycles(IDLE, **operands())
    assert taken == pytest.approx(cycles, abs=0.1)
