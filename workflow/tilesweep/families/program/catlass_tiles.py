"""Finding the tile and the swizzle in a CATLASS program, and what limits them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tilesweep.core.config.axis_values import MAX_AXIS_VALUE
from tilesweep.core.errors import UserError, and_joined
from tilesweep.core.problem import DType, Layout
from tilesweep.families.family import Schedule
from tilesweep.families.program.marks import Mark
from tilesweep.families.program.text import line_at

TILE_NAMES = ("L1TileShape", "L0TileShape")
DIFFERING_SWIZZLES = 2
"""The `swizzle_direction` of a program as written, if its swizzles are not all the same."""

_SIZE = r"\s*(?:(?:tla::)?(?:Int<\s*|_))?([0-9]{1,5})\s*>?\s*"
_SHAPE = re.compile(rf"(?P<type>(?:\w*::)*(?:Gemm)?Shape)\s*<{_SIZE},{_SIZE},{_SIZE}>")
_SWIZZLE = re.compile(r"GemmIdentityBlockSwizzle\s*<\s*(([0-9]{1,4})\s*,\s*([01]))\s*>")
_STAGES = {"l1_stages": "l1", "l0a_stages": "l0a", "l0b_stages": "l0b", "l0c_stages": "l0c"}
_LAYOUT_LETTERS = {"RowMajor": "r", "ColumnMajor": "c", "zN": "z", "nZ": "s"}


@dataclass(frozen=True)
class Slot:
    """A piece of a program, and its replacement with each axis in braces."""

    start: int
    end: int
    form: str


@dataclass(frozen=True)
class CatlassTiles:
    slots: list[Slot]
    written: dict[str, int]
    """The tile that the file has. It lacks the swizzle's axes if none was found."""
    stages: dict[str, int]
    """Those arguments of `cube_constraints` that the file has."""
    dtype: DType | None
    layout: Layout | None
    schedule: Schedule
    mixed: bool
    unit_flag: bool


def has_tiles(code: str) -> bool:
    return bool(_definitions(code, TILE_NAMES[0]))


def find_tiles(code: str, marks: Collection[Mark], file: str) -> CatlassTiles:
    """Read a program without its comments. Raises UserError if it is unclear what to tune.

    Where a name is defined twice, a mark on one of the definitions picks that one.
    """
    l1, l0 = (_only_definition(code, name, marks, file) for name in TILE_NAMES)
    slots: list[Slot] = []
    written: dict[str, int] = {}
    for level, name, found in zip(("l1", "l0"), TILE_NAMES, (l1, l0), strict=True):
        shape = _SHAPE.fullmatch(l1[1] if found[1] == TILE_NAMES[0] else found[1])
        if not shape or not all(0 < int(x) <= MAX_AXIS_VALUE for x in shape.groups()[1:]):
            raise _ask_for_marks(file, f"{name} at line {_line(found)} is not three plain numbers")
        axes = [f"{level}_{side}" for side in "mnk"]
        written |= dict(zip(axes, map(int, shape.groups()[1:]), strict=True))
        slots.append(Slot(*found.span(1), _form(shape, axes)))
    if swizzles := list(_SWIZZLE.finditer(code)):
        slots += [Slot(*x.span(1), "{swizzle_offset}, {swizzle_direction}") for x in swizzles]
        pairs = [(int(each[2]), int(each[3])) for each in swizzles]
        direction = pairs[0][1] if len(set(pairs)) == 1 else DIFFERING_SWIZZLES
        written |= {"swizzle_offset": pairs[0][0], "swizzle_direction": direction}
    schedules = {"Streamk": Schedule.STREAM_K, "Kernel::Splitk": Schedule.SPLIT_K}
    return CatlassTiles(
        slots,
        written,
        stages=dict(_stages(code)),
        dtype=_dtype(code),
        layout=_layout(code),
        schedule=next((x for word, x in schedules.items() if word in code), Schedule.TILES),
        mixed="Epilogue::" in code,
        unit_flag=bool(re.search(r"enable_?Unit_?Flag\s*=\s*true|Pingpong\w*<true", code, re.I)),
    )


