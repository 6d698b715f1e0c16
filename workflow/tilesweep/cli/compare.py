"""`tilesweep compare`: shows how an earlier sweep's winners and intervals do in a later one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import source_name
from tilesweep.core.status import Source
from tilesweep.results.card_report import warnings_about
from tilesweep.results.comparison import (
    ChangeKind,
    Row,
    WinnerChange,
    compare_winners,
    is_one_measurement,
)
from tilesweep.results.environment import changes_between
from tilesweep.results.range_comparison import IntervalChange, Times, compare_intervals
from tilesweep.store.manifest import changed_sources, read_manifest

_EDITED = ", whose source has changed"
_ADVICE = "previous=OLD makes a sweep measure the old winners again."


def compare(old: Path, new: Path, tolerance: float) -> bool:
    """Print the comparison, and return whether it has a regression. Raise UserError if unsure."""
    print_environment(old, new)
    verdicts = print_changes(old, new, tolerance)
    if not any(verdict.is_compared for verdict in verdicts):
        raise UserError("No problem has a time in both sweeps, so nothing was compared.")
    regressions = sum(verdict.is_regression for verdict in verdicts)
    if not regressions and ChangeKind.UNREACHED in verdicts:
        raise UserError("Some problems are no longer timed, so a regression could go unseen.")
    among = " among those that were compared" if ChangeKind.UNMATCHED in verdicts else ""
    print(f"{regressions or 'No'} regression{'s' if regressions > 1 else ''}{among}.")
    return regressions > 0


def print_environment(old: Path, new: Path) -> None:
    manifests = {"Old": (old, read_manifest(old)), "New": (new, read_manifest(new))}
    for title, (folder, manifest) in manifests.items():
        stopped = ", stopped at its time limit" if manifest.stopped else ""
        print(f"{title}: {folder}, {manifest.created}{stopped}")
        for warning in warnings_about(manifest.cards):
            print(f"  {warning}")
    changes = changes_between(manifests["Old"][1], manifests["New"][1])
    print("\nWhat changed:" if changes else "\nThe environment and the settings are the same.")
    print(*(f"  {change}\n" for change in changes), sep="")


def print_changes(old: Path, new: Path, tolerance: float) -> list[ChangeKind]:
    """Print what became of each winner and each interval, and return all the verdicts."""
    winners, intervals = (
        compare_winners(old, new, tolerance),
        compare_intervals(old, new, tolerance),
    )
    # A kernel's name, or for one of the user's headers its family's.
    edited = {Path(*Path(name).parts[1:3]).stem for name in changed_sources(old, new)}
    entries = [
        (each.verdict, each.problem, _details(each, edited) if each.verdict.is_compared else ())
        for each in winners
    ]
    entries += [(each.verdict, str(each), _interval_details(each, edited)) for each in intervals]
    order = list(ChangeKind)
    for verdict, name, details in sorted(entries, key=lambda entry: order.index(entry[0])):
        if verdict is not ChangeKind.UNCHANGED:
            print(f"{'REGRESSION ' if verdict.is_regression else ''}{name}: {verdict}")
            for line in details:
                print(f"  {line}")
    for title, changes in (("Problems", winners), ("Intervals", intervals)):
        if counts := Counter(each.verdict for each in changes):
            print(f"{title}: " + "; ".join(f"{counts[v]:,} {v}" for v in order if counts[v]) + ".")
    if any(each.verdict is ChangeKind.MISSED for each in winners):
        print(_ADVICE)
    reused = sum(is_one_measurement(each.old, each.again) for each in winners)
    if reused := reused + sum(each.times.is_reused for each in intervals if each.times):
        print(f"{reused:,} of the old times were reused from the cache. {_ADVICE}")
    sources = {each.new["source"] for each in winners if each.new}
    if Source.EMULATED in sources | {each.new.source for each in intervals if each.new}:
        print("These times are emulated. They are not measurements.")
    return [verdict for verdict, _, _ in entries]


def _interval_details(change: IntervalChange, edited: set[str]) -> Iterator[str]:
    old, new, times = change.old, change.new, change.times
    is_news = change.verdict.is_regression or change.verdict is ChangeKind.FASTER
    if not (is_news and old and old.kernel and new):
        return
    is_edited = {source_name(old.kernel.name), old.kernel.family} & edited
    yield f"old kernel  {old.kernel.name}{_EDITED if is_edited else ''}"
    if row := change.failure:
        yield f"            at M = {row['m']}, {row['status']}: {row['detail']}"
    if times and change.verdict is not ChangeKind.SHIPS_SLOWER:
        yield f"            {_times(times)}"
    if not new.kernel:
        yield f"declined    {new.declined}"
    elif new.kernel.name != old.kernel.name:
        yield f"new kernel  {new.kernel.name}"
    if times and change.verdict is ChangeKind.SHIPS_SLOWER:
        yield f"            {_times(times)}"


def _times(times: Times) -> str:
    return (
        f"{times.old_us:,.2f} us at M = {times.old_m} -> {times.new_us:,.2f} us at "
        f"M = {times.new_m} ({times.ratio - 1:+.1%}); noise {times.noise:.1%}"
    )


def _details(outcome: WinnerChange, edited: set[str]) -> Iterator[str]:
    old, again, new = outcome.old, outcome.again, outcome.new
    assert old
    assert new
    note = _EDITED if {old["kernel"], old["family"]} & edited else ""
    yield f"old winner  {old['kernel']}{note}"
    now = f" -> {_time(again, old)}" if again else ""
    yield f"            {_time(old)}{now}; noise {outcome.noise:.1%}"
    if pd.notna(new["kernel"]) and new["kernel"] != old["kernel"]:
        yield f"new winner  {new['kernel']}"
        yield f"            {_time(new, old)}"


def _time(row: Row, against: Row | None = None) -> str:
    if pd.isna(row["time_us"]):
        return f"{row['status']}: {row['detail']}"
    change = f" ({row['time_us'] / against['time_us'] - 1:+.1%})" if against else ""
    card = "emulated card" if row["source"] == Source.EMULATED else "card"
    where = f" on {card} {row['card']:.0f} of {row['host']}" if pd.notna(row["card"]) else ""
    return f"{row['time_us']:,.2f} us{change}{where}"
