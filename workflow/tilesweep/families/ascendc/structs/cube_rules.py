"""What makes a `TCubeTiling` legal. Each rule takes plain integers or numpy arrays alike.

The sources are in asc-devkit at 0da921b: the reference page of TCubeTiling, and the checks in
impl/adv_api/detail/matmul/param. A rule may assume that `RANGES` hold, so it can divide.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tilesweep.families.ascendc.structs.cube import MatmulUsage, Template
from tilesweep.families.rounding import Values, cdiv
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

Tiling: TypeAlias = Mapping[str, Values]

MAX_ROW_ELEMENTS = 65535
BIAS_TABLE_BYTES = {2201: 1024, 3510: 4096}
"""By core version."""


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    fields: tuple[str, ...]
    """All that `holds` and `found` read from a tiling."""
    holds: Callable[[Tiling, MatmulUsage, Chip], Values]
    found: Callable[[Tiling, MatmulUsage, Chip], str] | None = None
    """For one tiling, the figures that its fields alone don't show."""
    applies: Callable[[MatmulUsage, Chip], bool] = lambda _usage, _chip: True

    def explain(self, tiling: Tiling, usage: MatmulUsage, chip: Chip) -> str:
        values = ", ".join(f"{field}={tiling[field]}" for field in self.fields)
        found = f": {self.found(tiling, usage, chip)}" if self.found else ""
        return f"{self.text}. Here {values}{found}."


def fits(
    name: str,
    text: str,
    fields: tuple[str, ...],
    needed_bytes: Callable[[Tiling, MatmulUsage], Values],
    capacity_bytes: Callable[[Chip], int],
    applies: Callable[[MatmulUsage, Chip], bool] = lambda _usage, _chip: True,
) -> Rule:
    # The page writes "<". The code checks "<=", and the page's own advice fills L0B exactly.
    return Rule(
        name,
        text,
        fields,
        lambda t, usage, chip: needed_bytes(t, usage) <= capacity_bytes(chip),
        lambda t, usage, chip: f"{needed_bytes(t, usage)} bytes of {capacity_bytes(chip)}",
        applies,
    )


def l1_bytes(t: Tiling, usage: MatmulUsage) -> Values:
    """Return the bytes of L1 that a tiling takes.

    L1 holds K in whole blocks of 32 bytes, and M or N too where that is the contiguous axis.
    """
    rows = cdiv(t["baseM"], usage.c0) * usage.c0 if usage.trans_a else t["baseM"]
    columns = t["baseN"] if usage.trans_b else cdiv(t["baseN"], usage.c0) * usage.c0
    elements = (
        (rows * t["depthA1"] + columns * t["depthB1"]) * cdiv(t["baseK"], usage.c0) * usage.c0
    )
    return elements * usage.input_bits // 8 + t["isBias"] * t["baseN"] * usage.bias_bytes


def _positive(field: str) -> Rule:
    return Rule(f"{field}_range", f"{field} must be positive", (field,), lambda t, *_: t[field] > 0)


def _either(field: str, low: int) -> Rule:
    return Rule(
        f"{field}_range",
        f"{field} must be {low} or {low + 1}",
        (field,),
        lambda t, *_: (t[field] == low) | (t[field] == low + 1),
    )


def _within(axis: str) -> Rule:
    single = f"singleCore{axis}"
    return Rule(
        f"single_core_{axis.lower()}",
        f"{single} must be at most {axis}",
        (single, axis),
        lambda t, *_: t[single] <= t[axis],
    )


def _l0(side: str, base: str, capacity_bytes: Callable[[Chip], int]) -> Rule:
    buffers = f"dbL0{side}"
    return fits(
        f"l0{side.lower()}",
        f"{buffers} tiles of {base} x baseK must fit in L0{side}",
        (base, "baseK", buffers),
        lambda t, usage: t[base] * t["baseK"] * t[buffers] * usage.input_bits // 8,
        capacity_bytes,
    )


def _depth(depth: str, step: str, step_k: str) -> Rule:
    return Rule(
        f"depth_{depth[-2:].lower()}",
        f"{depth} must be {step} * {step_k}, or twice that",
        (depth, step, step_k),
        lambda t, *_: (t[depth] == t[step] * t[step_k]) | (t[depth] == 2 * t[step] * t[step_k]),
    )


