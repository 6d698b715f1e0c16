"""Writes a kernel's tile as lines to paste into one of CATLASS's examples."""

import re
from dataclasses import dataclass

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Op
from tilesweep.families.registry import all_families
from tilesweep.families.render import render

_PADDING_EXAMPLE = "06_optimized_matmul"
# These examples choose their tile, stages or swizzle by the shape, so no lines give them a kernel.
CHOOSING_EXAMPLES = ("25_", "34_", "44_", "102_")


@dataclass(frozen=True)
class Paste:
    example: str
    """A folder in CATLASS's examples/."""
    lines: list[str]
    timed: bool
    """The kernel that was timed is this example's."""


def paste_for(kernel: Kernel, arch: str) -> Paste | None:
    """Return the lines that give a CATLASS example this kernel's tile, or None.

    Users' own families have no example. Our own kernel's tiles fit the plainest one.
    """
    families = all_families()
    if (own := families.get(kernel.family)) is None or own.struct:
        return None
    # CATLASS's examples of these take one scale on the host, and so can't run the op.
    if own.op in (Op.W8A16, Op.W4A8):
        return None
    if own.name.startswith(CHOOSING_EXAMPLES):
        return None
    plainest = "43_ascend950_basic_matmul" if arch == "950" else "00_basic_matmul"
    for family in (own, families[plainest]):
        aliases = dict(re.findall(r"^using (\w+) = (.*);$", render(family, kernel), re.MULTILINE))
        if "L1TileShape" in aliases:
            break
    example, schedulers = family.name, ["BlockScheduler"]
    if family.name.startswith(_PADDING_EXAMPLE):
        example, schedulers = _PADDING_EXAMPLE, ["BlockScheduler30", "BlockScheduler31"]
    lines = [f"using {name} = {aliases[name]};" for name in ("L1TileShape", "L0TileShape")]
    lines += [f"using {name} = typename {aliases['Swizzle']};" for name in schedulers]
    lines += [
        f"// In the dispatch policy, set {axis} to {value}."
        for axis, usual in family.options.items()
        if (value := kernel.axes.get(axis, usual)) != usual
    ]
    return Paste(example, lines, timed=family is own)
