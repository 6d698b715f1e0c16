"""The summary's lines about a workload as a whole."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from tilesweep.core.status import Status
from tilesweep.store.manifest import Manifest
from tilesweep.workloads.tally import skipped_lines

_MOST_ROWS = 24


def heaviest(best: pd.DataFrame) -> pd.DataFrame:
    """Return the failed and the most time-consuming rows that fit a terminal, in their order."""
    total_us = best["count"] * best["time_us"].fillna(best["predicted_us"])
    return best[total_us.rank(method="first", ascending=False, na_option="top") <= _MOST_ROWS]


def notes_on_workload(best: pd.DataFrame, manifest: Manifest) -> Iterator[str]:
    if hidden := len(best) - len(heaviest(best)):
        yield f"The table leaves out the {hidden:,} problems that take least time."
    timed = best[best["status"] == Status.OK]
    if len(timed):
        of = "" if len(timed) == len(best) else f" ({len(timed):,} of {len(best):,} problems)"
        total_ms = (timed["count"] * timed["time_us"]).sum() / 1000
        part = manifest.config.get("part")
        what = f"Part {part} of the workload" if part else "Workload"
        line = f"{what}{of}: {total_ms:,.3f} ms {timed['source'].iloc[0]}"
        for column, other in (("speedup", "the default tiles"), ("profile_speedup", "the profile")):
            if timed[column].notna().all():
                theirs_ms = (timed["count"] * timed["time_us"] * timed[column]).sum() / 1000
                line += f", {theirs_ms / total_ms:.2f}x vs {other}"
        yield f"{line}."
    if manifest.workload:
        yield from skipped_lines(Counter(manifest.workload.skipped))
