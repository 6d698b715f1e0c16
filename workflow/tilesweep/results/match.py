"""What a look-up returns, and how it is made from a row of `best` or from an interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from tilesweep.core.status import Status
from tilesweep.results.export.sources import tile_in
from tilesweep.store.intervals import Interval, as_row

DECLINED = "declined"
"""The status of an interval that has no kernel."""

Row = dict[str, Any]

# Columns of `best` that only its winner has.
_OF_THE_WINNER = ("confirmed_us", "ties", "vendor_speedup", "profile_speedup")


@dataclass(frozen=True)
class Match:
    """A row of `best`, or an interval of M. docs/api.md describes the fields."""

    problem: str
    exact: bool
    kernel: str | None
    tile: dict[str, Any]
    status: str
    source: str | None
    time_us: float | None
    vendor_won: bool
    row: Row
    m_from: int
    m_to: int
    timed_m: int | None
    is_interval: bool = False
    picked_by: Literal["sweep", "predicted_time", "distance"] = "sweep"


def plain(row: Mapping[Any, Any]) -> Row:
    """Return a table's row with None for what is empty."""
    return {str(name): None if pd.isna(value) else value for name, value in row.items()}


def match_of_row(problem: str, row: Row, *, vendor_won: bool) -> Match:
    return Match(
        problem=problem,
        exact=True,
        kernel=row["kernel"],
        tile=tile_in(row),
        status=row["status"],
        source=row["source"],
        time_us=row["time_us"],
        vendor_won=vendor_won,
        row=dict(row),
        m_from=row["m"],
        m_to=row["m"],
        timed_m=None if row["time_us"] is None else row["m"],
    )


def as_shipped(winner: Row, pick: Mapping[Any, Any]) -> Row:
    """Return a row of `best` with the kernel that ships for its problem in the winner's place."""
    own = {name: value for name, value in plain(pick).items() if name in winner}
    shipped = {"shipped_kernel": own["kernel"], "shipped_us": own["time_us"], "declined": None}
    if own["kernel"] == winner["kernel"]:
        return winner | shipped
    speedup = winner["baseline_us"] and winner["baseline_us"] / own["time_us"]
    return winner | own | dict.fromkeys(_OF_THE_WINNER) | {"speedup": speedup} | shipped


def match_of_interval(interval: Interval, m: int | None, device: str | None) -> Match:
    """Describe an interval. With an `m`, its row has the kernel's run-time arguments there."""
    kernel = interval.kernel
    status = Status.OK.value if kernel else DECLINED
    arguments = " ".join(map(str, interval.arguments_at(m))) if m and kernel else ""
    row = as_row(interval) | {"status": status, "arguments": arguments or None, "device": device}
    time_us = interval.time_us if kernel else None
    return Match(
        problem=interval.weight.describe(interval.m_from, interval.m_to),
        exact=True,
        kernel=row["kernel"],
        tile=dict(kernel.axes) if kernel else {},
        status=status,
        source=interval.source,
        time_us=time_us,
        vendor_won=interval.vendor_won,
        row=row | {"shipped_kernel": row["kernel"]},
        m_from=interval.m_from,
        m_to=interval.m_to,
        timed_m=None if time_us is None else interval.m_inside,
        is_interval=True,
    )
