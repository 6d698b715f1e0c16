"""What the finals say about each winner: right or not, how fast, how clearly, and the vendor."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.measurement import Measurement
from tilesweep.measure.second_look import Look, vendor_kernel

Looks = dict[int, dict[str, Look]]
Checks = dict[int, dict[str, Measurement]]


def apply_full_checks(rows: pd.DataFrame, checks: Checks) -> None:
    """A row keeps its time, and takes the verdict of the full check."""
    kernels = rows.groupby("problem")["kernel"]
    for problem, by_kernel in checks.items():
        own = kernels.get_group(problem)
        for kernel, result in by_kernel.items():
            row = own.index[own == kernel]
            if result.status is Status.OK:
                rows.loc[row, ["verified", "error"]] = result.verified, result.error
            else:
                _fail(rows, row, result, "in a full check")


def eligible(rows: pd.DataFrame, checks: Checks) -> pd.DataFrame:
    """Return the rows that may win. A sample does only where a time limit came before the check."""
    unproven = (rows["verified"] < 1) & rows["problem"].isin(checks)
    return rows[~unproven] if unproven.any() else rows


def apply_second_looks(rows: pd.DataFrame, looks: Looks) -> pd.DataFrame:
    """Add `confirmed_us`. A kernel that fails the second time has failed."""
    rows = rows.assign(confirmed_us=float("nan"))
    kernels = rows.groupby("problem")["kernel"]
    for problem, by_kernel in looks.items():
        own = kernels.get_group(problem)
        for kernel, look in by_kernel.items():
            row = own.index[own == kernel]
            if look.failure is None:
                rows.loc[row, "confirmed_us"] = look.median_us
            else:
                _fail(rows, row, look.failure, "on a second look")
    return rows


def _fail(rows: pd.DataFrame, row: pd.Index, failure: Measurement, when: str) -> None:
    rows.loc[row, "status"] = str(failure.status)
    rows.loc[row, "detail"] = f"{when}: {failure.detail}"
    rows.loc[row, ["time_us", "tflops", "spread", "samples", "error", "verified"]] = float("nan")


def add_verdicts(best: pd.DataFrame, looks: Looks, problems: Sequence[Problem]) -> pd.DataFrame:
    verdicts = [
        _verdict(looks.get(index, {}), kernel, vendor_kernel(problems[index]))
        for index, kernel in zip(best["problem"], best["kernel"], strict=True)
    ]
    return best.join(pd.DataFrame(verdicts, index=best.index))


def _verdict(looks: dict[str, Look], kernel: str, vendor_name: str | None) -> dict[str, Any]:
    timed = {name: look for name, look in looks.items() if look.failure is None}
    verdict: dict[str, Any] = {}
    winner, vendor = timed.pop(kernel, None), timed.pop(vendor_name or "", None)
    if winner:
        verdict["ties"] = sum(not winner.beats(other) for other in timed.values())
    if vendor:
        verdict["vendor_us"] = vendor.median_us
    elif vendor_name in looks and (failure := looks[vendor_name].failure):
        verdict["vendor_detail"] = f"{failure.status}: {failure.detail}"
    if winner and vendor:
        verdict["vendor_speedup"] = vendor.median_us / winner.median_us
        verdict["beats_vendor"] = winner.beats(vendor)
    return verdict