def describe_tiles(tiles: CatlassTiles, code: str) -> str:
    """Say what was found, and where."""
    lines = [str(line_at(code, slot.start)) for slot in tiles.slots]
    found = [f"{name} at line {line}" for name, line in zip(TILE_NAMES, lines, strict=False)]
    if len(lines) == len(TILE_NAMES):
        return f"Found {and_joined(found)}, and no swizzle to tune."
    places = lines[len(TILE_NAMES) :]
    where = f"lines {and_joined(places)}, which get the same" if places[1:] else f"line {places[0]}"
    return f"Found {and_joined([*found, f'the swizzle at {where}'])}."


def _definitions(code: str, name: str) -> list[re.Match[str]]:
    """Return a name's `using`s, less those that only take it from another type."""
    found = re.finditer(rf"\busing\s+{name}\s*=\s*([^;]*?)\s*;", code)
    return [each for each in found if not each[1].endswith(f"::{name}")]


def _only_definition(code: str, name: str, marks: Collection[Mark], file: str) -> re.Match[str]:
    found = _definitions(code, name)
    marked = [x for x in found if any(x.start() <= mark.start < x.end() for mark in marks)]
    if len(marked or found) == 1:
        return (marked or found)[0]
    if not found:
        raise _ask_for_marks(file, f"it has no 'using {name} = ...'")
    raise UserError(
        f"{file} defines {name} at lines {and_joined([str(_line(x)) for x in marked or found])}. "
        "End the lines of the one L1TileShape and the one L0TileShape to tune with '// tunable'."
    )


def _ask_for_marks(file: str, why: str) -> UserError:
    return UserError(
        f"It is unclear what to tune in {file}: {why}. End each line to tune with '// tunable', "
        "or with '// tunable: NAME' to replace all of it, and give values in space or configs."
    )


def _line(found: re.Match[str]) -> int:
    return line_at(found.string, found.start())


def _form(shape: re.Match[str], axes: list[str]) -> str:
    """Return the shape's type with the axes as its sizes, spelt as the file spells them."""
    if shape["type"].endswith("GemmShape"):
        return f"{shape['type']}<{', '.join(f'{{{axis}}}' for axis in axes)}>"
    number = "tla::Int" if "tla::" in shape[0] else "Int"
    return f"{shape['type']}<{', '.join(f'{number}<{{{axis}}}>' for axis in axes)}>"


def _stages(code: str) -> Iterator[tuple[str, int]]:
    for argument, buffer in _STAGES.items():
        if counts := re.findall(rf"\b{buffer}[ab]?_?stages\s*=\s*([1-9])\s*;", code, re.I):
            yield argument, int(max(counts))


def _operand(code: str, side: str) -> tuple[str, str]:
    """Return the element type and the layout of operand A or B."""
    for definition in _definitions(code, f"{side}Type")[:1]:
        if both := re.search(r"GemmType<\s*([\w:]+)\s*,\s*([\w:]+)", definition[1]):
            return _resolved(code, both[1]), _resolved(code, both[2])
    layout = f"LayoutTag{side}" if _definitions(code, f"LayoutTag{side}") else f"Layout{side}"
    return _resolved(code, f"Element{side}"), _resolved(code, layout)


def _resolved(code: str, name: str) -> str:
    """Return the last word of what a name stands for, through a few aliases."""
    for _ in range(8):
        name = name.rpartition("::")[2]
        if not (re.fullmatch(r"\w+", name) and (found := _definitions(code, name))):
            break
        name = found[0][1]
    return name


def _dtype(code: str) -> DType | None:
    element, _ = _operand(code, "A")
    if re.match(r"int4|float[48]", element):  # Their tiles fit where those of int8 do.
        return DType.INT8
    return next((each for each in DType if each.cpp_name == element), None)


def _layout(code: str) -> Layout | None:
    letters = "".join(_LAYOUT_LETTERS.get(_operand(code, side)[1], "?") for side in "AB")
    return Layout(letters) if letters in list(Layout) else None
