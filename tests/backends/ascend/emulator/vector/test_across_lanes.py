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


@pytest.mark.parametrize(
    ("kernel", "expected", "x", "y", "rtol"), [*REDUCTIONS, *SELECTIONS, *MOVES, *SORTS]
)
def test_results(emulator, kernel, expected, x, y, rtol):
    assert_stores(emulator, kernel, expected, x, y, rtol)
