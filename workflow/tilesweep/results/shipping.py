"""How a row of `best` stands against its baseline and against what the export has for it."""

from typing import Any

import pandas as pd

from tilesweep.core.status import Status

Row = dict[Any, Any]


def ships_its_winner(row: Row) -> bool:
    return bool(pd.notna(row["shipped_kernel"]) and row["shipped_kernel"] == row["kernel"])


def is_slower_than_baseline(row: Row) -> bool:
    """On a card, a winner that beat its baseline on a second look is not, whatever came first."""
    if row["status"] != Status.OK or pd.isna(row["speedup"]) or row["speedup"] >= 1:
        return False
    return not (pd.notna(row["confirmed_us"]) and ships_its_winner(row))
