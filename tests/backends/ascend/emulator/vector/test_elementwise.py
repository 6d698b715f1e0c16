"""Each elementwise instruction against numpy, and the masks and strides that they share."""

import math

import numpy as np
import pytest

from vector_kernels import TYPES, VectorKernels, assert_stores

KERNELS = VectorKernels()
COUNT = 200
FLOATS = ("half", "float")
ARITHMETIC = (*FLOATS, "int16_t", "int32_t")
SHORTS = ("int16_t", "uint16_t")


def samples(element):
    """Return x and y. They start with every pair of the type's edge values."""
    dtype, rng = TYPES[element], np.random.default_rng(0)
    if element in FLOATS:
        values = rng.uniform(-4, 4, (2, COUNT)).astype(dtype)
        most, least = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
        edges = np.array([0, least, most, -most, np.inf, -np.inf, np.nan], dtype)
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, (2, COUNT), dtype)
        edges = np.array([0, 1, limits.min, limits.max], dtype)
    values[:, : edges.size**2] = np.repeat(edges, edges.size), np.tile(edges, edges.size)
    return values


def relu(x):
    return np.maximum(x, x.dtype.type(0))


def shift_left_under_the_sign(x, bits):
    sign = x.dtype.type(np.iinfo(x.dtype).min)
    return (x << bits) & ~sign | x & sign


# The instruction, with # for the count or the mask.
EXACT = [
    ("Add(z, x, y, #)", ARITHMETIC, np.add),
    ("Sub(z, x, y, #)", ARITHMETIC, np.subtract),
    ("Mul(z, x, y, #)", ARITHMETIC, np.multiply),
    ("Div(z, x, y, #)", FLOATS, np.divide),
    ("Max(z, x, y, #)", ARITHMETIC, np.maximum),
    ("Min(z, x, y, #)", ARITHMETIC, np.minimum),
    ("And(z, x, y, #)", SHORTS, np.bitwise_and),
    ("Or(z, x, y, #)", SHORTS, np.bitwise_or),
    ("Not(z, x, #)", SHORTS, lambda x, y: ~x),
    ("AddRelu(z, x, y, #)", (*FLOATS, "int16_t"), lambda x, y: relu(x + y)),
    ("SubRelu(z, x, y, #)", (*FLOATS, "int16_t"), lambda x, y: relu(x - y)),
    ("Adds(z, x, 3, #)", ARITHMETIC, lambda x, y: x + 3),
    ("Muls(z, x, -3, #)", ARITHMETIC, lambda x, y: x * -3),
    ("Maxs(z, x, -1, #)", ARITHMETIC, lambda x, y: np.maximum(x, -1)),
    ("Mins(z, x, 2, #)", ARITHMETIC, lambda x, y: np.minimum(x, 2)),
    ("LeakyRelu(z, x, 0.1, #)", FLOATS, lambda x, y: np.where(x < 0, x * 0.1, x)),
    ("Relu(z, x, #)", (*FLOATS, "int32_t"), lambda x, y: relu(x)),
    ("Abs(z, x, #)", FLOATS, lambda x, y: abs(x)),
    ("Sqrt(z, x, #)", FLOATS, lambda x, y: np.sqrt(x)),
    ("ShiftLeft(z, x, 3, #)", ("uint16_t", "uint32_t"), lambda x, y: x << 3),
    ("ShiftLeft(z, x, 3, #)", ("int16_t", "int32_t"), lambda x, y: shift_left_under_the_sign(x, 3)),
    ("ShiftRight(z, x, 3, #)", (*SHORTS, "int32_t", "uint32_t"), lambda x, y: x >> 3),
    ("Adds(z, y, 0, #); Axpy(z, x, 3, #)", FLOATS, lambda x, y: x * 3 + y),
    ("Adds(z, y, 0, #); MulAddDst(z, x, x, #)", FLOATS, lambda x, y: x * x + y),
    ("Adds(z, y, 0, #); FusedMulAdd(z, x, x, #)", FLOATS, lambda x, y: x * y + x),
    ("Adds(z, y, 0, #); MulAddRelu(z, x, x, #)", FLOATS, lambda x, y: relu(x * y + x)),
]
ROUNDED = [
    ("Exp(z, x, #)", FLOATS, lambda x, y: np.exp(x)),
    ("Ln(z, x, #)", FLOATS, lambda x, y: np.log(x)),
]


