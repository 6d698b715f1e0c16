"""intervals.parquet: which kernel ships for each M of a range. docs/ranges.md has the columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.m_range import Weight
from tilesweep.store import tables
from tilesweep.store.manifest import INTERVALS, Manifest

TOO_LATE = "time_limit came first"
"""A reason for which an interval is declined."""

_NUMBERS = pa.list_(pa.int64())
_RUN = pa.struct({"m_from": pa.int64(), "values": _NUMBERS, "steps": _NUMBERS})
SCHEMA = pa.schema(
    dict.fromkeys(["op", "dtype", "out_dtype", "layout", "scales"], "string")
    | {"bias": "bool"}
    | dict.fromkeys(["batch", "n", "k", "groups", "m_from", "m_to"], "int64")
    | {"kernel": "string", "family": "string", "tile": pa.map_(pa.string(), pa.int32())}
    | {"declined": "string", "vendor_won": "bool", "label": "string", "share": "double"}
    | {"source": "string", "m_inside": "int64"}
    | dict.fromkeys(["time_us", "baseline_us", "speedup", "vendor_us"], "double")
    | {"argument_runs": pa.list_(_RUN)}
)


@dataclass(frozen=True)
class ArgumentRun:
    """A kernel's run-time arguments from `m_from` up to the next run. Each grows evenly with M."""

    m_from: int
    values: list[int]
    steps: list[int]

    def at(self, m: int) -> list[int]:
        pairs = zip(self.values, self.steps, strict=True)
        return [value + step * (m - self.m_from) for value, step in pairs]


@dataclass(frozen=True)
class Interval:
    """Some values of M of one weight, with their kernel or the reason why they have none."""

    weight: Weight
    m_from: int
    m_to: int
    """Both ends are included."""
    kernel: Kernel | None
    declined: str | None = None
    vendor_won: bool = False
    argument_runs: list[ArgumentRun] = field(default_factory=list)
    """In order, for a kernel with run-time axes."""
    label: str | None = None
    share: float = 0
    """Its share of the range's calls."""
    source: str | None = None
    m_inside: int | None = None
    """The M, between the ends if there is any, at which it was verified too and has these times."""
    time_us: float | None = None
    baseline_us: float | None = None
    vendor_us: float | None = None

    @property
    def speedup(self) -> float | None:
        return self.baseline_us / self.time_us if self.baseline_us and self.time_us else None

    def arguments_at(self, m: int) -> list[int]:
        begun = [run for run in self.argument_runs if run.m_from <= m]
        return begun[-1].at(m) if begun else []


def runs_of(m_from: int, arguments: Iterable[Sequence[int]]) -> list[ArgumentRun]:
    """Pack the arguments of each M, from `m_from` up, into runs that give back the same numbers."""
    runs: list[ArgumentRun] = []
    for m, values in enumerate(map(list, arguments), m_from):
        if runs and runs[-1].m_from == m - 1:
            last = runs[-1].values
            runs[-1] = ArgumentRun(m - 1, last, [b - a for a, b in zip(last, values, strict=True)])
        elif not runs or runs[-1].at(m) != values:
            runs.append(ArgumentRun(m, values, [0] * len(values)))
    return runs


def write_intervals(folder: Path, intervals: Sequence[Interval]) -> None:
    table = pa.Table.from_pylist([as_row(each) for each in intervals], SCHEMA)
    tables.write_parquet(folder / INTERVALS, table)


def as_row(interval: Interval) -> dict[str, Any]:
    """Return an interval's columns."""
    kernel = interval.kernel
    row = asdict(interval) | interval.weight.row | {"speedup": interval.speedup}
    if kernel:
        row |= {"kernel": kernel.name, "family": kernel.family, "tile": kernel.axes}
    return {name: row.get(name) for name in SCHEMA.names}


def read_intervals(folder: Path, manifest: Manifest) -> list[Interval]:
    """Return the intervals, by weight and then by M. A sweep with no range has none."""
    if not manifest.ranges:
        return []
    table = tables.read_parquet(folder, INTERVALS)
    try:
        return [_from_row(row) for row in table.to_pylist()]
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / INTERVALS} is not a table of intervals: {error}.") from None


def _from_row(row: Mapping[str, Any]) -> Interval:
    weight = Weight.from_row(row)
    name = row["kernel"]
    kernel = Kernel(name, row["family"], weight.kind, dict(row["tile"])) if name else None
    runs = [ArgumentRun(**run) for run in row["argument_runs"]]
    own = {each.name: row[each.name] for each in fields(Interval) if each.name != "weight"}
    own |= {"kernel": kernel, "argument_runs": runs}
    return Interval(weight, **own)
