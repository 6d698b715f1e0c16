"""The winners of an earlier sweep, which this one measures again whatever its search picks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tilesweep.core.config.axis_values import MAX_AXIS_VALUE
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.m_range import Weight
from tilesweep.core.paths import users_path
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.families.candidates import kernel_of
from tilesweep.families.enumeration import broken_on
from tilesweep.hardware.processor import Processor
from tilesweep.store.manifest import INTERVALS, read_manifest
from tilesweep.sweep.ranges import problem_at
from tilesweep.sweep.scope import Scope
from tilesweep.sweep.selection import Selection
from tilesweep.sweep.sweep import RangeTask, Recheck, Sweep


@dataclass(frozen=True)
class Previous:
    rechecks: list[Recheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_previous(
    setting: str | None, scope: Scope, ranges: Sequence[RangeTask], seed: int
) -> Previous:
    """Return a kernel for each problem, and for each M of a range, that the earlier sweep has."""
    if setting is None:
        return Previous()
    try:
        rows = _earlier_rows(users_path(setting))
    except UserError as error:
        raise UserError(f"previous: {error}") from None
    known = {(Weight.of(p), p.shape.m): (index, p) for index, p in enumerate(scope.usages)}
    rechecks, notes = [], []
    for (weight, m), row in {(Weight.from_row(row), row["m"]): row for row in rows}.items():
        if (weight, m) in known:
            index, problem = known[weight, m]
        elif task := next((each for each in ranges if each.m_range.has(weight, m)), None):
            index, problem = task.index_of(m), problem_at(task.m_range, m, seed)
        else:
            continue
        kernel = _kernel(row, problem, scope.selection, scope.chip)
        if isinstance(kernel, Kernel):
            rechecks.append(Recheck(index, kernel))
        else:
            notes.append(f"previous: the winner of {problem} can't be run: {kernel}.")
    if not rechecks and not notes:
        notes.append("previous: that sweep has no winner for any of these problems.")
    return Previous(rechecks, notes)


def _earlier_rows(folder: Path) -> list[dict[Any, Any]]:
    """Return the winners, and then each interval's kernel at its `m_inside`, which overrules."""
    # Imported late, since they bring pandas.
    from tilesweep.store.intervals import read_intervals
    from tilesweep.store.results import read_table

    winners = read_table(folder, "best.parquet")
    rows = winners[winners["status"] == Status.OK].to_dict("records")
    if (folder / INTERVALS).exists():
        rows += [
            each.kernel.axes | each.weight.row | {"family": each.kernel.family, "m": each.m_inside}
            for each in read_intervals(folder, read_manifest(folder))
            if each.kernel
        ]
    return rows


def as_row(recheck: Recheck, sweep: Sweep) -> dict[str, Any]:
    """Return a kernel and its problem as the columns of `best` that `find_previous` reads."""
    kernel, problem = recheck.kernel, sweep.problem(recheck.problem)
    named = {"kernel": kernel.name, "family": kernel.family} | asdict(kernel.kind) | kernel.axes
    return named | asdict(problem.shape) | {"groups": len(problem.groups)}


def _kernel(
    row: dict[Any, Any], problem: Problem, selection: Selection, chip: Processor
) -> Kernel | str:
    """Make it from its axes. Its name would go into C++, and the table may be anyone's."""
    family, kind = selection.known.get(row["family"]), problem.kind
    if family is None:
        return f"there is no family {row['family']!r} here; set family_dir"
    if chip.arch not in family.archs or kind not in family.kinds:
        return f"{family.name} has no such kernel for arch={chip.arch}"
    values = {axis: row.get(axis) for axis in family.wide.axes}
    marked = selection.program.marked_axes_in(row) if selection.program else {}
    if marked is None:
        return "its values are not among this sweep's"
    sizes = {axis: value for axis, value in values.items() if axis not in marked}
    if not all(isinstance(v, int | float) and 0 <= v <= MAX_AXIS_VALUE for v in sizes.values()):
        return f"the axes of {family.name} have changed"
    tile = {axis: int(row[axis]) for axis in sizes} | marked
    broken = broken_on(family, tile, problem, chip)
    return broken[0].rule if broken else family.why_not(problem) or kernel_of(family, kind, tile)
