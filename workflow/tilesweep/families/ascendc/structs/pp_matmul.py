"""`PpMatmulTilingData`, and the heuristic that fills it in vLLM's Ascend back end.

The behaviour is that of csrc/batch_matmul_transpose/op_host in vllm-project/vllm-ascend at 182b75e.
Its oddities are kept, and marked, because the result has to match byte for byte.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op
from tilesweep.families.rounding import cdiv, round_up

FIELDS = (
    *("opShape.batchSize", "opShape.m", "opShape.k", "opShape.n"),
    *("opShape.m0", "opShape.k0", "opShape.n0"),
    *("mLoop", "kLoop", "nLoop", "coreLoop", "swizzlCount", "tilingKey", "blockDim"),
    *("swizzlDirect", "splitk", "enShuffleK", "quantMode"),
)
UINT32_MAX = 2**32 - 1
MAX_CORES = 65535
L0C_BYTES = 131072
"""Of A2 and A3."""
L1_STAGE_BYTES = 262144
"""Half of L1. Upstream doesn't ask the platform for it."""
L1_SCALE_BYTES = 6144
"""What an int8 kernel sets aside in each stage."""


class MatmulType(IntEnum):
    DEFAULT = 0
    DEQUANT = 1
    ACCUMULATE = 2
    BIAS = 3
    EINSUM = 4


class QuantMode(IntEnum):
    PER_CHANNEL_SYMM = 0
    PER_CHANNEL_ASYMM = 1
    PER_TOKEN_SYMM = 2


class TensorType(IntEnum):
    """Upstream's types of tensor. There is none for int8: `MatmulInfo.is_int8` says that."""

    FP16 = 0
    BF16 = 1


class Format(IntEnum):
    ND = 0
    NZ = 1


TYPE_OF_OP = {
    Op.GEMM: (MatmulType.DEFAULT, QuantMode.PER_CHANNEL_SYMM),
    Op.EINSUM: (MatmulType.EINSUM, QuantMode.PER_CHANNEL_SYMM),
    Op.BIAS: (MatmulType.BIAS, QuantMode.PER_CHANNEL_SYMM),
    Op.ACCUMULATE: (MatmulType.ACCUMULATE, QuantMode.PER_CHANNEL_SYMM),
    Op.DEQUANT: (MatmulType.DEQUANT, QuantMode.PER_CHANNEL_SYMM),
    Op.DEQUANT_ASYMM: (MatmulType.DEQUANT, QuantMode.PER_CHANNEL_ASYMM),
    Op.DEQUANT_TOKEN: (MatmulType.DEQUANT, QuantMode.PER_TOKEN_SYMM),
}


@dataclass(frozen=True, kw_only=True)
class MatmulInfo:
    batch: int = 1
    m: int
    k: int
    n: int
    dtype_a: TensorType = TensorType.FP16
    dtype_b: TensorType = TensorType.FP16
    dtype_c: TensorType = TensorType.FP16
    format_a: Format = Format.ND
    format_b: Format = Format.ND
    format_c: Format = Format.ND
    mm_type: MatmulType = MatmulType.DEFAULT
    trans_a: bool = False
    trans_b: bool = False
    bias: bool = False
    """It only reaches the key. `mm_type` is what makes room for a bias."""
    is_int8: bool = False
    in_dtype_bytes: int = 2
    quant_mode: QuantMode = QuantMode.PER_CHANNEL_SYMM


class TilingChoice(NamedTuple):
    m0: int
    n0: int
    k0: int
    swizzle_count: int
    swizzle_direct: int
    block_dim: int


