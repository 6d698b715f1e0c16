"""Ranges of M in tables that have a row for each problem, where they replace their anchors."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from tilesweep.core.m_range import MRange, Weight, spell
from tilesweep.core.status import Status
from tilesweep.store.columns import FIRST_PROBLEM_COLUMNS, PROBLEM_COLUMNS, SCALING_COLUMNS
from tilesweep.store.intervals import Interval, as_row

Row = dict[Any, Any]

NO_RANGE = -1
_OF_THE_WHOLE_RANGE = ("device", "soc", "timer", "l2_cache")


def range_places(rows: pd.DataFrame, ranges: Sequence[MRange]) -> "pd.Series[int]":
    """Return the place in `ranges` of each row's problem, or NO_RANGE for a fixed shape."""
    if not ranges or rows.empty:
        return pd.Series(NO_RANGE, rows.index, int)
    by_weight: dict[Weight, list[int]] = {}
    for place, each in enumerate(ranges):
        by_weight.setdefault(each.weight, []).append(place)

    def place_of(row: Row) -> int:
        own = by_weight.get(weight := Weight.from_row(row), [])
        return next((place for place in own if ranges[place].has(weight, row["m"])), NO_RANGE)

    problems = rows[PROBLEM_COLUMNS].drop_duplicates()
    problems = problems.assign(place=list(map(place_of, problems.to_dict("records"))))
    return rows[PROBLEM_COLUMNS].merge(problems, "left")["place"].set_axis(rows.index)


def workload_table(best: pa.Table, ranges: Sequence[MRange]) -> pa.Table:
    """Return the problems and their counts, as a table that `workload=` reads."""
    table = best.select([*FIRST_PROBLEM_COLUMNS, "count", *SCALING_COLUMNS])
    if not ranges:
        return table
    own = {
        each: [
            each.weight.row | {"m": spell(x.m_from, x.m_to), "count": x.count} for x in each.calls
        ]
        for each in ranges
    }
    rows = [row | {"m": str(row["m"])} for row in _in_place_of_anchors(table, own)]
    schema = table.schema.set(table.column_names.index("m"), pa.field("m", pa.string()))
    return pa.Table.from_pylist(rows, schema)


def history_rows(
    best: pa.Table, ranges: Sequence[MRange], intervals: Sequence[Interval]
) -> pd.DataFrame:
    """Return a row for each fixed shape, and one for each interval at its `m_inside`."""
    best = best.append_column("calls", best["count"].cast(pa.float64(), safe=False))
    if ranges:
        anchors = zip(range_places(best.to_pandas(), ranges), best.to_pylist(), strict=True)
        timed = {ranges[at]: row for at, row in anchors if at != NO_RANGE and row["time_us"]}
        own = {
            each: [
                _history_row(interval, each, timed.get(each, {}))
                for interval in intervals
                if each.has(interval.weight, interval.m_from)
            ]
            for each in ranges
        }
        ends = [pa.field(name, pa.int64()) for name in ("m_from", "m_to")]
        best = pa.Table.from_pylist(
            _in_place_of_anchors(best, own), pa.schema([*best.schema, *ends])
        )
    rows: pd.DataFrame = best.to_pandas(types_mapper=pd.ArrowDtype)
    return rows


def _history_row(interval: Interval, m_range: MRange, anchor: Row) -> Row:
    row = as_row(interval) | {name: anchor.get(name) for name in _OF_THE_WHOLE_RANGE}
    row |= {"m": interval.m_inside, "calls": m_range.count * interval.share}
    if not interval.kernel:
        return row | dict.fromkeys(["time_us", "speedup"])
    shipped = {"shipped_kernel": interval.kernel.name, "shipped_us": interval.time_us}
    return row | shipped | {"status": Status.OK, "final_check": True}


def _in_place_of_anchors(table: pa.Table, own: Mapping[MRange, list[Row]]) -> list[Row]:
    """Return a table's rows, with each range's `own` where its first anchor was."""
    places, unplaced = range_places(table.to_pandas(), list(own)), dict(enumerate(own.values()))
    rows: list[Row] = []
    for place, row in zip(places, table.to_pylist(), strict=True):
        rows += [row] if place == NO_RANGE else unplaced.pop(place, [])
    return rows