def cases(table, rtol):
    for text, elements, function in table:
        for element in elements:
            # The form with a mask takes the last type only, to keep the build short.
            for form in [str(COUNT), "50, 1, {}"] if element == elements[-1] else [str(COUNT)]:
                instructions = text.replace("#", form) + ";"
                count = int(form.split(",")[0])
                arguments = (KERNELS.add(instructions, element), element, count, function)
                yield pytest.param(*arguments, rtol.get(element, 0), id=f"{element} {instructions}")


@pytest.mark.parametrize(
    ("kernel", "element", "count", "function", "rtol"),
    [*cases(EXACT, {}), *cases(ROUNDED, {"half": 1e-3, "float": 3e-7})],
)
def test_arithmetic(emulator, kernel, element, count, function, rtol):
    x, y = samples(element)
    with np.errstate(all="ignore"):
        expected = function(x, y)[:count]
    assert expected.dtype == x.dtype
    assert_stores(emulator, kernel, expected, x, y, rtol)


X, Y = np.random.default_rng(1).uniform(-4, 4, (2, 1024)).astype(np.float32)
HX, HY = X.astype(np.float16), Y.astype(np.float16)
WIDE_X, WIDE_Y = HX.astype(np.float32), HY.astype(np.float32)
IX, IY = (60 * X).astype(np.int16), (60 * Y).astype(np.int16)
LANE = np.arange(256)


def only(values, active):
    return np.ma.array(values[: active.size], mask=~active)


def saturated(values, dtype):
    return np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def case(instructions, expected, x=X, y=Y, rtol=0.0):
    return KERNELS.case(instructions, expected, x, y, rtol)


def swish(x, beta=1.0):
    return x / (1 + np.exp(-beta * x))


def gelu(x):
    x = x.astype(float)
    return (x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))).astype("f4")