def heuristic(
    info: MatmulInfo, cores: int, l2_bytes: int, l0c_bytes: int = L0C_BYTES
) -> TilingChoice:
    _check_inputs(info, cores, l2_bytes)
    # min keeps the first of equals, as upstream does.
    m0, n0 = min(_tiles(info, l0c_bytes), key=lambda tile: _cost(info, tile, cores, l2_bytes))
    tiles = _tile_count(info, m0, n0) & UINT32_MAX
    if info.m <= m0 and info.trans_b and tiles % cores < cores // 4 * 3:
        m0, n0 = _spread_over_cores(info, n0, cores, l0c_bytes)
    block_dim = min(_core_loop(info, m0, n0), cores)
    return TilingChoice(m0, n0, _depth(info, m0, n0), *_swizzle(info, m0, n0, block_dim), block_dim)


def fill(info: MatmulInfo, choice: TilingChoice) -> tuple[int, ...]:
    """Return a value for each of `FIELDS`."""
    m0, n0, k0, swizzle_count, swizzle_direct, block_dim = map(int, choice)
    for name, size, tile in (("m", info.m, m0), ("k", info.k, k0), ("n", info.n, n0)):
        _check_rounding(name, size, tile)
    core_loop = _core_loop(info, m0, n0)
    return (
        *(info.batch, info.m, info.k, info.n, m0, k0, n0),
        *(cdiv(info.m, m0), cdiv(info.k, k0), cdiv(info.n, n0), core_loop),
        *(swizzle_count, tiling_key(info, swizzle_direct), min(block_dim, core_loop)),
        *(swizzle_direct, 0, 0, int(info.quant_mode)),
    )


def pack(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(FIELDS)}I", *values)


def tiling_key(info: MatmulInfo, swizzle_direct: int) -> int:
    parts = [(swizzle_direct, 1), (info.trans_a, 1), (info.trans_b, 1)]
    scaled_by_vectors = info.is_int8 and (
        info.dtype_c == TensorType.BF16 or info.quant_mode == QuantMode.PER_TOKEN_SYMM
    )
    if info.mm_type != MatmulType.DEFAULT or scaled_by_vectors:
        parts += [(dtype + 1, 3) for dtype in (info.dtype_a, info.dtype_b, info.dtype_c)]
        parts += [(info.format_a, 1), (info.format_b, 1), (info.format_c, 1), (info.bias, 1)]
    else:
        split_k = 0
        parts += [(info.is_int8, 1), (info.bias, 1), (split_k, 1)]
    key = 0
    for value, bits in parts:
        key = key << bits | int(value)
    return key


def _check_inputs(info: MatmulInfo, cores: int, l2_bytes: int) -> None:
    if not 1 <= cores <= MAX_CORES:
        raise UserError(f"core_num is {cores}, but must be from 1 to {MAX_CORES}.")
    if not 0 <= l2_bytes <= UINT32_MAX:
        raise UserError(f"l2_size is {l2_bytes}, but must be from 0 to {UINT32_MAX}.")
    if info.in_dtype_bytes not in (1, 2, 4):
        raise UserError(f"in_dtype_bytes is {info.in_dtype_bytes}, but must be 1, 2 or 4.")
    for name, size in (("batch", info.batch), ("m", info.m), ("k", info.k), ("n", info.n)):
        if not 1 <= size <= UINT32_MAX:
            raise UserError(f"{name} is {size}, but must be from 1 to {UINT32_MAX}.")
    _check_rounding("m", info.m, 512)
    _check_rounding("n", info.n, 512)


def _check_rounding(name: str, size: int, multiple: int) -> None:
    if size + multiple - 1 > UINT32_MAX:
        raise UserError(
            f"{name} is {size}, and rounding it up to a multiple of {multiple} overflows "
            "pp_matmul's 32 bits."
        )


