"""A program with what to vary in it, the family that this makes, and its variants' sources."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tilesweep.core.problem import PROGRAM, Kind
from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Target
from tilesweep.families.program.catlass_tiles import CatlassTiles
from tilesweep.families.program.knobs import CONFIG_AXIS, Knob, replacement
from tilesweep.families.program.text import BOM, as_source, is_same_code
from tilesweep.families.tiling import WIDE, cube_constraints

_TILE_FORM = "_{l1_m}x{l1_n}x{l1_k}_{l0_m}x{l0_n}x{l0_k}"
_SWIZZLE_FORM = "_swizzle{swizzle_offset}x{swizzle_direction}"


@dataclass(frozen=True)
class Program:
    path: Path
    text: str
    """As it was when the sweep began, with a character for each byte."""
    arch: str
    kind: Kind
    """What the cost model takes it for."""
    knobs: list[Knob]
    configs: list[dict[str, int]]
    """With `configs`, the only combinations of the knobs that are tried."""
    tiles: CatlassTiles | None
    modelled: bool

    @functools.cached_property
    def written(self) -> dict[str, int]:
        """The axes of the file as written."""
        knobs = {knob.axis: knob.written for knob in self.knobs}
        if self.configs:
            knobs[CONFIG_AXIS] = [*self.configs, knobs].index(knobs)
        return (self.tiles.written if self.tiles else {}) | knobs

    @functools.cached_property
    def family(self) -> Family:
        axes = {knob.axis: list(knob.texts) for knob in self.knobs}
        axes |= {CONFIG_AXIS: list(range(len(self.configs)))} if self.configs else {}
        family = Family(
            name=PROGRAM,
            op=self.kind.op,
            archs=(self.arch,),
            dtypes=(self.kind.dtype,),
            layouts=(self.kind.layout,),
            constraints=tuple(map(self._is_listed, self.knobs)) if self.configs else (),
            wide=Space(axes),
            default_tile=self.written,
            template=self.path,
            batched=True,
            naming=lambda _: self._name_form,
            modelled=self.modelled,
        )
        return _with_tiles(family, self.tiles) if self.tiles else family

    @property
    def _name_form(self) -> str:
        # A text's number gets a letter, so that nobody takes it for the value.
        parts = [f"_{x.axis}_{'v' if x.is_text else ''}{{{x.axis}}}" for x in self.knobs]
        marked = f"_{CONFIG_AXIS}_{{{CONFIG_AXIS}}}" if self.configs else "".join(parts)
        tile = _TILE_FORM if self.tiles else ""
        swizzle = _SWIZZLE_FORM if self.tiles and "swizzle_offset" in self.tiles.written else ""
        return PROGRAM + tile + swizzle + marked

    def _is_listed(self, knob: Knob) -> Constraint:
        listed = np.array([config[knob.axis] for config in self.configs])

        def holds(_: Target, config: Ints, value: Ints) -> Bools:
            is_listed: Bools = listed[config] == value
            return is_listed

        rule = f"{knob.axis} must be as its config has it"
        return Constraint(f"{knob.axis}_listed", rule, (CONFIG_AXIS, knob.axis), holds)

    @property
    def has_bom(self) -> bool:
        return self.text.startswith(BOM)

    def changes(self, axes: Mapping[str, int]) -> int:
        """Count the axes in which a variant differs from the file."""
        return sum(value != self.written[axis] for axis, value in axes.items())

    def marked_axes_in(self, row: Mapping[str, object]) -> dict[str, int] | None:
        """Return the knobs' axes for a row of a table, or None if this sweep lacks its values."""
        axes = {}
        for knob in self.knobs:
            text = str(row.get(knob.axis))
            if not any(is_same_code(each, text) for each in knob.texts.values()):
                return None
            axes[knob.axis] = knob.value_of(text)
        if not self.configs:
            return axes
        return axes | {CONFIG_AXIS: self.configs.index(axes)} if axes in self.configs else None

    def source(self, axes: Mapping[str, int]) -> bytes:
        """Return a variant's source. A first line gives it the file's name and line numbers."""
        text = self.text if axes == self.written else self._edited(axes)
        name = re.sub(r'["\\]', r"\\\g<0>", as_source(self.path.name))
        return f'#line 1 "{name}"\n{text.removeprefix(BOM)}'.encode("latin-1")

    def _edited(self, axes: Mapping[str, int]) -> str:
        text = self.text
        edits = {(x.mark.start, x.mark.end): replacement(x, axes[x.axis], text) for x in self.knobs}
        for slot in self.tiles.slots if self.tiles else ():
            edits[slot.start, slot.end] = slot.form.format_map(axes)
        for (start, end), new in sorted(edits.items(), reverse=True):
            if not is_same_code(old := text[start:end], new):
                text = text[:start] + new + "".join(re.findall(r"\r?\n", old)) + text[end:]
        return text


def _with_tiles(family: Family, tiles: CatlassTiles) -> Family:
    """Add the axes, the rules and the model's view of CATLASS's tiles."""
    axes = {axis: WIDE.axes[axis] for axis in tiles.written}
    rules = [x for x in cube_constraints(**tiles.stages) if axes.keys() >= set(x.axes)]
    return replace(
        family,
        constraints=(*rules, *family.constraints),
        wide=Space(axes | dict(family.wide.axes), WIDE.pruning),
        mixed=tiles.mixed,
        schedule=tiles.schedule,
        unit_flag=tiles.unit_flag,
    )
