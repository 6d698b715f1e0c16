"""The instructions that reduce, compare, select, gather, transpose and sort, against numpy."""

import operator

import numpy as np
import pytest

from vector_kernels import VectorKernels, assert_stores

KERNELS = VectorKernels()
RNG = np.random.default_rng(0)
# Whole numbers, so that sums are exact in any order, and extremes tie.
X, Y = RNG.integers(-15, 15, (2, 1024)).astype(np.float32)
H = X.astype(np.float16)
DISTINCT = RNG.permutation(1024).astype(np.float32)
ROWS, HALF_ROWS = X[:256].reshape(4, 64), H[:512].reshape(4, 128)
RANDOM_BYTES = RNG.integers(0, 256, 256, np.uint8)
BITS = np.unpackbits(RANDOM_BYTES, bitorder="little").astype(bool)


def case(instructions, expected, x=X, y=Y):
    return KERNELS.case(instructions, expected, x, y)


def with_index(values, indices, order=1):
    as_values = np.asarray(indices).astype(f"u{values.itemsize}").view(values.dtype)
    return np.stack([values, as_values][::order], -1)


def spaced(values, step):
    result = np.ma.masked_all((len(values), step, *values.shape[1:]), values.dtype)
    result[:, 0] = values
    return result


def packed(bits):
    return np.packbits(bits, bitorder="little")


FIRST_20 = X[:256].reshape(4, 8, 8)[:, :3] * (np.arange(24) < 20).reshape(3, 8)
REDUCTIONS = [
    case("WholeReduceSum(z, x, 50, 4, 1, 1, 8);", ROWS[:, :50].sum(1)),
    case("RepeatReduceSum(z, x, 4, 128, 0, 1, 3, 8);", spaced(HALF_ROWS.sum(1), 3), H),
    case("WholeReduceSum(z, x, 16, 2, 1, 2, 1);", X[:32].reshape(2, 2, 8).sum((0, 2))),
    case("WholeReduceMax(z, x, 64, 4, 1, 1, 8);", with_index(ROWS.max(1), ROWS.argmax(1))),
    case(
        "WholeReduceMin(z, x, 128, 4, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE);",
        with_index(HALF_ROWS.min(1), HALF_ROWS.argmin(1), order=-1),
        H,
    ),
    case(
        "uint64_t odd[] = {0xAAAAAAAAAAAAAAAA};"
        "ReduceRepeat<ReduceType::MAX>(z, x, odd, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);",
        ROWS[:, 1::2].max(1),
    ),
    case(
        "WholeReduceMax(AS(half, z), x, 128, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX);",
        HALF_ROWS.argmax(1).astype(np.uint32),
        H,
    ),
    case(
        "WholeReduceMax(z, x, 3, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);",
        np.float32([np.nan]),
        np.float32([1, np.nan, 2]),
    ),
    # In a tree, with each sum rounded: 2048 + 1 is 2048, and 1 + 1 then adds 2.
    case("WholeReduceSum(z, x, 4, 1, 1, 1, 8);", np.float16([2050]), np.float16([2048, 1, 1, 1])),
    case("WholeReduceSum(x, x, 64, 4, 1, 1, 8); Adds(z, x, 0, 4);", ROWS.sum(1)),
    case("BlockReduceMax(z, x, 4, 128, 1, 1, 8);", H[:512].reshape(32, 16).max(1), H),
    case("BlockReduceMin(z, x, 4, 64, 2, 1, 8);", spaced(ROWS.reshape(4, 8, 8).min(2), 2)),
    case(
        "BlockReduceSum(z, x, 4, 20, 1, 1, 8);",
        np.ma.hstack([FIRST_20.sum(2), np.ma.masked_all((4, 5), np.float32)]),
    ),
    case("PairReduceSum(z, x, 4, 64, 1, 1, 8);", X[:256:2] + X[1:256:2]),
    case("ReduceSum(z[1], x, y, 1000);", np.ma.array([0, X[:1000].sum()], "f4", mask=[1, 0])),
    case("ReduceSum(y, x, y, 1000); Duplicate(z, GetAccVal<float>(), 1);", X[:1000].sum()),
    case("ReduceSum(z, x, y, 30, 8, 16);", X.reshape(8, 128)[:, :30].sum()),
    case("ReduceMin(z, x, y, 1000);", DISTINCT[:1000].min(), DISTINCT),
    case(
        "ReduceMax(z, x, y, 1000, true);",
        with_index(DISTINCT[:1000].max(), DISTINCT[:1000].argmax()),
        DISTINCT,
    ),
    case(
        "ReduceMin(z, x, y, 64, 8, 16, true);",
        with_index(np.float32(-1), 3 * 128 + 5),
        np.where(np.isin(np.arange(1024), [70, 3 * 128 + 5, 4 * 128]), -1, DISTINCT),
    ),
    case("ReduceMax(x, x, y, 256); Abs(z, y, 9);", np.float32([*[np.nan] * 8, abs(Y[8])])),
]

