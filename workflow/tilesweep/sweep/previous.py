"""The winners of an earlier sweep, which this one measures again whatever its search picks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from tilesweep.core.config.axis_values import MAX_AXIS_VALUE
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.paths import users_path
from tilesweep.core.problem import Kind, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.candidates import kernel_of
from tilesweep.families.enumeration import broken_on
from tilesweep.hardware.processor import Processor
from tilesweep.sweep.selection import Selection
from tilesweep.sweep.sweep import Recheck


@dataclass(frozen=True)
class Previous:
    rechecks: list[Recheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_previous(
    setting: str | None, problems: Sequence[Problem], selection: Selection, chip: Processor
) -> Previous:
    if setting is None:
        return Previous()
    # Imported late, since it brings pandas.
    from tilesweep.store.results import read_table

    folder = users_path(setting)
    try:
        winners = read_table(folder, "best.parquet")
    except UserError as error:
        raise UserError(f"previous: {error}") from None
    index_of = {(p.kind, p.shape, len(p.groups)): index for index, p in enumerate(problems)}
    rechecks, notes = [], []
    for row in winners[winners["status"] == Status.OK].to_dict("records"):
        shape = Shape(row["batch"], row["m"], row["n"], row["k"])
        if (index := index_of.get((Kind.from_row(row), shape, row["groups"]))) is None:
            continue
        kernel = _kernel(row, problems[index], selection, chip)
        if isinstance(kernel, Kernel):
            rechecks.append(Recheck(index, kernel))
        else:
            notes.append(f"previous: the winner of {problems[index]} can't be run: {kernel}.")
    if not rechecks and not notes:
        notes.append("previous: that sweep has no winner for any of these problems.")
    return Previous(rechecks, notes)


def as_row(recheck: Recheck, problems: Sequence[Problem]) -> dict[str, Any]:
    """Return a kernel and its problem as the columns of `best` that `find_previous` reads."""
    kernel, problem = recheck.kernel, problems[recheck.problem]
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
