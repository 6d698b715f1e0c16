"""Whether a winner is the kernel that the export ships, and whether its baseline is faster."""

from typing import Any

import pandas as pd

from tilesweep.core.status import Status

Row = dict[Any, Any]


def ships_its_winner(row: Row) -> bool:
    return bool(pd.notna(row["shipped_kernel"]) and row["shipped_kernel"] == row["kernel"])


def is_slower_than_baseline(row: Row) -> bool:
    """Return whether a winner lost to its baseline. A second look overrules the first timing."""
    if row["status"] != Status.OK or pd.isna(row["speedup"]) or row["speedup"] >= 1:
        return False
    return not (pd.notna(row["confirmed_us"]) and ships_its_winner(row))
