"""`tilesweep compare`: shows how an earlier sweep's winners do in a later one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.status import Source
from tilesweep.results.card_report import warnings_about
from tilesweep.results.comparison import ChangeKind, Row, WinnerChange, compare_winners
from tilesweep.results.environment import changes_between
from tilesweep.store.manifest import changed_sources, read_manifest

_ADVICE = "previous=OLD makes a sweep measure the old winners again."


def compare(old: Path, new: Path, tolerance: float) -> bool:
    """Print the comparison, and return whether it has a regression. Raise UserError if unsure."""
    print_environment(old, new)
    outcomes = compare_winners(old, new, tolerance)
    print_winners(outcomes, old, new)
    if not any(outcome.verdict.is_compared for outcome in outcomes):
        raise UserError("No problem has a time in both sweeps, so nothing was compared.")
    regressions = sum(outcome.verdict.is_regression for outcome in outcomes)
    if not regressions and any(outcome.verdict is ChangeKind.UNREACHED for outcome in outcomes):
        raise UserError("Some problems are no longer timed, so a regression could go unseen.")
    print(f"{regressions or 'No'} regression{'s' if regressions > 1 else ''}.")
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


def print_winners(outcomes: list[WinnerChange], old: Path, new: Path) -> None:
    # A kernel's name, or for one of the user's headers its family's.
    edited = {Path(*Path(name).parts[1:3]).stem for name in changed_sources(old, new)}
    order = list(ChangeKind)
    for outcome in sorted(outcomes, key=lambda outcome: order.index(outcome.verdict)):
        if outcome.verdict is not ChangeKind.UNCHANGED:
            mark = "REGRESSION " if outcome.verdict.is_regression else ""
            print(f"{mark}{outcome.problem}: {outcome.verdict}")
            for line in _details(outcome, edited) if outcome.verdict.is_compared else ():
                print(f"  {line}")
    counts = Counter(outcome.verdict for outcome in outcomes)
    print("Problems: " + "; ".join(f"{counts[v]:,} {v}" for v in ChangeKind if counts[v]) + ".")
    if counts[ChangeKind.MISSED]:
        print(_ADVICE)
    if reused := sum(_is_one_measurement(each.old, each.again) for each in outcomes):
        print(f"{reused:,} of the old times were reused from the cache. {_ADVICE}")
    if any(each.new and each.new["source"] == Source.EMULATED for each in outcomes):
        print("These times are emulated. They are not measurements.")


def _details(outcome: WinnerChange, edited: set[str]) -> Iterator[str]:
    old, again, new = outcome.old, outcome.again, outcome.new
    assert old
    assert new
    note = ", whose source has changed" if {old["kernel"], old["family"]} & edited else ""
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


def _is_one_measurement(old: Row | None, again: Row | None) -> bool:
    same = ("measured_at", "time_us", "host", "card")
    return bool(old and again and all(old[key] == again[key] for key in same))
