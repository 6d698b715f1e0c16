"""The terminal's tables of ranges: a line for each interval, and then one for each range."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from tilesweep.core.m_range import spell
from tilesweep.core.wording import counted
from tilesweep.results.range_outcomes import (
    HOW_GAINS_ARE_FOUND,
    RangeOutcome,
    family_and_tile,
    over_default,
    over_vendor,
    spell_intervals,
)
from tilesweep.results.summary_tables import print_table, short_label
from tilesweep.store.intervals import Interval
from tilesweep.store.manifest import INTERVALS

_MOST_IN_DETAIL = 10
_MOST_LISTED = 24
_MOST_FLAGGED = 8


def print_intervals(console: Console, ranges: Sequence[RangeOutcome], vendor: str | None) -> None:
    """Print a table for each of the ranges that take the most time."""
    timed = [each for each in ranges if any(x.time_us for x in each.intervals)]
    for each in (shown := _heaviest(timed, _MOST_IN_DETAIL)):
        families = {family_and_tile(x)[0] for x in each.shipping}
        shared = list(families) if len(families) == 1 else []
        console.print(
            f"{_name(each)}: {', '.join([*shared, f'{each.source} times'])}", style="italic"
        )
        rows = [_interval_row(each, x, vendor, names_family=not shared) for x in each.intervals]
        declined = [place for place, x in enumerate(each.intervals) if not x.kernel]
        print_table(console, "", rows, spare="Calls", flagged=declined)
        console.print()
    if hidden := len(timed) - len(shown):
        console.print(f"{INTERVALS} also has the {counted(hidden, 'range')} with less time.")


def print_ranges(
    console: Console, ranges: Sequence[RangeOutcome], title: str, vendor: str | None
) -> None:
    shown = _heaviest(ranges, _MOST_LISTED)
    flagged = [place for place, each in enumerate(shown) if each.declined]
    rows = [_range_row(each, vendor) for each in shown]
    print_table(console, title, rows, time="vs default", spare="Kernels", flagged=flagged)
    if hidden := len(ranges) - len(shown):
        console.print(f"The table leaves out the {counted(hidden, 'range')} with least time.")


def notes_on_ranges(ranges: Sequence[RangeOutcome]) -> Iterator[str]:
    if shipping := [interval for each in ranges for interval in each.shipping]:
        yield HOW_GAINS_ARE_FOUND
    if lacking := sum(not over_default(each) for each in shipping):
        yield f"That leaves out {counted(lacking, 'interval')} with no time for a default tile."


def warnings_on_ranges(ranges: Sequence[RangeOutcome]) -> Iterator[str]:
    """Say which M have no kernel, and why. Ranges that all decline alike share a line."""
    whole: dict[str | None, list[RangeOutcome]] = {}
    lines = []
    for each in sorted(ranges, key=lambda each: not each.failed):
        reasons = dict.fromkeys(x.declined for x in each.declined)
        if len(reasons) == 1 and not each.shipping:
            whole.setdefault(each.declined[0].declined, []).append(each)
            continue
        for reason in reasons:
            own = spell_intervals([x for x in each.declined if x.declined == reason])
            lines.append(f"{_name(each)} declines M = {own}: {reason}.")
    for reason, alike in whole.items():
        who = f"{_name(alike[0])} declines" if len(alike) == 1 else f"{len(alike):,} ranges decline"
        yield f"{who} every M: {reason}."
    yield from lines[:_MOST_FLAGGED]
    if len(lines) > _MOST_FLAGGED:
        yield f"More intervals decline: see declined in {INTERVALS}."


def _heaviest(ranges: Sequence[RangeOutcome], most: int) -> list[RangeOutcome]:
    """Return those that failed and those that take most time, in their order."""
    kept = sorted(ranges, key=lambda each: (not each.failed, -sum(each.totals_us)))[:most]
    return [each for each in ranges if each in kept]


def _name(outcome: RangeOutcome) -> str:
    return f"{outcome.m_range} {short_label(outcome.m_range.label)}".rstrip()


def _interval_row(
    outcome: RangeOutcome, interval: Interval, vendor: str | None, *, names_family: bool
) -> dict[str, str]:
    if interval.kernel:
        family, tile = family_and_tile(interval)
        kernel = f"{family} {tile}" if names_family else tile
    elif interval.vendor_won:
        kernel = f"declined: keep {vendor}"
    else:
        kernel = f"declined: {interval.declined}"
    row = {
        "M": spell(interval.m_from, interval.m_to),
        "Kernel": kernel,
        "Calls": _percent(outcome.share(interval)),
        "at M": str(interval.m_inside or "-"),
        "us": f"{interval.time_us:,.2f}" if interval.time_us else "-",
        "vs default": _ratio(over_default(interval)),
    }
    has_vendor = any(each.vendor_us for each in outcome.intervals)
    return row | ({f"vs {vendor}": _ratio(over_vendor(interval))} if has_vendor else {})


def _range_row(outcome: RangeOutcome, vendor: str | None) -> dict[str, str]:
    row = {
        "Range": _name(outcome),
        "Kernels": str(outcome.kernel_count),
        "Calls declined": _percent(outcome.share(*outcome.declined)) if outcome.declined else "-",
        "vs default": _ratio(outcome.gain(over_default)),
    }
    against = {f"vs {vendor}": _ratio(outcome.gain(over_vendor))} if vendor else {}
    return row | against | {"Source": outcome.source}


def _ratio(speedup: float | None) -> str:
    return f"{speedup:.2f}x" if speedup else "-"


def _percent(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
