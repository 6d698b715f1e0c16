"""Reads a table's row as the chip, the problem and the kernel that it describes."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.calibration import nearest
from tilesweep.calibration.matmul_v3 import as_matmul_v3
from tilesweep.core.config.axis_values import MAX_AXIS_VALUE
from tilesweep.core.problem import (
    MAX_DIMENSION,
    MAX_GROUPS,
    DType,
    Kind,
    Layout,
    Op,
    Problem,
    Scales,
    Shape,
)
from tilesweep.core.status import L2Cache
from tilesweep.families.candidates import parse_kernel
from tilesweep.families.enumeration import broken_on
from tilesweep.families.family import Family, Schedule
from tilesweep.families.registry import Families
from tilesweep.families.tile_use import L1_AXES, unseen_axes
from tilesweep.families.tiling import WIDE
from tilesweep.hardware.chip import Chip, find_chip, starting_values
from tilesweep.hardware.gpu import gpu_arch
from tilesweep.workloads.groups import problem_of

_EMPTY = ("", "nan", "n/a", "na", "none", "null", "<na>", "-")
_FOREIGN_NAME = re.compile(
    r"(?:catlass_gemm_)?(.+?)(?:_[a-z0-9]+x[A-Za-z]+)*"
    r"_(\d+)x(\d+)x(\d+)_(\d+)x(\d+)x(\d+)_swizzle(\d+)x(\d+)"
)
_SAYS_WARM = re.compile(r"(?<!not )(?<!no )\b(l2 (cache )?is warm|warm l2)\b(?!-)")
_TENSORS = {"a": ("dtype", "layout_a"), "b": ("dtype", "layout_b"), "c": ("out_dtype",)}

Row = Mapping[str, str]


@dataclass(frozen=True)
class Case:
    chip: Chip
    family: Family
    problem: Problem
    tile: dict[str, int]
    l2_cache: L2Cache
    knows_chip: bool
    """The row names the chip or its series, or the user did."""
    knows_kernel: bool
    """The row has a tile, or a family of ours whose default tile it can be taken to have."""
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class Context:
    """The values that fill in for columns that a table lacks."""

    families: Families
    chip: Chip
    knows_chip: bool
    recorded: Mapping[tuple[Kind, Shape, int], Problem] = field(default_factory=dict)
    """A sweep's grouped problems, by their kind, shape and number of groups."""
    l2_cache: L2Cache | None = None
    """What the user said, if anything."""


def case_of(row: Row, context: Context) -> Case:
    """Return the case that a row describes.

    Raises ValueError for a malformed cell, and LookupError for one that the model can't take.
    """
    cells = {column: text for column, text in row.items() if text.lower() not in _EMPTY}
    return _Reader(_unpacked(cells, context.families) | cells, context).case()


def _unpacked(row: Row, families: Families) -> dict[str, str]:
    """Return the columns that a kernel's name, or msTuner's A, B and C, stand for."""
    name = row.get("kernel") or row.get("description", "")
    if kernel := parse_kernel(name, families.values()):
        named = {"family": kernel.family} | vars(kernel.kind) | kernel.axes
        return {column: str(value) for column, value in named.items()}
    columns = {}
    if parts := _FOREIGN_NAME.fullmatch(name):
        columns = dict(zip(("family", *WIDE.axes), parts.groups(), strict=True))
    elif "kernel" in row:
        columns["family"] = name
    for tensor, keys in _TENSORS.items():
        if ":" in row.get(tensor, ""):
            columns |= zip(keys, row[tensor].split(":"), strict=False)
    return columns