MIXED_TYPES = [
    case("Duplicate(z, 1, 99); Axpy(z, x, 3, 99);", 3 * WIDE_X[:99] + 1, HX),
    case("Duplicate(z, 1, 99); MulAddDst(z, x, y, 99);", (WIDE_X * WIDE_Y + 1)[:99], HX, HY),
    case("AddReluCast(z, x, y, 99);", relu(X + Y)[:99].astype(np.float16)),
    case("AddReluCast(z, x, y, 300);", saturated(relu(IX + IY), np.int8)[:300], IX, IY),
    case("SubReluCast(z, x, y, 300);", saturated(relu(IX - IY), np.int8)[:300], IX, IY),
    case("SubReluCast(z, x, y, 300);", saturated(relu(HX - HY), np.int8)[:300], HX, HY),
    case("MulCast(z, x, y, 300);", saturated(HX * (30 * HY), np.uint8)[:300], HX, 30 * HY),
    case("ShiftRight(z, x, 2, 128, 1, {}, true);", (IX[:128] + 2) >> 2, IX),
]
# The inputs and results that AscendC's reference shows.
ESTIMATES = [
    case(
        "Reciprocal(z, x, 7);",
        np.float16([-0.1396, -0.1382, 0.5645, -0.748, 0.2231, np.inf, 0]),
        np.float16([-7.152, -7.24, 1.771, -1.339, 4.473, 0, np.inf]),
    ),
    case(
        "Rsqrt(z, x, 7);",
        np.float16([1.094, 0.676, 0.6113, 0.6562, 0.4316, np.inf, np.nan]),
        np.float16([0.8335, 2.2, 2.672, 2.312, 5.36, 0, -1]),
    ),
]
FILLS = [
    *(
        case(f"Duplicate(z, 7, {COUNT});", np.full(COUNT, 7, TYPES[name]))
        for name in ("half", "bfloat16_t", "float", "int16_t", "uint32_t")
    ),
    case("Duplicate(z, -2, 16, 2, 2, 1);", np.full(32, -2, np.int32)),
    case("CreateVecIndex(z, -5, 200);", np.arange(-5, 195, dtype=np.int32)),
    case("CreateVecIndex(z, 0.5, 3, 2, 1, 8);", only(np.float16(LANE + 0.5), LANE % 128 < 3)),
    case("Arange(z, 4, -0.5, 100);", np.float32(4 - 0.5 * LANE[:100])),
]
BITS = "uint64_t bits[] = {0x5555555555555555, 0xF};"
MASKS = [
    case("Add(z, x, y, 20, 4, {});", only(X + Y, LANE % 64 < 20)),
    case("Add(z, x, y, 100, 2, {});", (X + Y)[:128]),
    case("Add(z, x, y, 0, 2, {}); Add(z, x, y, 64, 0, {}); Add(z, x, y, 0);", X[:0]),
    case(f"{BITS} Add(z, x, y, bits, 4, {{}});", only(X + Y, LANE % 2 == 0)),
    case(
        f"{BITS} Add(z, x, y, bits, 2, {{}});",
        only(HX + HY, np.tile(np.r_[LANE[:64] % 2 == 0, LANE[:64] < 4], 2)),
        HX,
        HY,
    ),
    case(
        "SetVectorMask<float>(0, 0xF0); Abs<float, false>(z, x, MASK_PLACEHOLDER, 4, {});",
        only(abs(X), LANE % 64 // 4 == 1),
    ),
    case("SetVectorMask<float>(9); Adds<float, false>(z, x, 1, 200);", X[:9] + 1),
    case("SetVectorMask<float>(9); ResetMask(); Abs<float, false>(z, x, 1, 2, {});", abs(X[:128])),
    # A mask stays set for the next instruction, but a form with a count resets it and its mode.
    case("Abs(y, x, 5, 1, {}); Abs<float, false>(z, x, 64, 1, {});", abs(X[:5])),
    case(
        "SetMaskCount(); SetVectorMask<float>(0, 5); Abs(y, x, 8);"
        "Abs<float, false>(z, x, 0, 2, {});",
        abs(X[:128]),
    ),
    case(
        "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(150);"
        "Add<float, false>(z, x, y, 0, 1, {1, 1, 1, 8, 8, 0});",
        X[:150] + np.tile(Y[:64], 3)[:150],
    ),
    case("SetMaskCount(); SetMaskNorm(); Abs(z, x, 3, 1, {});", abs(X[:3])),
]
STRIDES = [
    case("Abs(z, x, 64, 2, {1, 2, 8, 16});", abs(X[:256].reshape(16, 2, 8)[:, 0])),
    case(
        "Abs(z, x, 64, 2, {2, 1, 16, 8});",
        only(abs(X).reshape(-1, 8).repeat(2, 0).ravel(), LANE // 8 % 2 == 0),
    ),
    case(
        "Sub(z, x, y, 64, 2, {1, 1, 0, 8, 8, 1});",
        X[:128].reshape(2, 8, 8) - Y[:16].reshape(2, 1, 8),
    ),
    case(
        "Cast(z, x, RoundMode::CAST_NONE, 64, 2, {1, 2, 8, 8});",
        WIDE_X[:256].reshape(8, 2, 16)[:, 0],
        HX,
    ),
]
# The overlaps that the reference allows, or that read every byte before they write it.
OVERLAPS = [
    case(
        "Duplicate(z, 0, 64); Add(z, x, z, 64, 3, {1, 1, 1, 0, 8, 0});",
        X[:64] + X[64:128] + X[128:192],
    ),
    case(
        "Adds(z, x, 0, 64); Copy(z, z, 64, 3, {1, 1, 8, 0});",
        np.tile(X[:64], 3),
    ),
    case(
        "auto h = AS(half, z[256]); Cast(h, x, RoundMode::CAST_NONE, 512);"
        "Cast(z, h, RoundMode::CAST_NONE, 512);",
        WIDE_X[:512],
    ),
    case(
        "Cast(AS(half, x), x, RoundMode::CAST_NONE, 512); Abs(z, AS(half, x), 512);",
        abs(HX[:512]),
    ),
]
SCALARS = [
    case(
        "z(0) = min(-1, 3); z(1) = min(1.5f, 2.5f); z(2) = min(1LL << 32, 1LL << 33);"
        "z(3) = max(-2, -3); z(4) = max(half(0.5f), half(0.25f)); z(5) = min(7u, sizeof(half));",
        np.float32([-1, 1.5, 2**32, -2, 0.5, 2]),
    ),
    case(
        "set_mask_count(); set_vector_mask(0, 70); Abs<float, false>(z, x, 0, 1, {});"
        "set_mask_norm();",
        abs(X[:70]),
    ),
]
ACTIVATIONS = [
    case("Sigmoid(z, x, tmp, 99);", 1 / (1 + np.exp(-X[:99])), rtol=1e-6),
    case("Sigmoid(z, x);", 1 / (1 + np.exp(-X)), rtol=1e-6),
    case("Silu(z, x, 99);", swish(WIDE_X[:99]).astype(np.float16), HX, rtol=1e-3),
    case("Swish(z, x, 99, 1.5);", swish(X[:99], 1.5), rtol=1e-6),
    case("SwiGLU(z, x, y, 1.5f, 99);", (X * swish(Y, 1.5))[:99], rtol=1e-6),
    case(
        "SwiGLU<half, false>(z, x, y, 1.5f, tmp, 99);",
        (WIDE_X * swish(WIDE_Y, 1.5))[:99].astype(np.float16),
        HX,
        HY,
        rtol=1e-3,
    ),
    case("Adds(z, x, 0, 99); Gelu(z, z, tmp, 99);", gelu(X[:99]), rtol=1e-5),
    case("FasterGelu(z, x, 99);", swish(X[:99], 1.702), rtol=1e-6),
    case("GeGLU(z, x, y, tmp);", X * gelu(Y), rtol=1e-5),
    case("Tanh(z, x, 99);", np.tanh(X[:99]), rtol=1e-6),
    case("Erf(z, x, 99);", np.float32([math.erf(value) for value in X[:99]]), rtol=1e-6),
    case("Sin(z, x, tmp, 99);", np.sin(X[:99]), rtol=1e-6),
    case("Cos(z, x);", np.cos(X), rtol=1e-6),
    case("Sin<float, true>(y, x, 8); Abs(z, x, 8);", np.full(8, np.nan, np.float32)),
    case("Floor(z, x, 99);", np.floor(HX[:99]), HX),
    case("Ceil(z, x, tmp, 99);", np.ceil(X[:99])),
    case("Round(x, x, 4); Adds(z, x, 0, 4);", np.float32([0, 2, 2, 4]), np.float32(LANE + 0.5)),
    case("Trunc(z, x, 99);", np.trunc(X[:99])),
    case("Sign(z, x, 99);", np.sign(np.rint(X[:99])), np.rint(X)),
    case("Power(z, x, y, tmp, 99);", (abs(X) ** Y)[:99], abs(X), rtol=1e-6),
    case("Power(z, x, 3, 99);", X[:99] ** 3, rtol=1e-6),
    case("Power(z, 2, x, 99);", 2 ** X[:99], rtol=1e-6),
    case("ClampMax(y, x, 1, 99); ClampMin(z, y, tmp, -1, 99);", np.clip(X[:99], -1, 1)),
    case("Log(z, x, 99);", np.log(abs(X[:99])), abs(X), rtol=1e-6),
    case(
        "auto kept = AS(float, tmp[2048]); Abs(kept, x, 8); Tanh(y, x, tmp, 8); Abs(z, kept, 8);",
        np.full(8, np.nan, np.float32),
    ),
]


@pytest.mark.parametrize(
    ("kernel", "expected", "x", "y", "rtol"),
    [*MIXED_TYPES, *ESTIMATES, *FILLS, *MASKS, *STRIDES, *OVERLAPS, *SCALARS, *ACTIVATIONS],
)
def test_results(emulator, kernel, expected, x, y, rtol):
    assert_stores(emulator, kernel, expected, x, y, rtol)
