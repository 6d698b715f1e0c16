"""Cast in every pair of types and every rounding mode, and the scalar number types."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from vector_kernels import TYPES, VectorKernels, assert_stores, operands

KERNELS = VectorKernels()
MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
NONE, NAMED = MODES[:1], MODES[1:6]
FLOATS = ("half", "bfloat16_t", "float")
# The reference's table for A2, without int4b_t and the scaled cast.
PAIRS = {
    ("int8_t", "half"): NONE,
    ("uint8_t", "half"): NONE,
    ("int16_t", "half"): NONE + NAMED,
    ("int16_t", "float"): NONE,
    ("half", "int8_t"): NONE + NAMED,
    ("half", "uint8_t"): NONE + NAMED,
    ("half", "int16_t"): NAMED,
    ("half", "int32_t"): NAMED,
    ("half", "float"): NONE,
    ("bfloat16_t", "int32_t"): NAMED,
    ("bfloat16_t", "float"): NONE,
    ("int32_t", "int16_t"): NONE,
    ("int32_t", "float"): NONE + NAMED,
    ("int32_t", "int64_t"): NONE,
    ("float", "int16_t"): NAMED,
    ("float", "half"): MODES,
    ("float", "bfloat16_t"): NAMED,
    ("float", "int32_t"): NAMED,
    ("float", "float"): NAMED,
    ("float", "int64_t"): NAMED,
    ("int64_t", "int32_t"): NONE,
    ("int64_t", "float"): NAMED,
}
COUNT = 300


def samples(element):
    """Return ties, their neighbours, the limits of every type, and values of all sizes."""
    rng, dtype = np.random.default_rng(0), TYPES[element]
    if element not in FLOATS:
        limits = np.iinfo(dtype)
        ties = [2049, 2051, 2**24 + 1, 2**24 + 3, 2**60 + 2**36, 2**60 + 2**36 + 1]
        edges = [limits.min, limits.max, *ties, *(-tie for tie in ties)]
        edges = np.array([value for value in edges if limits.min <= value <= limits.max], dtype)
        others = rng.integers(limits.min, limits.max, COUNT, dtype)
        return np.r_[edges, others >> rng.integers(0, limits.bits, COUNT, dtype)][:COUNT]
    edges = [0, 0.5, 1.5, 2.5, 127.5, 255.5, 1 + 2**-11, 1 + 2**-8, 2**-25, 65519, 65520, 2**31]
    edges += [2**63, 3.4e38, np.inf, np.nan]
    others = rng.normal(size=COUNT) * 2.0 ** rng.integers(-26, 20, COUNT)
    with np.errstate(over="ignore"):
        return np.r_[edges, np.negative(edges), others][:COUNT].astype(np.float32).astype(dtype)


def to_integer(value, mode):
    down, up = math.floor(value), math.ceil(value)
    away = math.floor(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)
    others = {"FLOOR": down, "CEIL": up, "ROUND": away, "TRUNC": math.trunc(value)}
    return (others | {"ODD": down if down % 2 else up}).get(mode, round(value))


def converted(value, src, dst, mode):
    """Return what Cast should give, by exact arithmetic."""
    value = float(value) if src in FLOATS else int(value)
    if dst not in FLOATS:
        limits = np.iinfo(TYPES[dst])
        whole = (
            0
            if math.isnan(value)
            else value
            if math.isinf(value)
            else to_integer(Fraction(value), mode)
        )
        return min(max(whole, limits.min), limits.max)
    if not math.isfinite(value):
        return value
    if src == dst:
        return float(to_integer(Fraction(value), mode))
    limits = ml_dtypes.finfo(TYPES[dst])
    exponent = math.frexp(value)[1] - 1 if src in FLOATS else abs(value).bit_length() - 1
    step = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = float(to_integer(Fraction(value) / step, mode) * step)
    if abs(rounded) <= float(limits.max):
        return rounded
    inwards = mode in ("TRUNC", "ODD", "FLOOR" if value > 0 else "CEIL")
    return math.copysign(float(limits.max) if inwards else math.inf, value)


CASTS = {
    pair: KERNELS.add(f"Cast(z, x, RoundMode(a.GetValue(1024)), {COUNT});", *pair) for pair in PAIRS
}


@pytest.mark.parametrize(("src", "dst"), PAIRS)
def test_a_pair_rounds_in_its_modes_and_refuses_the_others(emulator, src, dst):
    x, kernel = samples(src), CASTS[src, dst]
    for number, mode in enumerate(MODES):
        y = np.float32([number])
        if mode in PAIRS[src, dst]:
            expected = np.array([converted(value, src, dst, mode) for value in x], TYPES[dst])
            assert_stores(emulator, kernel, expected, x, y)
        else:
            assert "rounding mode" in emulator.report(kernel, **operands(x, y))
            emulator.open()


TO_INT4 = KERNELS.add("Cast(z, x, RoundMode::CAST_FLOOR, 300);", "half", "int4b_t")
FROM_INT4 = KERNELS.add("Cast(z, x, RoundMode::CAST_NONE, 300);", "int4b_t", "half")


def test_int4_packs_two_to_a_byte_low_half_first(emulator):
    x = np.random.default_rng(0).uniform(-10, 10, 300).astype(np.float16)
    values = np.clip(np.floor(x), -8, 7).astype(np.int8)
    packed = values[::2] & 15 | values[1::2] << 4
    assert_stores(emulator, TO_INT4, packed, x)
    assert_stores(emulator, FROM_INT4, values.astype(np.float16), packed)


SCALED = KERNELS.add(
    "SetDeqScale(half(0.01)); Cast(z, x, RoundMode::CAST_CEIL, 300);", "int32_t", "half"
)


def test_int32_to_half_scales_and_ignores_the_mode(emulator):
    x = np.random.default_rng(0).integers(-(10**6), 10**6, 300, np.int32)
    assert_stores(emulator, SCALED, (x * float(np.float16(0.01))).astype(np.float16), x)


SCALARS = {
    "half(0.1f)": np.float16(0.1),
    "half(65520)": np.inf,
    "half(1e-7)": np.float16(1e-7),
    # Rounding to float first would make this a tie.
    "half(1 + 0x1p-11 + 0x1p-40)": 1 + 2**-10,
    "half(2048) + half(1)": 2048,
    "half(2048) + 1": 2048,
    "half(2048) + 1.0f": 2049,
    "half(1) / half(3)": np.float16(1 / 3),
    "-half(3) * half(2) - half(1)": -7,
    "[] { half sum = 2047; sum += 2; return sum; }()": 2048,
    "half(-1) < half(0.5) && half(0.0f) == half(-0.0f) && half(2) > 1": 1,
    "bfloat16_t(257) + bfloat16_t(1)": 256,
    "bfloat16_t(half(1.5))": 1.5,
    "ToFloat(ToBfloat16(259.0f))": 260,
    "Cast(Cast(259.0f))": 260,
    "(Cast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f))": -3,
    "(ScalarCast<float, half, RoundMode::CAST_ODD>(2048.5f))": 2050,
    "int(int4b_t(-3))": -3,
    "GetBitCount<1>(0x71) + 100 * ScalarGetCountOfValue<0>(0x71)": 6004,
    "GetSFFValue<1>(0x70) + 100 * ScalarGetSFFValue<0>(7) + 1000 * GetSFFValue<1>(0)": -696,
    "CountLeadingZero(0x70) + 100 * ScalarCountLeadingZero(0)": 6457,
}
STORE_SCALARS = KERNELS.add(
    "".join(f"z.SetValue({at}, float({text}));\n" for at, text in enumerate(SCALARS))
)


def test_scalars(emulator):
    assert_stores(emulator, STORE_SCALARS, np.float32(list(SCALARS.values())))