@dataclass
class _Reader:
    row: dict[str, str]
    context: Context
    assumptions: list[str] = field(default_factory=list)

    def case(self) -> Case:
        shape = Shape(self._whole("batch", 1, default=1), *(self._whole(x, 1) for x in "mnk"))
        chip = self._chip()
        name = self.row.get("family", "")
        known = self.context.families.get(name)
        self._check_is_for_ascend(known)
        families = [known] if known else self._nearest_families(name, chip, shape)
        options = [(each, self._problem(each, shape)) for each in families]
        options = [each for each in options if not each[0].why_not(each[1])] or options
        if not known and re.search(nearest.MATMUL_V3, name.lower()):
            options = self._matmul_v3(options, chip)
        family, problem = options[0] if len(options) == 1 else self._fastest(options, chip)
        if not known:
            what = f"There is no family {name!r:.80}" if name else "No family is given"
            self.assumptions.append(f"{what}, so it is taken as {family.name}")
        if blind_spot := unseen_axes(family):
            self.assumptions.append(blind_spot)
        return Case(
            chip=chip,
            family=family,
            problem=problem,
            tile=(
                self._own_tile(family, problem, chip)
                if family.as_tile
                else self._tile(family, problem)
            ),
            l2_cache=self._l2_cache(),
            knows_chip="soc" in self.row or self.context.knows_chip,
            knows_kernel=not blind_spot and (bool(known) or set(L1_AXES) <= self.row.keys()),
            assumptions=tuple(dict.fromkeys(self.assumptions)),
        )

    def _l2_cache(self) -> L2Cache:
        if text := self.row.get("l2_cache", "").lower():
            if text not in list(L2Cache):
                raise ValueError(f"l2_cache is {text!r:.80}, but must be cold or warm")
            return L2Cache(text)
        if not self.context.l2_cache and _SAYS_WARM.search(self.row.get("note", "").lower()):
            self.assumptions.append("The note says that L2 is warm, so it is taken to be")
            return L2Cache.WARM
        return self.context.l2_cache or L2Cache.COLD

    def _matmul_v3(
        self, options: list[tuple[Family, Problem]], chip: Chip
    ) -> list[tuple[Family, Problem]]:
        """Return MatMulV3's strategies. On A2, only its basic kernel is described by a tile."""
        if chip.core_version == 2201 and set(L1_AXES) <= self.row.keys():
            options = options[:1]
        return [(as_matmul_v3(family, problem, chip), problem) for family, problem in options]

    def _check_is_for_ascend(self, family: Family | None) -> None:
        """Raise LookupError for a GPU's family or op, which would be taken for a plain GEMM."""
        op = self.row.get("op", "").lower()
        having = [family] if family else [x for x in self.context.families.values() if op in x.ops]
        if having and all(gpu_arch(arch) for each in having for arch in each.archs):
            raise LookupError(f"{family.name if family else f'the op {op}'} is for GPUs only")

    def _whole(self, column: str, least: int, most: int = MAX_DIMENSION, default: int = -1) -> int:
        if column not in self.row and default >= 0:
            return default
        text = self.row.get(column, "")
        # pandas writes 128.0 in a column that has gaps. 1.000 could be a thousand.
        number = re.fullmatch(r"\+?([0-9]{1,20})(?:\.00?)?", text)
        if not number or not least <= int(number[1]) <= most:
            raise ValueError(
                f"{column} is {text!r:.80}, but must be a whole number from {least} to {most}, "
                "with no separators"
            )
        return int(number[1])

    def _chip(self) -> Chip:
        chip, given = self.context.chip, self.row.get("soc")
        if given:
            found, exact = nearest.nearest_chip(given)
            # A series stands for the chip that the user named, if that is one of it.
            if exact or found.arch != chip.arch or not self.context.knows_chip:
                chip = found
            if not exact or not given.lower().endswith(chip.name.lower().removeprefix("ascend")):
                self.assumptions.append(f"The chip {given!r:.80} is taken as {chip.name}")
        elif not self.context.knows_chip:
            name = self.row.get("family", "")
            chip = find_chip("950") if re.search(r"ascend950", name.lower()) else chip
            self.assumptions.append(f"No soc is given, so the chip is taken as {chip.name}")
        return chip

    def _nearest_families(self, name: str, chip: Chip, shape: Shape) -> list[Family]:
        basic = "43_ascend950_basic_matmul" if chip.arch == "950" else "00_basic_matmul"
        plain = "01_batched_matmul" if shape.batch > 1 else basic
        words = f"{name} {self.row.get('op', '').replace('grouped_m', 'gmm')}"
        starts = [plain if x == nearest.PLAIN else x for x in nearest.nearest_families(words)]
        found = [f for x in starts for f in self.context.families.values() if f.name.startswith(x)]
        is_whole = found[0].schedule is Schedule.TILES
        if (
            is_whole
            and found[0].op is not Op.GEMM
            and re.search(r"(split|stream).?k", name.lower())
        ):
            named = f"{found[0].name} with split-K"
            return [replace(found[0], name=named, schedule=Schedule.SPLIT_K)]
        return found

    def _fastest(self, options: list[tuple[Family, Problem]], chip: Chip) -> tuple[Family, Problem]:
        # Unfitted, so that no fit has a say in what it is fitted to.
        chip = find_chip(chip.arch, chip.name, {chip.arch: starting_values(chip.arch)})

        def time_us(option: tuple[Family, Problem]) -> float:
            family, problem = option
            tile = pd.DataFrame([_Reader(self.row, self.context)._tile(family, problem)])
            return float(predict_us(tile, problem, chip, family)[0])

        return min(options, key=time_us)

    def _problem(self, family: Family, shape: Shape) -> Problem:
        kind = self._kind(family)
        if not kind.op.grouped_axis:
            return Problem(kind, shape)
        column = next((x for x in ("groups", "group_count") if x in self.row), "batch")
        count = self._whole(column, 1, MAX_GROUPS, default=1)
        shape = Shape(1, shape.m, shape.n, shape.k)
        if kind.op.grouped_axis == "k" and count > shape.k:
            raise ValueError(f"{column} is {count}, but {family.name} divides K, which is less")
        if known := self.context.recorded.get((kind, shape, count)):
            return known
        if count > 1:
            axis = kind.op.grouped_axis.upper()
            self.assumptions.append(f"Groups divide {axis} between them, in sizes drawn at random")
        drawn = _drawn(kind, shape, count)
        # Only a sweep's rows, which have `groups`, are means over several draws.
        return drawn if column == "groups" else drawn.routed(drawn.groups)

    def _kind(self, family: Family) -> Kind:
        named = self.row.get("op", family.op).lower()
        if family.ops[1:] and named not in family.ops:
            raise LookupError(f"{family.name} has no op {named!r:.80}")
        op = next((each for each in family.ops if each == named), family.op)
        layout = self._layout(family, op)
        # Example 08 takes any list of shapes. With a row-major A, CATLASS's scripts divide M.
        if op is Op.GROUPED_K and self.row.get("op") != op and layout.a_row_major:
            op = Op.GROUPED_M
        dtypes = [kind.dtype for kind in family.kinds if kind.op is op] or family.dtypes
        types = {"dtype": dtypes[0]}
        for column in ("dtype", "out_dtype"):
            if text := self.row.get(column):
                is_own = text.lower() in dtypes
                own = (DType(text.lower()), True) if is_own else nearest.nearest_dtype(text)
                types[column], exact = own
                if not exact:
                    self.assumptions.append(f"The type {text!r:.80} is taken as {types[column]}")
        if types["dtype"] not in dtypes:
            self.assumptions.append(f"{family.name} has no {types['dtype']}, and is taken to")
        if "dtype" not in self.row:
            self.assumptions.append(f"No dtype is given, so it is taken as {types['dtype']}")
        out_dtype = types.get("out_dtype", op.outputs(types["dtype"])[0])
        scales = next((x for x in op.spec.scales if x == self.row.get("scales")), Scales.NONE)
        has_bias = op.spec.optional_bias and self.row.get("bias", "").lower() in ("true", "1")
        return Kind(op, types["dtype"], out_dtype, layout, scales, has_bias)

    def _layout(self, family: Family, op: Op) -> Layout:
        usual = op.usual_layout if len(family.layouts) > 1 else family.layouts[0]
        both = self.row.get("layout", "").lower()
        if both and both not in list(Layout):
            raise LookupError(f"the layout {both!r:.80} is not one of {', '.join(Layout)}")
        if both in family.layouts and not {"layout_a", "layout_b"} & self.row.keys():
            return Layout(both)
        a, b = (
            nearest.layout_letter(self.row.get(column, letter))
            for column, letter in zip(("layout_a", "layout_b"), both or usual, strict=True)
        )
        layout = Layout.RZ if b == "z" else Layout(a.replace("z", "r") + b)
        if layout != a + b:
            self.assumptions.append(f"The layout {a + b} is taken as {layout}")
        elif not both and not {"layout_a", "layout_b"} <= self.row.keys():
            self.assumptions.append(f"A layout is missing, so they are taken as {layout}")
        return layout

    def _own_tile(self, family: Family, problem: Problem, chip: Chip) -> dict[str, int]:
        """Return the row's tile for a family whose axes are not the usual ones."""
        given = {x: self._whole(x, 0, MAX_AXIS_VALUE) for x in family.wide.axes if x in self.row}
        if missing := [axis for axis in family.wide.axes if axis not in given]:
            self.assumptions.append(f"With no {', '.join(missing)}, the baseline's is taken")
        tile = family.baseline_for(problem, chip) | given
        if broken := broken_on(family, tile, problem, chip):
            raise LookupError(f"the tile of {family.name} is illegal: {broken[0].rule}")
        return tile

    def _tile(self, family: Family, problem: Problem) -> dict[str, int]:
        given = {
            axis: self._whole(axis, int(axis != "swizzle_direction"), MAX_AXIS_VALUE)
            for axis in WIDE.axes
            if axis in self.row
        }
        given |= {x: self._whole(x, 0, MAX_AXIS_VALUE) for x in family.options if x in self.row}
        tile = family.default_for(problem.kind)
        if given.get("swizzle_direction", 0) > 1:
            raise ValueError("swizzle_direction must be 0 or 1")
        if "swizzle_direction" not in given and family.schedule is not Schedule.A_IN_L1:
            # As CATLASS's examples choose it.
            tile["swizzle_direction"] = int(problem.shape.m <= problem.shape.n)
        tile |= {f"l1_{x}": given[f"l0_{x}"] for x in "mn" if f"l0_{x}" in given} | given
        if missing := [x for x in L1_AXES if x not in given and x in tile]:
            self.assumptions.append(f"With no {', '.join(missing)}, the family's default is taken")
        return tile


@functools.cache
def _drawn(kind: Kind, shape: Shape, count: int) -> Problem:
    return problem_of(kind, shape, count, seed=0)
