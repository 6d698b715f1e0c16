"""`TCubeTiling`, the struct that drives AscendC's `Matmul` object, and how that object is declared.

The fields are those of include/adv_api/matmul/matmul_tilingdata.h in asc-devkit at 0da921b.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tilesweep.core.errors import UserError
from tilesweep.core.problem import DType, Layout

FIELDS = (
    *("usedCoreNum", "M", "N", "Ka", "Kb", "singleCoreM", "singleCoreN", "singleCoreK"),
    *("baseM", "baseN", "baseK", "depthA1", "depthB1", "stepM", "stepN"),
    *("isBias", "transLength", "iterateOrder"),
    *("shareMode", "shareL1Size", "shareL0CSize", "shareUbSize"),
    *("batchM", "batchN", "singleBatchM", "singleBatchN"),
    *("stepKa", "stepKb", "depthAL1CacheUB", "depthBL1CacheUB", "dbL0A", "dbL0B", "dbL0C"),
    *("ALayoutInfoB", "ALayoutInfoS", "ALayoutInfoN", "ALayoutInfoG", "ALayoutInfoD"),
    *("BLayoutInfoB", "BLayoutInfoS", "BLayoutInfoN", "BLayoutInfoG", "BLayoutInfoD"),
    *("CLayoutInfoB", "CLayoutInfoS1", "CLayoutInfoN", "CLayoutInfoG", "CLayoutInfoS2"),
    *("BatchNum", "mxTypePara"),
)
_PACKED = struct.Struct(f"<{len(FIELDS)}i")


class Template(StrEnum):
    NORM = "norm"
    MDL = "mdl"
    BASIC_BLOCK = "basic_block"
    SPECIAL_BASIC_BLOCK = "special_basic_block"
    IBSHARE = "ibshare"

    @property
    def is_basic(self) -> bool:
        return self in (Template.BASIC_BLOCK, Template.SPECIAL_BASIC_BLOCK)


@dataclass(frozen=True, kw_only=True)
class MatmulUsage:
    """How a kernel declares its `Matmul` object: what the rules need and the tiling lacks."""

    input_bits: int = 16
    """Of an element of A or B."""
    bias_bytes: int = 4
    """Of an element of the bias, where `isBias` is 1."""
    trans_a: bool = False
    trans_b: bool = False
    nz_a: bool = False
    nz_b: bool = False
    template: Template = Template.NORM
    intrinsics_check: bool = False
    mixed: bool = False
    """Vector cores call the object, so `usedCoreNum` counts them."""
    split_k: bool = False
    vector_a: bool = False
    """A has the VECTOR format, for a product of one row."""
    in_global_memory: bool = True
    """Both A and B are."""
    shares_a: bool = False
    shares_b: bool = False
    """The operand's `MatmulType` has IBSHARE."""
    intra_block: bool = False
    mx: bool = False
    """A and B have a scale for every 32 elements along K."""

    @classmethod
    def of(cls, dtype: DType, layout: Layout, template: Template) -> "MatmulUsage":
        return cls(
            input_bits=8 * dtype.bytes,
            trans_a=not layout.a_row_major,
            trans_b=layout.b_transposed,
            nz_b=layout.b_nz,
            template=template,
        )

    @property
    def c0(self) -> int:
        """The number of input elements in 32 bytes."""
        return 256 // self.input_bits


def fill(tiling: Mapping[str, int]) -> tuple[int, ...]:
    """Return a value for each of `FIELDS`, with 0 for those that `tiling` lacks."""
    return tuple(map(int, (dict.fromkeys(FIELDS, 0) | dict(tiling)).values()))


def pack(values: Sequence[int]) -> bytes:
    return _PACKED.pack(*values)


def unpack(packed: bytes) -> dict[str, int]:
    if len(packed) != _PACKED.size:
        raise UserError(f"A TCubeTiling has {_PACKED.size} bytes, but this has {len(packed)}.")
    return dict(zip(FIELDS, _PACKED.unpack(packed), strict=True))
