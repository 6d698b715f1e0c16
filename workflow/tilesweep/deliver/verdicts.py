"""What the second look says about each winner: how fast, how clearly, and against the vendor."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.measure.second_look import Look, vendor_kernel

Looks = dict[int, dict[str, Look]]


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
                rows.loc[row, "status"] = str(look.failure.status)
                rows.loc[row, "detail"] = f"on a second look: {look.failure.detail}"
                rows.loc[row, ["time_us", "tflops", "spread", "samples", "error"]] = float("nan")
    return rows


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
