"""Deciding what to vary in a program: its marked names, its CATLASS tile, or both."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilesweep.core.config.axis_values import MarkedValue, tile_values
from tilesweep.core.errors import UserError, and_joined, suggest
from tilesweep.core.problem import PROGRAM, DType, Kind, Layout, Op
from tilesweep.core.settings import Settings
from tilesweep.families.program.catlass_tiles import (
    TILE_NAMES,
    CatlassTiles,
    describe_tiles,
    find_tiles,
    has_tiles,
)
from tilesweep.families.program.knobs import (
    CONFIG_AXIS,
    Knob,
    as_written_or_given,
    has_made_up_number,
    make_knob,
    written_at,
)
from tilesweep.families.program.marks import Mark, find_marks
from tilesweep.families.program.program import Program
from tilesweep.families.program.text import without_comments
from tilesweep.families.tiling import WIDE
from tilesweep.store.columns import COLUMNS
from tilesweep.sweep.spaces import RESERVED_AXES

_LONGEST_NAME = 200


def read_program(
    path: Path, text: str, settings: Settings, arch: str, *, has_shapes: bool
) -> tuple[Program, list[str]]:
    """Return the program, and notes on what was found and assumed."""
    file, code, marks = path.name, without_comments(text), find_marks(text, path.name)
    # As in msKL, a name's first mark counts.
    first = {mark.name: mark for mark in reversed(marks)}
    given = _given_values(settings, first, text, file, may_have_tiles=has_tiles(code))
    tiles = None
    if not given or tile_space(settings, list(given)):
        _check_has_tiles(code, list(first), file)
        tiles = find_tiles(code, marks, file)
    knobs = _knobs(given, first, text, tiles)
    configs = [
        {knob.axis: knob.value_of(given[knob.mark.name][index]) for knob in knobs}
        for index in range(len(settings.configs or ()))
    ]
    kind = _kind(settings, tiles)
    program = Program(path, text, arch, kind, knobs, configs, tiles, bool(tiles) and has_shapes)
    if sum(len(knob.axis) + 12 for knob in knobs if not configs) > _LONGEST_NAME - 50:
        raise UserError("space has too many names to fit in a file's name. Use fewer, or configs.")
    return program, [*_notes_on_tiles(program, code, settings), *_notes_on_marks(program, marks)]


def tile_space(settings: Settings, marked: Sequence[str]) -> dict[str, list[int]]:
    """Return the part of `space` that is for CATLASS's tile and swizzle."""
    space = settings.space if isinstance(settings.space, dict) else {}
    try:
        return {name: tile_values(name, space[name]) for name in space if name not in marked}
    except ValueError as error:
        raise UserError(f"Bad space: {error}.") from None


def _given_values(
    settings: Settings, marks: dict[str, Mark], text: str, file: str, *, may_have_tiles: bool
) -> dict[str, list[MarkedValue]]:
    """Return each marked name's values. With `configs`, it has one for each config."""
    space = settings.space if isinstance(settings.space, dict) else {}
    if space and settings.configs:
        raise UserError("Give either space or configs. space=null drops a config file's space.")
    names = list(dict.fromkeys([*space, *(x for each in settings.configs or () for x in each)]))
    known = [*sorted(marks, key=lambda x: marks[x].line), *(WIDE.axes if may_have_tiles else ())]
    for name in names:
        if name not in (marks if settings.configs else known):
            key = "configs" if settings.configs else "space"
            others = f" {_suggest(name, known)}" if marks or (known and space) else ""
            raise UserError(
                f"{key}: {file} has no mark for {name!r}. End its line with '// tunable'.{others}"
            )
    if settings.configs and not names:
        raise UserError("configs gives no value. Write each as in {kDepth: 32}.")
    if settings.configs:
        return {name: as_written_or_given(marks[name], settings.configs, text) for name in names}
    return {name: space[name] for name in names if name in marks}