def _base_aligned(axis: str) -> Rule:
    base = f"base{axis}"
    return Rule(
        f"base_{axis.lower()}_aligned",
        f"{base} must be a multiple of 16",
        (base,),
        lambda t, *_: t[base] % 16 == 0,
    )


def _base_k_multiple(usage: MatmulUsage) -> int:
    return usage.c0 if usage.trans_b and not usage.trans_a else 16


def _nz(side: str, outer: str, k: str) -> Rule:
    def multiples(usage: MatmulUsage) -> tuple[int, int]:
        # TCubeTiling's page asks for C0 along K, and the usage page along the contiguous axis.
        k_is_contiguous = not usage.trans_a if side == "A" else usage.trans_b
        return (16, usage.c0) if k_is_contiguous else (max(16, usage.c0), max(16, usage.c0))

    def holds(t: Tiling, usage: MatmulUsage, _: Chip) -> Values:
        outer_multiple, k_multiple = multiples(usage)
        return (t[outer] % outer_multiple == 0) & (t[k] % k_multiple == 0)

    return Rule(
        f"nz_{side.lower()}_{'single_core' if outer.startswith('single') else 'original'}",
        f"With {side} in NZ, {outer} and {k} must be whole fractals",
        (outer, k),
        holds,
        lambda _t, usage, _: "they must be multiples of {} and {}".format(*multiples(usage)),
        lambda usage, _: usage.nz_a if side == "A" else usage.nz_b,
    )


def _short_rows(side: str, field: str, is_row: Callable[[MatmulUsage], bool]) -> Rule:
    return Rule(
        f"long_rows_{field.lower()}",
        f"Rows of {side} with over {MAX_ROW_ELEMENTS} elements need MatmulConfig's intrinsicsCheck",
        (field,),
        lambda t, *_: t[field] <= MAX_ROW_ELEMENTS,
        applies=lambda usage, chip: (
            is_row(usage) and not usage.intrinsics_check and chip.arch != "950"
        ),
    )


def is_mdl(usage: MatmulUsage, _: Chip) -> bool:
    return usage.template is Template.MDL


def _mdl_step(axis: str, step_k: str) -> Rule:
    # The page compares with Ka and Kb, which may be mere strides. This is the code's check.
    step = f"step{axis}"
    return Rule(
        f"mdl_step_{axis.lower()}",
        f"With MDL, {step} must be 1 unless {step_k} * baseK covers singleCoreK",
        (step, step_k, "baseK", "singleCoreK"),
        lambda t, *_: (t[step] == 1) | (t[step_k] * t["baseK"] >= t["singleCoreK"]),
        applies=is_mdl,
    )


def _k_loads(t: Tiling) -> tuple[Values, Values]:
    a, b = (cdiv(t["singleCoreK"], t["baseK"] * t[step]) for step in ("stepKa", "stepKb"))
    return a, b


def _k_loads_nest(t: Tiling, *_: object) -> Values:
    a, b = _k_loads(t)
    return (a % b == 0) | (b % a == 0)


def _k_steps_nest(t: Tiling, *_: object) -> Values:
    (a, b), a_step, b_step = _k_loads(t), t["stepKa"], t["stepKb"]
    return (a == 1) | (b == 1) | (a_step % b_step == 0) | (b_step % a_step == 0)


def core_blocks(t: Tiling) -> Values:
    return cdiv(t["M"], t["singleCoreM"]) * cdiv(t["N"], t["singleCoreN"])


def _cores(usage: MatmulUsage, chip: Chip) -> int:
    return chip.cube_cores * (2 if usage.mixed else 1)


RANGES = (
    *map(_positive, ("usedCoreNum", "M", "N", "Ka", "Kb")),
    *map(_positive, ("singleCoreM", "singleCoreN", "singleCoreK", "baseM", "baseN", "baseK")),
    *map(_positive, ("depthA1", "depthB1", "stepM", "stepN", "stepKa", "stepKb")),
    *(_either(field, 0) for field in ("isBias", "iterateOrder")),
    *(_either(field, 1) for field in ("dbL0A", "dbL0B", "dbL0C")),
)

