"""The rules that templates, modes and MX scales add to those of `cube_rules`. They take integers.

The sources are in asc-devkit at 0da921b: the reference pages of MatmulConfig, GetBasicConfig and
MxMatmul, and impl/adv_api/detail/matmul.
"""

from collections.abc import Callable

from tilesweep.families.ascendc.structs.cube import MatmulUsage, Template
from tilesweep.families.ascendc.structs.cube_rules import (
    Rule,
    Tiling,
    core_blocks,
    fits,
    is_mdl,
    l1_bytes,
)
from tilesweep.families.rounding import cdiv
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

MX_BLOCK = 32
"""The elements along K that share a scale, which has one byte."""
MX_RESERVED_BITS = 0x80808080
_MX_AXES = ("Ka", "Kb", "M", "N")


def mx_factors(t: Tiling) -> dict[str, int]:
    """Return for each axis how many of the operand's loads one load of its scales serves."""
    return {axis: t["mxTypePara"] >> 8 * byte & 0x7F for byte, axis in enumerate(_MX_AXES)}


def _tiles(t: Tiling, axis: str) -> int:
    return int(cdiv(t[f"singleCore{axis}"], t[f"base{axis}"]))


def _not_negative(field: str) -> Rule:
    text = f"{field} must not be negative"
    return Rule(f"{field}_range", text, (field,), lambda t, *_: t[field] >= 0)


