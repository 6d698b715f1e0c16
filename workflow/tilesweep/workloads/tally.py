"""Completes what a file says with the settings, and adds up equal problems."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tilesweep.core.errors import UserError
from tilesweep.core.m_range import Calls
from tilesweep.core.paths import users_path
from tilesweep.core.problem import DType, Kind, Layout, Op, Problem, Scales, Shape
from tilesweep.core.settings import Settings
from tilesweep.ops.users import check_declared, load_ops
from tilesweep.workloads.files.cells import YES, has_bias, printable, scales_of
from tilesweep.workloads.files.grid import listed
from tilesweep.workloads.groups import MOST_ROUTINGS, check_suits_a_range, problem_of
from tilesweep.workloads.workload import Usage, Workload

MAX_PROBLEMS = 100_000
MAX_COUNT = 10**15
_MAX_REASONS = 30
_MAX_LABELS = 4
_JOINED_LABEL_LENGTH = 80

T = TypeVar("T")


@dataclass(frozen=True)
class GemmCall:
    """One product as a file describes it. A field that is None is left to the settings."""

    shape: Shape
    op: Op | None = None
    dtype: DType | None = None
    out_dtype: DType | None = None
    layout: Layout | None = None
    groups: int | tuple[int, ...] | None = None
    """A count, or the sizes."""
    other_groups: tuple[tuple[int, ...], ...] = ()
    used_rows: int | None = None
    scales: str | None = None
    bias: str | None = None
    """These two are as a table has them, since they are read only for an op that has them."""
    m_from: int | None = None
    """M is any number from this up to the shape's."""

    @property
    def is_range(self) -> bool:
        return self.m_from not in (None, self.shape.m)


@dataclass
class _Sum:
    problem: Problem
    count: int = 0
    timed: int = 0
    mean_us: float = 0
    labels: list[str] = field(default_factory=list)
    ranges: Counter[int] = field(default_factory=Counter)
    """The calls that are spread over a range, by its least M."""

    def add(self, call: GemmCall, count: int, label: str, time_us: float | None) -> None:
        if call.m_from and call.is_range:
            self.ranges[call.m_from] += count
        self.count += count
        if self.count > MAX_COUNT:
            raise ValueError(f"the counts of {self.problem} add up to over {MAX_COUNT:,}")
        if time_us:
            self.timed += count
            self.mean_us += (time_us - self.mean_us) * (count / self.timed)
        if label and len(self.labels) <= _MAX_LABELS and label not in self.labels:
            self.labels.append(label)

    def usage(self) -> Usage:
        labels = [label for label in map(printable, self.labels) if label]
        shown = labels[:_MAX_LABELS]
        while len(shown) > 1 and len(", ".join(shown)) > _JOINED_LABEL_LENGTH:
            shown.pop()
        label = ", ".join(shown if shown == labels else [*shown, "..."])
        ranges = (Calls(low, self.problem.shape.m, n) for low, n in self.ranges.items())
        return Usage(self.count, label, self.mean_us or None, tuple(ranges))


