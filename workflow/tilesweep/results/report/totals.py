"""The workload's time, weighted by calls. Times of different sources are never added up."""

from collections.abc import Sequence
from dataclasses import dataclass

from tilesweep.core.status import Source
from tilesweep.core.wording import problems_and_ranges
from tilesweep.results.report.entries import ProblemEntry, TimePair
from tilesweep.results.report.ranges import RangeEntry

ALTERNATIVES = ("default", "vendor", "profile")
_MOST_BARS = 10

Part = ProblemEntry | RangeEntry
"""A fixed shape or a range. An anchor is no part of the workload."""


@dataclass(frozen=True)
class Comparison:
    """The winners' total time against an alternative's, over the problems that have both."""

    times: TimePair
    left_out: list[Part]
    """Of those in the total."""


@dataclass(frozen=True)
class Bar:
    entries: Sequence[Part]
    tuned_us: float
    default_us: float | None


@dataclass(frozen=True)
class Total:
    source: str
    entries: list[Part]
    left_out: list[Part]
    tuned_us: float
    comparisons: dict[str, Comparison]
    bars: list[Bar]
    """One for each of the heaviest problems, and one for all the rest."""

    @property
    def calls(self) -> int:
        return max(round(sum(each.count for each in self.entries)), 1)

    @property
    def ranges(self) -> list[RangeEntry]:
        return [each for each in self.entries if isinstance(each, RangeEntry)]

    @property
    def declined(self) -> int:
        """How many intervals of its ranges it leaves out."""
        return sum(len(each.outcome.declined) for each in self.ranges)

    @property
    def longest_us(self) -> float:
        return max(max(bar.tuned_us, bar.default_us or 0) for bar in self.bars)


def tally(parts: Sequence[Part]) -> str:
    ranges = sum(isinstance(each, RangeEntry) for each in parts)
    return problems_and_ranges(len(parts) - ranges, ranges)


def totals_of(entries: Sequence[Part]) -> dict[str, Total]:
    totals = {}
    for source in map(str, Source):
        if own := [each for each in entries if each.source == source and each.total_us]:
            own.sort(key=lambda each: -each.total_us)
            totals[source] = Total(
                source=source,
                entries=own,
                left_out=[each for each in entries if each.source != source or not each.total_us],
                tuned_us=sum(each.total_us for each in own),
                comparisons={
                    name: found for name in ALTERNATIVES if (found := _compare(own, name))
                },
                bars=_bars(own),
            )
    return totals


def _compare(entries: Sequence[Part], name: str) -> Comparison | None:
    pairs = [(each.count, each.alternatives[name]) for each in entries if name in each.alternatives]
    if not pairs:
        return None
    theirs_us = sum(count * times.theirs_us for count, times in pairs)
    ours_us = sum(count * times.ours_us for count, times in pairs)
    return Comparison(
        TimePair(theirs_us, ours_us), [e for e in entries if name not in e.alternatives]
    )


def _bars(entries: Sequence[Part]) -> list[Bar]:
    alone = min(len(entries), _MOST_BARS) - 1
    return [_bar(group) for group in (*([each] for each in entries[:alone]), entries[alone:])]


def _bar(entries: Sequence[Part]) -> Bar:
    default = _compare(entries, "default")
    default_us = default.times.theirs_us if default and not default.left_out else None
    return Bar(entries, sum(each.total_us for each in entries), default_us)