def _tiles(info: MatmulInfo, l0c_bytes: int) -> Iterator[tuple[int, int]]:
    """Yield each (m0, n0) in upstream's order, with the longer axis outermost."""
    long, short = max(info.m, info.n), min(info.m, info.n)
    # The logarithm is the natural one, although it is used as a power of 2.
    short_multiple = 16 << math.ceil(math.log(cdiv(short, 16)))
    sizes = [size for size in (16, 32, 64, 128, 256, 512) if size * info.in_dtype_bytes <= 512]
    for outer in (size for size in sizes if size <= round_up(long, 16)):
        for inner in (size for size in sizes if size <= round_up(short, short_multiple)):
            m0, n0 = (inner, outer) if info.m < info.n else (outer, inner)
            if m0 * n0 * 4 <= l0c_bytes and not (info.is_int8 and n0 > 256):
                yield m0, n0


def _cost(info: MatmulInfo, tile: tuple[int, int], cores: int, l2_bytes: int) -> float:
    m0, n0 = tile
    n_loop = cdiv(info.n, n0)
    busy = min(_tile_count(info, m0, n0) & UINT32_MAX, cores)
    rows, columns = (m0, cores * n0) if busy < n_loop else (busy // n_loop * m0, info.n)
    # An operand that L2 can't hold lowers the cost. Its size wraps, and counts 2 bytes for int8.
    a, b = (5 if (size * info.k * 2) & UINT32_MAX > l2_bytes else 1 for size in (rows, columns))
    return _float32(_float32(1 / (a * n0)) + _float32(1 / (b * m0)))


def _spread_over_cores(info: MatmulInfo, n0: int, cores: int, l0c_bytes: int) -> tuple[int, int]:
    """Recut a single row of tiles, so that each core gets about as many columns."""
    m0 = round_up(info.m, 16)
    widest = l0c_bytes // (4 * m0)
    if info.is_int8 or info.mm_type == MatmulType.BIAS:
        widest = min(widest, 256)
    share = cdiv(info.n, cores)
    _check_rounding("A core's share of n", share, widest)
    width = round_up(cdiv(share, cdiv(share, widest)), 16)
    return m0, width if m0 * width * 4 < l0c_bytes and m0 + width < 512 else n0


def _swizzle(info: MatmulInfo, m0: int, n0: int, block_dim: int) -> tuple[int, int]:
    """Return the swizzle's count and direction."""
    m, k, n = _float32(info.m), _float32(info.k), _float32(info.n)
    lowest = _float32(_float32(m * k) + _float32(k * n))
    best, along_n = 1, False
    for count in range(1, block_dim + 1):
        across = cdiv(block_dim, count)
        along_n = _float32(count * n0 + m) < _float32(across * m0 + n)
        cost = _float32(count * n0 + across * m0 if along_n else count * m0 + across * n0)
        if cost < lowest or (along_n and cost == lowest):
            best, lowest = count, cost
    # The direction is that of the last count tried, and not of the best.
    return best, int(along_n)


def _depth(info: MatmulInfo, m0: int, n0: int) -> int:
    """Return the k0 that fills a stage of L1. It may be larger than k."""
    padded = info.is_int8 and (info.trans_a or not info.trans_b)
    elements = round_up(m0, 32) + round_up(n0, 32) if padded else m0 + n0
    if info.mm_type == MatmulType.BIAS:
        room_bytes = L1_STAGE_BYTES - 4 * n0
    else:
        room_bytes = L1_STAGE_BYTES - L1_SCALE_BYTES * info.is_int8
    most = int(_float32(room_bytes / (elements * info.in_dtype_bytes)))
    multiples = (512, 32) if info.is_int8 else (512, 256, 16)
    return next(most // multiple * multiple for multiple in multiples if most >= multiple)


def _core_loop(info: MatmulInfo, m0: int, n0: int) -> int:
    tiles = _tile_count(info, m0, n0)
    if tiles > UINT32_MAX:
        raise UserError(
            f"There are {tiles} tiles of {m0}x{n0}, which overflows coreLoop's 32 bits."
        )
    return tiles


def _tile_count(info: MatmulInfo, m0: int, n0: int) -> int:
    return int(info.batch * cdiv(info.m, m0) * cdiv(info.n, n0))


def _float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])