class Tally:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ops = tuple(load_ops(map(users_path, settings.family_dir or ())))
        check_declared(settings.op or (), self.ops)
        self.skipped: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._assumed: dict[str, dict[str, None]] = {}
        self._overridden: dict[str, None] = {}
        self._sums: dict[tuple[Kind, Shape, int], _Sum] = {}
        self._sums_of: dict[GemmCall, list[_Sum]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._sums

    def add(self, call: GemmCall, count: int = 1, label: str = "", us: float | None = None) -> None:
        """Count a product. Raises ValueError if its groups don't fit its shape, and at a limit."""
        if (sums := self._sums_of.get(call)) is None:
            sums = self._sums_of[call] = [self._sum(each) for each in self._problems(call)]
        for each in sums:
            each.add(call, count, label, us)

    def skip(self, reason: object, rows: int = 1) -> None:
        has_room = str(reason) in self.skipped or len(self.skipped) < _MAX_REASONS
        self.skipped[str(reason) if has_room else "other such reasons"] += rows

    def note(self, *sentences: str) -> None:
        self._notes.update(dict.fromkeys(sentences))

    def assume(self, key: str, value: object) -> None:
        self._assumed.setdefault(key, {})[str(value).lower()] = None

    def workload(self, kind: str, name: str) -> Workload:
        if self.is_empty:
            reasons = "".join(f" {line}" for line in skipped_lines(self.skipped))
            raise UserError(f"{name} gives no problem.{reasons or ' It has no rows.'}")
        notes = list(self._notes)
        if self._assumed:
            assumed = (f"{key}={' or '.join(values)}" for key, values in self._assumed.items())
            notes.append(f"Assumed where the workload doesn't say: {listed(assumed, 20)}.")
        notes += [
            f"{key}= is not applied where the workload gives its own." for key in self._overridden
        ]
        usages = {each.problem: each.usage() for each in self._sums.values()}
        return Workload(kind, usages, self.skipped, notes)

    def _sum(self, problem: Problem) -> _Sum:
        key = problem.kind, problem.shape, len(problem.groups)
        found = self._sums.setdefault(key, _Sum(problem))
        if found.problem != problem and problem.kind.op.grouped_axis == "m":
            both = dict.fromkeys(found.problem.all_groups + problem.all_groups)
            found.problem = replace(found.problem, other_groups=tuple(both)[1:MOST_ROUTINGS])
            self.note(
                "Problems that differ only in their groups' sizes are tuned as one, on the first "
                f"{MOST_ROUTINGS} sets of sizes, which count equally."
            )
        elif found.problem != problem:
            self.note("Problems that differ only in their groups' sizes all take the first one's.")
        if len(self._sums) > MAX_PROBLEMS:
            raise ValueError(f"there are over {MAX_PROBLEMS:,} different problems. Split the file")
        return found

    def _problems(self, call: GemmCall) -> list[Problem]:
        given = self.settings
        ops, usual_op = given.op, Op.GEMM
        if call.op is None and call.groups not in (None, 1):
            ops, usual_op = [op for op in ops or () if op.grouped_axis], Op.GROUPED_M
        return [
            self._problem(Kind(op, dtype, out_dtype, layout, scales, bias), call)
            for op in self._fill("op", call.op, ops, usual_op)
            for dtype in self._fill("dtype", call.dtype, given.dtype, op.usual_dtype)
            for out_dtype in self._fill(
                "out_dtype", call.out_dtype, given.out_dtype, op.outputs(dtype)[0]
            )
            for layout in self._fill("layout", call.layout, given.layout, op.usual_layout)
            for scales in self._scales(op, call.scales)
            for bias in self._bias(op, call.bias)
        ]

    def _scales(self, op: Op, cell: str | None) -> list[Scales]:
        if op.usual_scales is Scales.NONE:
            return [Scales.NONE]
        said = scales_of(cell) if cell else None
        if len(op.spec.scales) == 1:
            return [said or op.usual_scales]
        return self._fill("scales", said, self.settings.scales, op.usual_scales)

    def _bias(self, op: Op, cell: str | None) -> list[bool]:
        if op.spec.optional_bias:
            said = has_bias(cell) if cell else None
            return self._fill("bias", said, self.settings.bias, usual=False)
        if cell in YES and not op.has_bias:
            self.note(f"A bias is left out of {op}, which has none.")
        return [False]

    def _fill(self, key: str, said: T | None, setting: Sequence[T] | None, usual: T) -> list[T]:
        if said is not None:
            if setting and set(setting) != {said}:
                self._overridden[key] = None
            return [said]
        if not setting:
            self.assume(key, usual)
        return list(dict.fromkeys(setting or [usual]))

    def _problem(self, kind: Kind, call: GemmCall) -> Problem:
        if not (op := kind.op).grouped_axis:
            if call.groups not in (None, 1):
                raise ValueError(f"it has groups, but {op} takes none. Use grouped_m or grouped_k")
            return Problem(kind, call.shape)
        said = list(call.groups) if isinstance(call.groups, tuple) else call.groups
        setting = self.settings.groups
        is_set = setting != Settings.model_fields["groups"].default
        if said is None and not is_set:
            self.assume("groups", setting)
        elif said is not None and is_set and said != setting:
            self._overridden["groups"] = None
        groups = said or setting
        if isinstance(groups, int):
            self.note("The workload gives no group sizes, so they are drawn from seed.")
        try:
            used_rows = call.used_rows or self.settings.used_rows
            if call.is_range:
                check_suits_a_range(op, groups)
            problem = problem_of(kind, call.shape, groups, self.settings.seed, used_rows)
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if call.other_groups and op.grouped_axis != "m":
            raise ValueError(f"it has other_group_sizes, but {op} doesn't divide M")
        return replace(problem, other_groups=call.other_groups or problem.other_groups)


def skipped_lines(skipped: Counter[str]) -> list[str]:
    return [
        f"Skipped {rows:,} {'rows' if rows > 1 else 'row'}: {why}." for why, rows in skipped.items()
    ]