def _suggest(name: str, known: Sequence[str]) -> str:
    alike = [each for each in known if each.lower() == name.lower()]
    return f"Did you mean {alike[0]!r}?" if alike else suggest(name, known)


def _check_has_tiles(code: str, marked: Sequence[str], file: str) -> None:
    if has_tiles(code):
        return
    if marked:
        raise UserError(
            f"{file} marks {and_joined(sorted(marked))}. Give values to try, as in "
            f"space='{{{min(marked)}: [32, 64]}}', or in configs."
        )
    raise UserError(
        f"{file} has nothing to tune: no mark, and no 'using L1TileShape = ...' of CATLASS. End a "
        "line such as 'constexpr int kDepth = 64;' with '// tunable', and add "
        "space='{kDepth: [32, 64]}'."
    )


def _knobs(
    given: dict[str, list[MarkedValue]],
    marks: dict[str, Mark],
    text: str,
    tiles: CatlassTiles | None,
) -> list[Knob]:
    taken = {column.name for column in COLUMNS} | RESERVED_AXES | {CONFIG_AXIS, *WIDE.axes}
    knobs = []
    for name, values in given.items():
        mark = marks[name]
        if tiles and any(x.start < mark.end and mark.start < x.end for x in tiles.slots):
            raise UserError(f"space: give either {name} or the tile's axes, such as l1_m.")
        knobs.append(make_knob(mark, values, text, taken))
        taken.add(knobs[-1].axis)
    return knobs


def _kind(settings: Settings, tiles: CatlassTiles | None) -> Kind:
    dtype = settings.dtype[0] if settings.dtype else tiles and tiles.dtype
    layout = settings.layout[0] if settings.layout else tiles and tiles.layout
    return Kind.of(Op(PROGRAM), dtype or DType.FP16, layout or Layout.RR)


def _notes_on_tiles(program: Program, code: str, settings: Settings) -> Iterator[str]:
    if not (tiles := program.tiles):
        return
    yield describe_tiles(tiles, code)
    kind = program.kind
    guessed = [x for x in ("dtype", "layout") if not (getattr(settings, x) or getattr(tiles, x))]
    stages = [f"{count} in {x[:-7].upper()}" for x, count in tiles.stages.items()]
    buffers = f"its stages ({', '.join(stages)})" if stages else "two stages in L1, L0A and L0B"
    yield (
        f"Assumed: {kind.dtype} inputs, layout {kind.layout}, and {buffers}."
        + (
            f" Its {and_joined(guessed)} did not show, so set that if it is wrong."
            if guessed
            else ""
        )
    )
    if not program.modelled:
        yield "The cost model can't guide the search without a shape. Add shapes=MxNxK."


def _notes_on_marks(program: Program, marks: Sequence[Mark]) -> Iterator[str]:
    varied = {knob.mark.name: knob for knob in program.knobs}
    for knob in varied.values():
        if knob.axis != knob.mark.name:
            yield f"The column of {knob.mark.name} is named {knob.axis}."
        if has_made_up_number(knob, program.text) and not program.configs:
            yield (
                f"In the name of the program as written, {knob.axis}_{knob.written} stands for "
                f"{written_at(knob.mark, program.text)}."
            )
        again = [str(x.line) for x in marks if x.name == knob.mark.name and x != knob.mark]
        if again:
            yield (
                f"{knob.mark.name} is replaced at line {knob.mark.line} only, as msKL does, and "
                f"not at {and_joined(again)}."
            )
    slots = program.tiles.slots if program.tiles else []
    idle = [
        mark.name
        for mark in marks
        if mark.name not in varied
        and not (slots and re.fullmatch("|".join(TILE_NAMES), mark.name))
        and not any(x.start < mark.end and mark.start < x.end for x in slots)
    ]
    if idle:
        yield f"No values were given for {and_joined(list(dict.fromkeys(idle)))}."