RULES = (
    Rule(
        "cores",
        "usedCoreNum must be at most the chip's number of cores",
        ("usedCoreNum",),
        lambda t, usage, chip: t["usedCoreNum"] <= _cores(usage, chip),
        lambda _t, usage, chip: (
            f"{chip.name} has {_cores(usage, chip)} {'vector' if usage.mixed else 'cube'} cores"
        ),
    ),
    Rule(
        "core_blocks",
        "usedCoreNum must be the number of single-core blocks in M x N",
        ("usedCoreNum", "M", "N", "singleCoreM", "singleCoreN"),
        lambda t, *_: t["usedCoreNum"] == core_blocks(t),
        lambda t, *_: f"there are {core_blocks(t)}",
        lambda usage, _: not usage.split_k,
    ),
    _within("M"),
    _within("N"),
    Rule(
        "single_core_k",
        "singleCoreK must be at most Ka and Kb",
        ("singleCoreK", "Ka", "Kb"),
        lambda t, *_: (t["singleCoreK"] <= t["Ka"]) & (t["singleCoreK"] <= t["Kb"]),
    ),
    # Where Ka and Kb differ they are strides, and the struct doesn't say what K is.
    Rule(
        "whole_k",
        "singleCoreK must be all of K, unless the kernel splits K",
        ("singleCoreK", "Ka", "Kb"),
        lambda t, *_: (t["singleCoreK"] >= t["Ka"]) | (t["Ka"] != t["Kb"]),
        applies=lambda usage, _: not usage.split_k,
    ),
    _base_aligned("M"),
    _base_aligned("N"),
    Rule(
        "base_k_aligned",
        "baseK must be a multiple of C0 if only B is transposed, and otherwise of 16",
        ("baseK",),
        lambda t, usage, _: t["baseK"] % _base_k_multiple(usage) == 0,
        lambda _t, usage, _: f"not a multiple of {_base_k_multiple(usage)}",
    ),
    _l0("A", "baseM", lambda chip: chip.l0a_bytes),
    _l0("B", "baseN", lambda chip: chip.l0b_bytes),
    fits(
        "l0c",
        "dbL0C tiles of baseM x baseN accumulators must fit in L0C",
        ("baseM", "baseN", "dbL0C"),
        lambda t, _: t["baseM"] * t["baseN"] * t["dbL0C"] * ACCUMULATOR_BYTES,
        lambda chip: chip.l0c_bytes,
    ),
    # The page counts the bias in its own type, but the table holds it as accumulators.
    fits(
        "bias_table",
        "baseN accumulators of bias must fit in the bias table",
        ("isBias", "baseN"),
        lambda t, _: t["isBias"] * t["baseN"] * ACCUMULATOR_BYTES,
        lambda chip: BIAS_TABLE_BYTES[chip.core_version],
    ),
    _depth("depthA1", "stepM", "stepKa"),
    _depth("depthB1", "stepN", "stepKb"),
    fits(
        "l1",
        "depthA1 base tiles of A, depthB1 of B, and any bias must fit in L1",
        ("baseM", "baseN", "baseK", "depthA1", "depthB1", "isBias"),
        l1_bytes,
        lambda chip: chip.l1_bytes,
    ),
    _nz("A", "M", "Ka"),
    _nz("A", "singleCoreM", "singleCoreK"),
    _nz("B", "N", "Kb"),
    _nz("B", "singleCoreN", "singleCoreK"),
    _short_rows("A", "Ka", lambda usage: not usage.nz_a and not usage.trans_a),
    _short_rows("A", "M", lambda usage: not usage.nz_a and usage.trans_a),
    _short_rows("B", "N", lambda usage: not usage.nz_b and not usage.trans_b),
    _short_rows("B", "Kb", lambda usage: not usage.nz_b and usage.trans_b),
    _mdl_step("M", "stepKa"),
    _mdl_step("N", "stepKb"),
    Rule(
        "mdl_k_loads",
        "With MDL, one operand's number of loads along K must divide the other's",
        ("singleCoreK", "baseK", "stepKa", "stepKb"),
        _k_loads_nest,
        lambda t, *_: "A takes {} and B takes {}".format(*_k_loads(t)),
        is_mdl,
    ),
    # Not on the page. Without it, the loop of k_loop_mdl_base.h reads past the longer load.
    Rule(
        "mdl_k_steps",
        "With MDL, one of stepKa and stepKb must divide the other, or cover singleCoreK",
        ("singleCoreK", "baseK", "stepKa", "stepKb"),
        _k_steps_nest,
        applies=is_mdl,
    ),
)
