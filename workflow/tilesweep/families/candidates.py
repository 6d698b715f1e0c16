"""From tiles to named kernels, and back."""

import itertools
import re
import string
from collections.abc import Iterable

from tilesweep.core.kernel import RUNTIME_MARK, Kernel
from tilesweep.core.problem import Kind, Problem
from tilesweep.families.family import Family
from tilesweep.hardware.processor import Processor

NameForm = list[tuple[str, str | None]]
"""Pieces of text, each with the axis whose value follows it."""

# After the family and the tensors, a name has each axis behind its separator.
_NAME_PARTS = {
    "l1_m": "_",
    "l1_n": "x",
    "l1_k": "x",
    "l0_m": "_",
    "l0_n": "x",
    "l0_k": "x",
    "swizzle_offset": "_swizzle",
    "swizzle_direction": "x",
}
_STRUCT_NAME_PARTS = {
    "m0": "_",
    "swizzle_count": "_swizzle",
    "block_dim": "_blocks",
    "cores_m": "_cores",
    "base_m": "_base",
    "step_m": "_step",
    "depth_a1": "_depth",
    "iterate_order": "_order",
    "db_l0a": "_db",
    **dict.fromkeys(("n0", "k0", "swizzle_direct", "cores_n", "base_n", "base_k"), "x"),
    **dict.fromkeys(("step_n", "step_ka", "step_kb", "depth_b1", "db_l0b", "db_l0c"), "x"),
}


def kernels_of(family: Family, kind: Kind, tiles: Iterable[dict[str, int]]) -> list[Kernel]:
    """Name the kernel of each tile."""
    pieces = name_form(family, kind)

    def name(tile: dict[str, int]) -> str:
        return "".join(
            f"{text}{tile[axis]}" if axis else text
            for text, axis in pieces
            if not axis or axis not in family.options or tile[axis] != family.options[axis]
        )

    return [Kernel(name(tile), family.name, kind, tile) for tile in tiles]


def kernel_of(family: Family, kind: Kind, tile: dict[str, int]) -> Kernel:
    return kernels_of(family, kind, [tile])[0]


def default_kernel(family: Family, kind: Kind) -> Kernel:
    return kernel_of(family, kind, family.default_for(kind))


def baseline_kernel(family: Family, problem: Problem, chip: Processor) -> Kernel:
    """Return the heuristic's choice if the family has one, and else its default tile."""
    return kernel_of(family, problem.kind, family.baseline_for(problem, chip))


def parse_kernel(name: str, families: Iterable[Family]) -> Kernel | None:
    """Return the kernel of this name, whether or not its tile is legal."""
    for family in families:
        for kind in family.kinds if family.naming or name.startswith(family.prefix) else ():
            form = name_form(family, kind)
            if name.startswith(form[0][0]) and (
                found := re.fullmatch(_pattern(family, form), name)
            ):
                values = found.groupdict().items()
                tile = {axis: int(value or family.options[axis]) for axis, value in values}
                return Kernel(name, family.name, kind, tile)
    return None


def name_form(family: Family, kind: Kind) -> NameForm:
    """Return the form of a family's names: msTuner's, unless the family has its own."""
    if family.naming:
        return [(text, axis) for text, axis, *_ in string.Formatter().parse(family.naming(kind))]
    return [(_stem(family, kind), None), *((x, axis) for axis, x in _separators(family).items())]


def _pattern(family: Family, form: NameForm) -> str:
    """An axis that runs straight into the next, as in 16816, is told from it by its values."""
    pattern = ""
    for (text, axis), (following, _) in itertools.pairwise([*form, ("$", None)]):
        piece = re.escape(text)
        if axis:
            values = "[0-9]{1,5}" if following else "|".join(map(str, family.wide.axes[axis]))
            piece += f"(?P<{axis}>{values})"
        pattern += f"(?:{piece})?" if axis in family.options else piece
    return pattern


def _stem(family: Family, kind: Kind) -> str:
    a_layout, b_layout = kind.layout.names
    tensors = f"{kind.dtype}x{a_layout}_{kind.dtype}x{b_layout}_{kind.out_dtype}xRowMajor"
    op = "" if kind.op is family.op else f"_{kind.op}"
    return "_".join([f"{family.prefix}{op}", tensors, *kind.extras])


def _separators(family: Family) -> dict[str, str]:
    """Return what goes before each axis in a name, in their order there."""
    known = _NAME_PARTS | (_STRUCT_NAME_PARTS if family.struct else {})
    runtime = [axis for axis in family.wide.axes if axis in family.runtime_axes]
    axes = [axis for axis in family.wide.axes if axis not in runtime] + runtime
    separators = {axis: known.get(axis, f"_{axis}") for axis in axes}
    for first in runtime[:1]:
        separators[first] = RUNTIME_MARK + separators[first].removeprefix("_")
    return separators