def _half_l0(buffer: str, rows: str, columns: str, capacity_bytes: Callable[[Chip], int]) -> Rule:
    def needed_bytes(t: Tiling, usage: MatmulUsage) -> int:
        bits = 8 * ACCUMULATOR_BYTES if buffer == "L0C" else usage.input_bits
        return int(t[rows] * t[columns] * bits // 8) if t["shareMode"] == 1 else 0

    return fits(
        f"share_{buffer.lower()}",
        f"With shareMode 1, {rows} x {columns} must fit in half of {buffer}",
        ("shareMode", rows, columns),
        needed_bytes,
        lambda chip: capacity_bytes(chip) // 2,
    )


def _whole_blocks(name: str, field: str, why: str = "") -> Rule:
    axis = field[-1]
    return Rule(
        name,
        f"With a basic-block template, {field} must be a multiple of base{axis}{why}",
        (field, f"base{axis}"),
        lambda t, *_: t[field] % t[f"base{axis}"] == 0,
        applies=lambda usage, _: usage.template.is_basic and not (axis == "M" and usage.vector_a),
    )


def _held_whole(side: str, axis: str, is_shared: Callable[[MatmulUsage, Chip], bool]) -> Rule:
    depth = f"depth{side}1"
    return Rule(
        f"ibshare_{side.lower()}",
        f"With {side} shared, {depth} must hold all of a core's {side}",
        (depth, f"singleCore{axis}", "singleCoreK", f"base{axis}", "baseK"),
        lambda t, *_: t[depth] >= _tiles(t, axis) * _tiles(t, "K"),
        lambda t, *_: f"that is {_tiles(t, axis) * _tiles(t, 'K')} base tiles",
        is_shared,
    )


def _even(side: str, axis: str, is_contiguous: Callable[[MatmulUsage], bool]) -> Rule:
    fields = (f"K{side.lower()}" if axis == "K" else axis, f"singleCore{axis}")
    return Rule(
        f"even_{side.lower()}_{axis.lower()}",
        f"With 4-bit elements, the contiguous axis of {side} must be even",
        fields,
        lambda t, *_: all(t[field] % 2 == 0 for field in fields),
        applies=lambda usage, _: usage.input_bits == 4 and is_contiguous(usage),
    )


def _resident_b_bytes(t: Tiling, usage: MatmulUsage) -> int:
    tiles = _tiles(t, "K") * min(t["stepN"], _tiles(t, "N"))
    return int(tiles * t["baseN"] * t["baseK"] * usage.input_bits // 8)


def _split_blocks(t: Tiling) -> int:
    return int(core_blocks(t) * cdiv(min(t["Ka"], t["Kb"]), t["singleCoreK"]))


def _is_mx_mdl(usage: MatmulUsage, chip: Chip) -> bool:
    return usage.mx and is_mdl(usage, chip)


def _factor_within(axis: str) -> Rule:
    along = axis[0]

    def loads(t: Tiling) -> int:
        return int(cdiv(_tiles(t, along), t[f"step{axis}"]))

    return Rule(
        f"mx_factor_{axis.lower()}",
        f"mxTypePara's factor for {axis} must be from 1 to the number of loads along {axis}",
        ("mxTypePara", f"singleCore{along}", f"base{along}", f"step{axis}"),
        lambda t, *_: 1 <= mx_factors(t)[axis] <= loads(t),
        lambda t, *_: f"the factor is {mx_factors(t)[axis]}, and the loads are {loads(t)}",
        _is_mx_mdl,
    )


def _factor_needs_k(axis: str, k: str) -> Rule:
    def covered(t: Tiling) -> int:
        return int(t["baseK"] * t[f"step{k}"] * mx_factors(t)[k])

    return Rule(
        f"mx_whole_{k.lower()}",
        f"mxTypePara's factor for {axis} must be 1 unless a load of scales covers singleCoreK",
        ("mxTypePara", "singleCoreK", "baseK", f"step{k}"),
        lambda t, *_: mx_factors(t)[axis] <= 1 or covered(t) >= t["singleCoreK"],
        lambda t, *_: f"the factor is {mx_factors(t)[axis]}, and a load covers {covered(t)}",
        _is_mx_mdl,
    )


def _l1_bytes_with_scales(t: Tiling, usage: MatmulUsage) -> int:
    factor = mx_factors(t) if usage.template is Template.MDL else dict.fromkeys(_MX_AXES, 1)
    rows = t["baseM"] * t["depthA1"] * factor["Ka"] * factor["M"]
    columns = t["baseN"] * t["depthB1"] * factor["Kb"] * factor["N"]
    return int(l1_bytes(t, usage) + (rows + columns) * t["baseK"] // MX_BLOCK)


MODE_RULES = (
    *map(_not_negative, ("shareMode", "shareL1Size", "shareL0CSize", "shareUbSize")),
    _half_l0("L0A", "baseM", "baseK", lambda chip: chip.l0a_bytes),
    _half_l0("L0B", "baseN", "baseK", lambda chip: chip.l0b_bytes),
    _half_l0("L0C", "baseM", "baseN", lambda chip: chip.l0c_bytes),
    Rule(
        "split_k_blocks",
        "usedCoreNum must be the number of single-core blocks in M x N x K",
        ("usedCoreNum", "M", "N", "Ka", "Kb", "singleCoreM", "singleCoreN", "singleCoreK"),
        lambda t, *_: t["usedCoreNum"] == _split_blocks(t),
        lambda t, *_: f"there are {_split_blocks(t)}",
        lambda usage, _: usage.split_k,
    ),
    Rule(
        "split_k_bias",
        "A kernel that splits K takes no bias",
        ("isBias",),
        lambda t, *_: t["isBias"] == 0,
        applies=lambda usage, _: usage.split_k,
    ),
    Rule(
        "vector_m",
        "With A as a vector, M must be 1",
        ("M",),
        lambda t, *_: t["M"] == 1,
        applies=lambda usage, _: usage.vector_a,
    ),
    _even("A", "K", lambda usage: not usage.trans_a),
    _even("A", "M", lambda usage: usage.trans_a),
    _even("B", "N", lambda usage: not usage.trans_b),
    _even("B", "K", lambda usage: usage.trans_b),
    _whole_blocks("basic_block_m", "singleCoreM"),
    _whole_blocks("basic_block_n", "singleCoreN"),
    _whole_blocks("basic_block_edge_m", "M", ", or the last core gets a remainder"),
    _whole_blocks("basic_block_edge_n", "N", ", or the last core gets a remainder"),
    _held_whole("A", "M", lambda usage, _: usage.shares_a),
    _held_whole("B", "N", lambda usage, _: usage.shares_b),
    fits(
        "intra_block_l0b",
        "In intra-block mode, a sub-block's step of B over all of K must fit in half of L0B",
        ("singleCoreN", "singleCoreK", "baseN", "baseK", "stepN"),
        _resident_b_bytes,
        lambda chip: chip.l0b_bytes // 2,
        lambda usage, _: usage.intra_block,
    ),
    Rule(
        "mx_base_k",
        "With MX scales, baseK must be a multiple of 64",
        ("baseK",),
        lambda t, *_: t["baseK"] % 64 == 0,
        applies=lambda usage, _: usage.mx,
    ),
    Rule(
        "mx_even_scales",
        "Unless A and B are both in global memory, K must have an even number of MX scales",
        ("singleCoreK",),
        lambda t, *_: cdiv(t["singleCoreK"], MX_BLOCK) % 2 == 0,
        lambda t, *_: f"it has {cdiv(t['singleCoreK'], MX_BLOCK)}",
        lambda usage, _: usage.mx and not usage.in_global_memory,
    ),
    *map(_factor_within, _MX_AXES),
    _factor_needs_k("M", "Ka"),
    _factor_needs_k("N", "Kb"),
    # The scales' buffers beside L0A and L0B need no rule: they suffice for any tile that fits.
    fits(
        "mx_l1",
        "The base tiles of A and B, their MX scales and any bias must fit in L1",
        ("baseM", "baseN", "baseK", "depthA1", "depthB1", "isBias", "mxTypePara"),
        _l1_bytes_with_scales,
        lambda chip: chip.l1_bytes,
        lambda usage, _: usage.mx,
    ),
)
