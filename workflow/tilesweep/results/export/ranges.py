"""The intervals of a sweep's ranges of M, as an export and a look-up take them."""

import bisect
from collections.abc import Iterable

import pandas as pd

from tilesweep.core.m_range import Weight
from tilesweep.store.intervals import Interval


class Intervals:
    """Finds the interval that has an M of a weight."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self.by_weight: dict[Weight, list[Interval]] = {}
        for each in intervals:
            self.by_weight.setdefault(each.weight, []).append(each)
        for own in self.by_weight.values():
            own.sort(key=lambda each: each.m_from)

    def at(self, weight: Weight, m: int) -> Interval | None:
        own = self.by_weight.get(weight, [])
        first = bisect.bisect_left(own, m, key=lambda each: each.m_to)
        return own[first] if first < len(own) and own[first].m_from <= m else None

    def of_rows(self, rows: pd.DataFrame) -> dict[int, Interval]:
        """Return the interval of each row that is inside one, by the row's position."""
        records = rows.to_dict("records") if self.by_weight else []
        found = (self.at(Weight.from_row(row), row["m"]) for row in records)
        return {position: each for position, each in enumerate(found) if each}