RELATIONS = {name: getattr(operator, name.lower()) for name in ("LT", "GT", "EQ", "LE", "GE", "NE")}
INTEGERS = np.int32(2**30 + X.astype(np.int32) // 8)
SELECTOR = "AS(uint8_t, y[512])"
Y_AND_BITS = np.r_[Y[:512].view(np.uint8), RANDOM_BYTES]
SELECTIONS = [
    *(
        case(f"Compare(z, x, y, CMPMODE::{name}, 256);", packed(holds(X, Y)[:256]))
        for name, holds in RELATIONS.items()
    ),
    case("CompareScalar(z, x, 2, CMPMODE::GT, 300);", packed(H[:256] > 2), H),
    case(
        "Compares(z, x, 1 << 30, CMPMODE::EQ, 5, 2, {});", packed(INTEGERS[:128] == 2**30), INTEGERS
    ),
    case("Compare(z, x, y, CMPMODE::LT, 64, 2, {1, 1, 1, 8, 8, 0});", packed(ROWS[:2] < Y[:64])),
    case("Compares(z, x, 1, CMPMODE::NE, 64);", np.zeros(8, np.uint8), np.full(64, np.nan, "f4")),
    case(
        "Compare(x, AS(half, y), CMPMODE::GE, 128, {}); GetCmpMask(z);",
        packed(H[:128] >= H[128:256]),
        H,
        H[128:],
    ),
    case(
        f"Select(z, {SELECTOR}, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 200);",
        np.where(BITS[:200], X[:200], Y[:200]),
        y=Y_AND_BITS,
    ),
    case(
        f"Select(z, {SELECTOR}, x, y, SELMODE::VSEL_CMPMASK_SPR, 64, 4, {{}});",
        np.where(BITS[:64], ROWS, Y[:256].reshape(4, 64)),
        y=Y_AND_BITS,
    ),
    case(
        "Select(z, AS(uint8_t, y), x, 99, SELMODE::VSEL_TENSOR_SCALAR_MODE, 300);",
        np.where(BITS[:300], H[:300], 99),
        H,
        RANDOM_BYTES,
    ),
    case(
        "Compare(x, y, CMPMODE::GT, 64, {});"
        "Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {});",
        np.maximum(X, Y)[:64],
    ),
    case(
        f"Duplicate(AS(float, tmp), 99, 8); SetCmpMask(tmp); Select(z, {SELECTOR}, x, 2, {{}});",
        np.where(BITS[:128], X[:128], 99),
        y=Y_AND_BITS,
    ),
    case(
        "Duplicate(AS(uint32_t, tmp), y[512].GetPhyAddr(), 8); SetCmpMask(tmp);"
        "Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(z, x, y, 2, {});",
        np.where(BITS[:128], X[:128], Y[:128]),
        y=Y_AND_BITS,
    ),
    case(
        "LocalTensor<float> top(TPosition::VECCALC, 184 << 10, 8); Duplicate(top, 1, 8);"
        "Select(x, tmp, x, 0, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8); Abs(z, top, 8);",
        np.full(8, np.nan, np.float32),
    ),
]

PLACES = RNG.integers(0, 64, 300).astype(np.uint32)
OFFSETS = "AS(uint32_t, y)"


def gather_mask(arguments, kept, x=X, y=Y):
    """The kernel also stores how many elements were kept, in element 512."""
    expected = np.ma.masked_all(513, x.dtype)
    expected[: kept.size], expected[512] = kept.ravel(), kept.size
    text = f"uint64_t kept; GatherMask(z, x, {arguments}, kept); Duplicate(z[512], kept, 1);"
    return case(text, expected, x, y)


SQUARES = DISTINCT.astype(np.uint8)[:512].reshape(16, 32)
MOVES = [
    case(f"Gather(z, x, {OFFSETS}, 6, 300);", H[3 + PLACES], H, 2 * PLACES),
    case(
        f"Gather(z, x, {OFFSETS}, 0, 8, 2, 1);", X[PLACES[:128].reshape(2, 64)[:, :8]], y=4 * PLACES
    ),
    case(
        f"Gatherb(z, x, {OFFSETS}, 2, {{1, 8}});",
        X.view(np.uint32).reshape(-1, 8)[PLACES[:16]],
        X.view(np.uint32),
        32 * PLACES,
    ),
    gather_mask("2, false, 0, {1, 4, 8, 0}", X[1:256:2]),
    gather_mask("5, false, 0, {1, 2, 8, 0}", H[2:256:4], H),
    gather_mask("1, true, 75, {1, 2, 16, 0}", X[:256].reshape(2, 128)[:, :75:2]),
    gather_mask(
        f"{OFFSETS}, true, 70, {{1, 2, 16, 1}}",
        np.r_[X[:70][BITS[:70]], X[128:198][BITS[256:326]]],
        y=RANDOM_BYTES,
    ),
    case("Transpose(z, x);", H[:256].reshape(16, 16).T, H),
    case(
        "LocalTensor<uint8_t> to[16], from[16];"
        "for (int i = 0; i < 16; ++i) to[i] = z[32 * i], from[i] = x[32 * i];"
        "TransDataTo5HD(to, from, {false, true, 1, 0, 0});",
        spaced(SQUARES[:, 16:].T, 2),
        SQUARES,
    ),
    case(
        "Transpose(z, x, tmp, {2, 3, 2, 8, TransposeType::TRANSPOSE_NCHW2NHWC});",
        X[:96].reshape(2, 3, 16).swapaxes(1, 2),
    ),
    case(
        "Transpose(z, x, tmp, {2, 3, 2, 8, TransposeType::TRANSPOSE_NHWC2NCHW});",
        X[:96].reshape(2, 16, 3).swapaxes(1, 2),
    ),
    case(
        "uint32_t to[] = {5, 9}, from[] = {5, 1}; Broadcast<half, 2, 1>(z, x, to, from, tmp);",
        H[:5].repeat(9),
        H,
    ),
    case(
        "uint32_t to[] = {5, 8}, from[] = {1, 8}; BroadCast<float, 2, 0>(z, x, to, from);",
        np.tile(X[:8], 5),
    ),
]


def sorted_runs(length):
    order = np.argsort(-X[:256].reshape(-1, length), kind="stable")
    order += np.arange(0, 256, length)[:, None]
    return with_index(X[order], order)


SORTS = [
    case(f"Sort32(z, x, {OFFSETS}, 8);", sorted_runs(32), y=np.arange(256, dtype=np.uint32)),
    case(
        "uint16_t lengths[] = {32, 32, 32, 32};"
        "MrgSort(z, {x, x[64], x[128], x[192]}, {lengths, false, 15, 2});",
        sorted_runs(128),
        sorted_runs(32),
    ),
    case(
        "uint16_t lengths[] = {32, 32, 9, 9};MrgSort(z, {x, x[64], x, x}, {lengths, false, 3, 1});",
        sorted_runs(64)[0],
        sorted_runs(32),
    ),
]


def padded_softmax(x):
    """Return the softmax of x as 5 rows of 70, which are padded to 80 with NaN."""
    powers = np.exp(x[:400].reshape(5, 80)[:, :70].astype(float))
    rows = (powers / powers.sum(1, keepdims=True)).astype(x.dtype)
    return np.pad(rows, ((0, 0), (0, 10)), constant_values=np.nan)


MATRIX = X[:400].reshape(5, 80)[:, :77]
SHAPE = "uint32_t shape[] = {5, 77};"
AR, RA = "Pattern::Reduce::AR", "Pattern::Reduce::RA"
MATRICES = [
    case(
        "AdjustSoftMaxRes(z, x, 0x41000000, 7, {3, 16, 3, 16});",
        np.ma.masked_equal(np.float32([0] * 16 + [7] * 16), 0),
        np.arange(24, dtype=np.float32),
    ),
    case("AscendC::Sum(z, x, tmp, {5, 80, 77});", MATRIX.sum(1)),
    case("Mean<half, float>(z, x, {5, 80, 77});", MATRIX.mean(1).astype(np.float16), H),
    case(f"{SHAPE} ReduceSum<float, {AR}>(z, x, shape, true);", MATRIX.sum(1)),
    case(f"{SHAPE} ReduceMax<float, {RA}>(z, x, tmp, shape, true);", MATRIX.max(0)),
    case(f"{SHAPE} ReduceMin<half, {RA}>(z, x, shape, true);", MATRIX.min(0).astype("f2"), H),
    case(
        f"{SHAPE} ReduceSum<float, {AR}, true>(y, x, shape, true); Abs(z, x, 8);",
        np.full(8, np.nan, np.float32),
    ),
    KERNELS.case(
        "SoftMax(z, x, tmp, SoftMaxTiling{}, {5, 80, 5, 70});", padded_softmax(X), X, Y, 1e-5
    ),
    KERNELS.case(
        "SoftMax(x, y, y[256], x, SoftMaxTiling{}, {5, 80, 5, 70}); Adds(z, x, 0, 400);",
        padded_softmax(H / 8),
        H / 8,
        Y,
        1e-3,
    ),
    KERNELS.case(
        "SoftMax<half>(y, z, z[32], x, SoftMaxTiling{}, {4, 128, 4, 128});",
        np.repeat(
            [np.exp(HALF_ROWS - HALF_ROWS.max(1)[:, None], dtype="f4").sum(1), HALF_ROWS.max(1)], 8
        ),
        H,
        Y,
        1e-5,
    ),
]


@pytest.mark.parametrize(
    ("kernel", "expected", "x", "y", "rtol"), [*REDUCTIONS, *MATRICES, *SELECTIONS, *MOVES, *SORTS]
)
def test_results(emulator, kernel, expected, x, y, rtol):
    assert_stores(emulator, kernel, expected, x, y, rtol)
